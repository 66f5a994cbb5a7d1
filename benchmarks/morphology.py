"""Speed of the morphology shifts on one core, once trees are cached: python benchmarks/morphology.py FILE.conllu

The treebank's trees are put in a cache, as a parser's would be. Each timing covers reading them back, checking them and
shifting the text, as a study's job does. The second column also carries a tag along with each word.
"""

import os
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import oolong
from oolong.data.examples import Example, TaggedWords
from oolong.data.formats.treebank import read_treebank
from oolong.data.parsing.cache import TreeCache
from oolong.data.parsing.trees import with_trees
from oolong.shifts.base import ShiftContext
from oolong.shifts.condition import Condition, Rewriter
from oolong.tasks.kinds.registry import KINDS
from oolong.tasks.label_projection import LabelProjector

CONDITIONS = ["agglutinate", "case-marking", "lemmatize", "lemmatize:particles", "drop:articles"]


def sentences_a_second(condition: str, kind: str, examples: list[Example], cache: TreeCache) -> float:
    projector = LabelProjector(Rewriter(Condition.parse(condition).text_shifts, ShiftContext(0)), Counter())
    began = time.process_time()
    for example, trees in with_trees(examples, cache, check=True, place="the treebank"):
        KINDS[kind].shift_example(example, trees, projector)
    return len(examples) / (time.process_time() - began)


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as folder:
        gold = {" ".join(sentence.words): sentence.words for sentence in read_treebank(Path(sys.argv[1]))}
        TreeCache(Path(folder), lambda texts: [gold[text] for text in texts]).fill(list(gold))
        labels = (TaggedWords([*map(str, words)], [word.upos for word in words]) for words in gold.values())
        examples = [Example(row, (" ".join(label.words),), label) for row, label in enumerate(labels)]
        gold.clear()  # a study doesn't hold the trees, and they would slow the garbage collector
        cache = TreeCache(Path(folder), lambda texts: [])
        words = sum(len(example.label.words) for example in examples)
        print(f"Oolong {oolong.__version__}, {len(examples):,} distinct sentences, {words:,} words")
        for condition in CONDITIONS:
            text, tagged = (sentences_a_second(condition, kind, examples, cache) for kind in ("regression", "tagging"))
            print(f"{condition:20} {text:7,.0f} sentences a second; {tagged:7,.0f} with tags", flush=True)
