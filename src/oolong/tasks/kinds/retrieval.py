"""Retrieval: rank a collection's documents for each query, by the similarity of their vectors."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from oolong.data.examples import Example
from oolong.models.heads.base import Head
from oolong.models.heads.embedding import EmbeddingHead
from oolong.models.tokenization.tokenizer import Tokenizer
from oolong.models.tokenization.tokens import Tokens
from oolong.shifts.condition import Trees
from oolong.tasks.bm25 import bm25_scores
from oolong.tasks.kinds.base import LabelCounts, ShiftedSplit, TaskKind
from oolong.tasks.label_projection import LabelProjector
from oolong.tasks.metrics.retrieval import MRR, NDCG_AT_10, RECALL_AT_1, places
from oolong.tasks.reading import judgements
from oolong.tasks.reading.judgements import Judged
from oolong.tasks.reading.rows import Record, SplitTable
from oolong.tasks.split import Split

EXCERPT_LENGTH = 200  # characters of a document, which the report shows
SCORE_BLOCK = 1 << 24  # similarities that are in memory at a time


class Retrieval(TaskKind):
    """Each row's fields are a query and a document, and its label is `Judged`. `judgements` describes the rows."""

    name = "retrieval"
    head = EmbeddingHead()
    metrics = {"ndcg_at_10": NDCG_AT_10, "recall_at_1": RECALL_AT_1, "mrr": MRR}
    options = ("corpus", "targets")
    text_columns = judgements.COLUMNS
    label_column = judgements.RELEVANCE_COLUMNS[0]
    text_counts = (2,)
    text_help = "the query's column, and then the document's"
    baseline = "BM25"
    baseline_is_rival = True
    overlap_note = "have a query that is also in the training set"
    stored_columns = {
        "query": "int64",
        "document": "int64",
        "relevant": ["int64"],
        "gains": ["float64"],
        "itself": "int64",
        "excerpt": "string",
    }

    def find_file(self, path: Path, is_training: bool) -> Path:
        return judgements.find_judgements(path, is_training)

    def completed(self, split: Split, language: str | None) -> Split:
        return judgements.with_beir_files(split)

    def open_table(self, split: Split, path: Path) -> SplitTable:
        return judgements.open_judgements(split, path)

    def read_rows(self, split: Split) -> Iterator[Record]:
        return itertools.chain.from_iterable(judgements.read_judgements(each) for each in split.sources if each.paths)

    def is_document(self, label: Judged) -> bool:
        return label.query is None

    def scored_texts(self, example: Example) -> Iterable[str]:
        return filter(None, example.fields) if example.label.relevant else ()

    def label_notes(self, labels: LabelCounts, examples: int, known: Collection[str]) -> Iterable[str]:
        return ()

    def overlap_fields(self, fields: tuple[str, ...]) -> tuple[str, ...]:
        return fields[:1]

    def shift_example(self, example: Example, trees: Trees, projector: LabelProjector) -> dict[str, Any]:
        """Shift each text by itself, so that a document reads the same beside any query."""
        texts = [
            projector.rewriter.fields([text], trees and trees[i : i + 1])[0] if text else ""
            for i, text in enumerate(example.fields)
        ]
        return {"text": texts, "excerpt": example.fields[1][:EXCERPT_LENGTH], **(example.label or Judged())._asdict()}

    def model_inputs(self, fields: Sequence[str]) -> Iterable[Sequence[str]]:
        return zip(fields)

    def tokenize(self, head: Head, tokenizer: Tokenizer, examples: Iterable[Sequence[str]], max_length: int) -> Tokens:
        texts = ([head.prompted(i, text)] for fields in examples for i, text in enumerate(fields))
        return head.tokenize(tokenizer, texts, max_length)

    def objective(self, split: ShiftedSplit, forward: Any, training: bool) -> Any:
        from oolong.training.objectives.retrieval import InBatchNegatives

        pooling = forward.model.sentence_pooling
        pairs = list(zip(split.column("query"), split.column("document"), strict=True)) if training else []
        return InBatchNegatives(split.tokens, pooling, pooling.settings.prompt_lengths(split.tokenizer), pairs)

    def predict(self, split: ShiftedSplit, objective: Any, runner: Any) -> dict[str, Any]:
        search = _Search.of(split)
        if not search.relevant:  # new pairs, which have no labels
            return {"prediction": _pair_similarities(objective, runner)}
        queries, query_rows = objective.embed(runner, 2 * search.queries)
        documents, document_rows = objective.embed(runner, 2 * search.documents + 1)

        def scores() -> Iterator[np.ndarray]:
            for block in queries[query_rows].split(max(SCORE_BLOCK // len(documents), 1)):
                yield from (row[document_rows] for row in objective.pooling.similarities(block, documents).numpy())

        return {"prediction": search.predictions(scores(), split)}

    def is_constant(self, predictions: Iterable[Any]) -> bool:
        return len({each["first"] for each in predictions}) == 1

    def gold(self, split: ShiftedSplit) -> Any:
        search = _Search.of(split)
        excerpts = _values(split, "excerpt", search.queries)
        queries = zip(search.queries.tolist(), search.relevant, strict=True)
        return [{"gains": list(gains.values()), "text": excerpts[row]} for row, gains in queries]

    def baselines(self, split: ShiftedSplit, train: ShiftedSplit) -> dict[str, Any]:
        search = _Search.of(split)
        queries = [query for query, _ in _values(split, "text", search.queries).values()]
        rows = set(search.documents.tolist())
        documents = (document for row, (_, document) in enumerate(split.column("text")) if row in rows)
        return dict.fromkeys(self.metrics, search.predictions(bm25_scores(queries, documents), split))

    def chance(self, split: ShiftedSplit) -> Any:
        search = _Search.of(split)
        sizes = (len(search.documents) - (copy is not None) for copy in search.copies)
        queries = zip(search.relevant, sizes, strict=True)
        return [{"above": [0] * len(own), "tied": [size] * len(own)} for own, size in queries]

    def display(self, value: dict[str, Any], labels: Sequence[str]) -> str:
        return str(value["text"])


@dataclass(frozen=True)
class _Search:
    """A split's queries and the documents to search. Rows that are held out from training supply both."""

    queries: np.ndarray  # the first row of each query
    documents: np.ndarray  # the first row of each document
    relevant: list[dict[int, float]]  # for each query, the gain of each relevant position in `documents`
    copies: list[int | None]  # for each query, the position of any copy of it, which is not searched

    @classmethod
    def of(cls, split: ShiftedSplit) -> "_Search":
        queries = _first_rows(split.column("query"))
        documents = _first_rows(split.column("document"))
        position = {document: i for i, document in enumerate(documents)}
        relevant: dict[int, dict[int, float]] = {query: {} for query in queries}
        for query, own, gains in zip(*map(split.column, ("query", "relevant", "gains")), strict=True):
            if query is not None:
                relevant[query].update(zip(map(position.__getitem__, own), gains, strict=True))
        copies = [position.get(id) for id in _values(split, "itself", queries.values()).values()]
        return cls(np.array([*queries.values()]), np.array([*documents.values()]), [*relevant.values()], copies)

    def predictions(self, scores: Iterable[np.ndarray], split: ShiftedSplit) -> list[dict[str, Any]]:
        """Given each query's scores, return the `places` of its documents, and the row and text of the first found."""
        found: list[dict[str, Any]] = []
        for own, relevant, copy in zip(scores, self.relevant, self.copies, strict=True):
            if copy is not None:
                own[copy] = -np.inf
            found.append({**places(own, list(relevant)), "first": int(self.documents[own.argmax()])})
        excerpts = _values(split, "excerpt", [each["first"] for each in found])
        return [each | {"text": excerpts[each["first"]]} for each in found]


def _first_rows(ids: Iterable[int | None]) -> dict[int, int]:
    first: dict[int, int] = {}
    for row, id in enumerate(ids):
        if id is not None:
            first.setdefault(id, row)
    return first


def _values(split: ShiftedSplit, column: str, rows: Iterable[int]) -> dict[int, Any]:
    """Return a column's values in some rows, by row, in the split's order."""
    wanted = set(rows)
    return {row: value for row, value in enumerate(split.column(column)) if row in wanted}


def _pair_similarities(objective: Any, runner: Any) -> list[float]:
    queries, query_rows = objective.embed(runner, 2 * np.arange(len(objective)))
    documents, document_rows = objective.embed(runner, 2 * np.arange(len(objective)) + 1)
    pairs = zip(query_rows.tolist(), document_rows.tolist(), strict=True)
    return [float(objective.pooling.similarities(queries[i, None], documents[j, None])) for i, j in pairs]
