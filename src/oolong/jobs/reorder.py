"""The job that puts an evaluation set into the word order of its translation, and the translation into the set's."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oolong.data.examples import DISPLAY_LENGTH, Example
from oolong.jobs.base import JobContext
from oolong.jobs.cost import Cost
from oolong.jobs.text import TextJob
from oolong.jobs.translations import Translations
from oolong.shifts.base import Rewrite, ShiftContext, TextShift
from oolong.shifts.condition import Rewriter
from oolong.store.records import ReorderRecord
from oolong.tasks.label_projection import LabelProjector
from oolong.training.hardware import Hardware

if TYPE_CHECKING:
    from oolong.parallel.word_links import Alignment

SHOWN_EXAMPLES = 2


class _GivenOrder(TextShift):
    """Puts one text's words into an order, so that their tags follow them as under any other shift."""

    name = "given-order"
    order: tuple[int, ...]

    def prepare(self, context: ShiftContext) -> Rewrite:
        return lambda words, _: [words[i] for i in self.order]


@dataclass(frozen=True, eq=False)
class ReorderJob(TextJob):
    """Aligns two parallel sets, from their text alone, and writes each in the order of the other.

    Without a `target`, the translation is a copy of the source with its words renamed. Its order is the source's own,
    so whatever moves is the aligner's error.
    """

    kind = "reorder"

    translations: Translations
    source: str
    target: str | None

    @property
    def evaluation_sets(self) -> list[str]:
        return [name for name in self.data.sizes if name in (self.source, self.target)]

    def key_fields(self) -> dict[str, Any]:
        sets = {"source": self.data.position(self.source), "target": self.target and self.data.position(self.target)}
        return super().key_fields() | self.translations.key_fields() | sets

    def cost(self, hardware: Hardware) -> Cost:
        words = self.data.words / (len(self.data.sizes) - 1)
        return Cost(self.translations.alignment_seconds(words), 10 * words)

    def run(self, context: JobContext, out: Path) -> ReorderRecord:
        import pyarrow as pa
        import pyarrow.parquet as pq

        from oolong.parallel.reordering import order_following, renamed, swapped_share, trailing_words
        from oolong.parallel.word_links import align_words

        corpus = self.translations.read()
        sets = [self.source, *filter(None, [self.target])]
        examples = [list(self.unshifted(context.store, name)) for name in sets]
        texts = [[text for example in side for text in self._texts(example)] for side in examples]
        pairs = list(zip(texts[0], texts[-1], strict=True))
        more = [*corpus.pairs, *corpus.entries]
        if self.target is None:
            pairs, more = ([(text, renamed(text)) for text, _ in part] for part in (pairs, more))
        numbered = dict(align_words(pairs, more, segmented=self.task_kind.has_given_words))
        forward = [numbered[i] for i in range(len(pairs))]

        shares_linked = []
        shares_swapped = []
        for name, side, alignments in zip(sets, examples, (forward, [a.transposed for a in forward]), strict=False):
            trailing = trailing_words(alignment.source for alignment in alignments)
            orders = [order_following(alignment, trailing) for alignment in alignments]
            rows = pa.Table.from_pylist(list(self._rows(side, alignments, orders)), self.schema())
            pq.write_table(rows, out / f"{self.data.position(name)}.parquet", compression="zstd")
            linked = Counter(partner is not None for alignment in alignments for partner in alignment.partners)
            shares_linked.append(linked[True] / max(linked.total(), 1))
            shares_swapped.append(swapped_share(orders))
        by_length = sorted(range(len(examples[0])), key=lambda i: abs(len(examples[0][i].fields[0]) - DISPLAY_LENGTH))
        return ReorderRecord(
            linked=shares_linked,
            swapped=shares_swapped[0],
            examples=by_length[:SHOWN_EXAMPLES],
            without_links=sum(not alignment.links.any() for alignment in forward),
            notes=corpus.notes if self.target else [],
        )

    def _texts(self, example: Example) -> Sequence[str]:
        """Return the texts to align. A tagged word may hold spaces, as in Vietnamese, but must move as one."""
        if not self.task_kind.has_given_words:
            return example.fields
        return [" ".join("_".join(word.split()) for word in example.label.words)]

    def _rows(
        self, examples: Sequence[Example], alignments: Sequence["Alignment"], orders: Sequence[list[int]]
    ) -> Iterator[dict[str, Any]]:
        """Yield each example as a shift job would store it. There is an alignment and an order for each text field."""
        from oolong.parallel.reordering import reordered_text

        assert self.data.task
        fields = zip(alignments, orders, strict=True)
        for example in examples:
            own = [next(fields) for _ in example.fields]
            shifts = []
            if self.task_kind.has_given_words:
                starts = [0, *itertools.accumulate(len(word.split()) for word in example.label.words)]
                shifts = [_GivenOrder(order=tuple(j for i in own[0][1] for j in range(starts[i], starts[i + 1])))]
            else:
                example = example._replace(fields=tuple(reordered_text(each.source, order) for each, order in own))
            rewriter = Rewriter(shifts, ShiftContext(0))
            projector = LabelProjector(rewriter, Counter(), self.data.has_spans, self.data.task.whole_spans)
            yield self.task_kind.shift_example(example, None, projector) | {"row": example.row}
