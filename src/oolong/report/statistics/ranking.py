"""Find which of several quantities a study can tell apart, so that a sentence ranks only those."""

import itertools
import math
from collections.abc import Mapping

from oolong.report.statistics.bootstrap import ALPHA, Sample


def clear_leads(samples: Mapping[str, Sample], first: int, choices: int = 1) -> dict[str, list[str]]:
    """Return, for each of the `first` samples that has any, the others among them that it significantly exceeds.

    Bonferroni's correction is for every pair of all the samples, since the first were picked by their values. If the
    samples themselves were picked as one of several `choices`, it is for those too.
    """
    leads: dict[str, list[str]] = {}
    for one, other in itertools.permutations(list(samples)[:first], 2):
        lead = (samples[one] - samples[other]).estimate()
        if lead and lead.is_above_zero(ALPHA / math.comb(len(samples), 2) / choices):
            leads.setdefault(one, []).append(other)
    return leads
