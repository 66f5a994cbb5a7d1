"""The job that learns a lexicon for `gloss` from one of a study's `languages`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oolong.common.files import write_json
from oolong.jobs.base import WORDS, Job, JobContext
from oolong.jobs.cost import Cost
from oolong.jobs.translations import Translations
from oolong.training.hardware import Hardware


@dataclass(frozen=True, eq=False)
class LexiconJob(Job):
    """Writes words.json, which maps each source word to its translation."""

    kind = "lexicon"

    translations: Translations

    def key_fields(self) -> dict[str, Any]:
        return self.translations.key_fields()

    def cost(self, hardware: Hardware) -> Cost:
        return Cost(self.translations.alignment_seconds(), 1e6)

    def run(self, context: JobContext, out: Path) -> dict[str, Any]:
        from oolong.parallel.word_links import learn_lexicon

        corpus = self.translations.read()
        lexicon = learn_lexicon(corpus.pairs, corpus.entries)
        write_json(out / WORDS, lexicon)
        return {"entries": len(lexicon), "notes": corpus.notes}
