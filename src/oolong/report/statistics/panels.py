"""`Cell` and `Panel`: the scores and drops that every table and figure takes its numbers from."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from oolong.config.labels import NO_REPAIR, treatment_name
from oolong.report.grouping import group_by
from oolong.report.results import Row, floor_of, metric_of
from oolong.report.statistics.bootstrap import Estimate, Sample

# The letters that can follow a score, and their meanings for the legend.
FLAGS = {
    "c": "includes a run that made the same prediction for every example",
    "d": "a run diverged, and counts as having learnt nothing",
    "e": "a run's predictions or texts are missing, so the interval leaves out some variation over examples",
    "i": "some runs are unfinished",
    "n": "a run's score is undefined, so it counts as having learnt nothing",
    "p": "leaves out seeds that another condition or size lacks, so that the scores and drops come from the same seeds",
    "s": "includes a stale run, whose code or input files have since changed",
    "u": "lacks seeds that the other scores come from, so it has no drop",
}
NEAR_BASELINE = 0.01  # a score this close to the baseline always counts as being at the baseline


@dataclass(frozen=True)
class Cell:
    """The result of one condition, repair and regime, over all seeds."""

    condition: str
    repair: str
    regime: str
    sample: Sample
    flags: str  # letters from FLAGS
    baseline: float | None  # it can differ between cells, because a shift can change the references
    rows: list[Row]  # the runs that it averages: for each seed, the one with the chosen learning rate
    # For each seed that diverged, a stand-in with no score. Only its seed and the facts of its set are its own.
    diverged: Sequence[Row] = ()
    score: Estimate | None = None
    drop: Estimate | None = None
    relative_drop: float | None = None  # the drop as a fraction of the control's score, where that means something
    p_value: float | None = None  # of the drop, after Holm's correction within its panel; None if untestable

    @property
    def name(self) -> str:
        return treatment_name(self.condition, self.repair)

    def with_regime(self, label: str) -> str:
        """Append the regime to a label, unless it is the default one."""
        return label if self.regime == "direct" else f"{label}, {self.regime}"

    def paired_with(self, control: "Cell") -> list[tuple[Row, Row]]:
        """Return the control's run and its own, for each seed that both have."""
        return [(before, after) for before in control.rows for after in self.rows if before["seed"] == after["seed"]]

    @property
    def outcomes(self) -> list[Row]:
        """The runs that finished, and the stand-ins for those that diverged."""
        return [*self.rows, *self.diverged]

    @property
    def sign(self) -> int:
        """1 if a higher score is better, and -1 if a lower one is."""
        return metric_of(self.outcomes[0]).sign if self.outcomes else 1

    @property
    def higher_is_better_scores(self) -> Sample:
        """The scores, negated if lower is better, so that a higher value is always better."""
        return self.sample * self.sign

    @property
    def is_planned(self) -> bool:
        return bool(self.rows or self.flags)

    @property
    def has_chance(self) -> bool:
        return any("chance" in row["evaluation"] for row in self.outcomes)

    @property
    def at_baseline(self) -> bool:
        """Whether no seed beats the baseline by more than two standard errors over examples, or `NEAR_BASELINE`.

        Where the baseline is a rival such as BM25, chance takes its place.
        """
        floor = statistics.fmean(map(floor_of, self.outcomes)) if self.has_chance else self.baseline or 0
        return bool(self.sample) and all(
            self.sign * (scores[0] - floor) <= max(2 * scores[1:].std(), NEAR_BASELINE)
            for scores in self.sample.by_seed.values()
        )


@dataclass(frozen=True, eq=False)
class Panel:
    """The cells of one model at one training size, on one evaluation set or on the mean of several tasks."""

    model: str
    size: str  # a label such as "1,000 examples"; empty if the study doesn't vary the size
    examples: int  # the number trained on, or given in the prompt; 0 for a mean of tasks
    task: str  # the label that the report shows
    tasks: list[str]  # the tasks that it covers, as the study names them
    metric: str
    baseline_name: str
    main: bool  # it is the task's first evaluation set, or a mean of such sets
    control: str
    cells: list[Cell]
    bounds: tuple[float, float]  # the metric's lowest and highest values
    can_average: bool  # its scores are fractions where higher is better, so they can be averaged with other tasks'
    positive: str | None = None  # the class that the metric scores, if it scores only one
    control_is_shifted: bool = False
    counts_labelled: bool = False  # `examples` counts only those in one of the study's `languages`
    suffix: str = ""  # of the model's name, for an earlier checkpoint or a lower layer, which only curves show

    @property
    def control_score(self) -> str:
        """How a sentence names the score that drops are measured from."""
        return f"score of {self.control}" if self.control_is_shifted else "unshifted score"

    @property
    def metric_label(self) -> str:
        """The metric as the report names it, such as "accuracy" or "f1 of hate"."""
        if len(self.tasks) > 1:
            return "mean score"
        return self.metric if self.positive is None else f"{self.metric} of {self.positive}"

    @property
    def is_in_context(self) -> bool:
        return self.regimes == ["in-context"]

    @property
    def size_label(self) -> str:
        """What `examples` counts, as an axis names it."""
        if self.is_in_context:
            return "examples in the prompt"
        return "training examples in the language" if self.counts_labelled else "training examples"

    @property
    def subject(self) -> str:
        """The model and its training size, as one label."""
        return self.model + (f" with {self.size}" if self.size else "")

    @property
    def title(self) -> str:
        return f"{self.model}: {self.task}" + (f", {self.size}" if self.size else "")

    @property
    def regimes(self) -> list[str]:
        return list(dict.fromkeys(cell.regime for cell in self.cells))

    @property
    def baseline(self) -> float | None:
        """The control's baseline, or else the first that any cell has."""
        cells = sorted(self.cells, key=lambda cell: cell.condition != self.control)
        return next((cell.baseline for cell in cells if cell.baseline is not None), None)

    def in_regime(self, regime: str) -> list[Cell]:
        return [cell for cell in self.cells if cell.regime == regime]

    def without_repair(self, regime: str) -> list[Cell]:
        """Return the regime's cells that have no repair: one for each condition."""
        return [cell for cell in self.in_regime(regime) if cell.repair == NO_REPAIR]

    def cell(self, condition: str, regime: str) -> Cell | None:
        """Return the cell of that condition and regime that has no repair."""
        return next((cell for cell in self.without_repair(regime) if cell.condition == condition), None)

    def by_condition(self) -> dict[str, list[Cell]]:
        """Return the cells as table rows: one row for each condition and repair, with a cell for each regime."""
        return group_by(self.cells, lambda cell: cell.name)


def flags_of(cells: Iterable[Cell]) -> str:
    """Return the flags of a number that comes from all these cells."""
    return "".join(sorted({flag for cell in cells for flag in cell.flags}))
