"""The job that repairs a word swap."""

from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

from oolong.align.mapping import accuracy
from oolong.common.files import write_json
from oolong.jobs.base import WORDS, JobContext
from oolong.jobs.repair import RepairJob
from oolong.shifts.condition import with_seeds
from oolong.shifts.spacing import basic_tokenize
from oolong.shifts.word_swap import WordSwap
from oolong.store.records import RepairRecord


class RepairWordsJob(RepairJob):
    """Writes a map from each swapped word back to the original word. The tokenise job applies it to the text."""

    def run(self, context: JobContext, out: Path) -> RepairRecord:
        from oolong.align.words import align_words

        context.start_training(self)
        texts = self.read_texts(context)
        shifting = self.targets[0].shift_context(context.store)
        shifts = with_seeds(self.targets[0].shifts, shifting.seed)
        swap, seed = next((shift, seed) for shift, seed in shifts if isinstance(shift, WordSwap))
        word_map = true_map = {new: old for old, new in swap.word_map(shifting.with_seed(seed)).items()}
        record = self.record(context, texts, sum(len(passage.split()) for passage in texts.target), "words", None)
        if self.method.blind:
            tokenize = partial(basic_tokenize, lowercase=swap.lowercase, strip_accents=swap.strip_accents)
            word_map, mapping = align_words(
                self.method, self.model.load(), texts.target, texts.source, tokenize, context.hardware, self.seed or 0
            )
            record["fit"] = mapping.fit
        write_json(out / WORDS, word_map, indent=None)
        counts = Counter(word for passage in texts.whole_target for word in passage.split())
        if swap.unseen == "keep":
            true_map = {word: word for word in counts} | true_map
        correct = np.array([word_map.get(word, word) == true_map.get(word) for word in counts])
        record["accuracy"] = accuracy(correct, np.array([*counts.values()]))
        return record
