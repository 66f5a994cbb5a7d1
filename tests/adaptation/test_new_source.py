"""A new way to adapt is one new module in adaptation/sources, and needs no edit to any other file."""

import sys

import pytest
import tiny
import torch

import oolong
from oolong.adaptation import sources

MODULE = '''
"""A relative: a model that already reads the language. It lends its tokenizer and its embeddings."""

from pathlib import Path

from oolong.adaptation.base import Candidate, Source
from oolong.align.mapping import VocabularyMap
from oolong.models.location import locate
from oolong.models.source import ModelSource


class Relative(Source):
    title = "a relative"
    options = frozenset({"relative"})

    def __init__(self, request):
        super().__init__(request)
        self.relative = ModelSource(locate(str(request.options["relative"]), Path.cwd())).load()

    def tokenizer(self, model, corpus):
        return self.relative.tokenizer

    def starts(self, problem):
        return {"borrowed": lambda: self.borrow(problem)}

    def borrow(self, problem):
        blank = VocabularyMap.of((self.relative.token_count, problem.model.token_count), [0], [0], [1])
        resized = blank.apply(problem.model, problem.tokenizer, 0)
        model = resized.changed({resized.embedding_name: self.relative.embeddings})
        return Candidate("borrowed", model, "The embeddings are a relative's.")


SOURCES = [Relative]
'''


@pytest.fixture
def relative(zoo, tmp_path, monkeypatch):
    (tmp_path / "more").mkdir()
    (tmp_path / "more/relative.py").write_text(MODULE)
    monkeypatch.setattr(sources, "__path__", [*sources.__path__, str(tmp_path / "more")])
    tiny.write_parallel(tmp_path / "pairs.tsv")
    yield oolong.adapt(zoo.folder("bert"), parallel=tmp_path / "pairs.tsv", out=tmp_path / "relative", steps=0).path
    del sys.modules[f"{sources.__name__}.relative"]


def test_a_new_source_works_alone_and_with_the_others(zoo, relative, tmp_path):
    alone = oolong.adapt(zoo.folder("bert"), out=tmp_path / "alone", relative=relative)
    assert torch.equal(tiny.load(alone.path).embeddings, tiny.load(relative).embeddings)
    assert alone.record["chosen"] == "borrowed" and alone.record["inputs"]["relative"] == str(relative)
    assert "not measured" in str(alone) and "a relative's" in (alone.path / "README.md").read_text()

    pairs = tmp_path / "pairs.tsv"
    both = oolong.adapt(zoo.folder("bert"), out=tmp_path / "both", relative=relative, parallel=pairs, steps=2)
    assert list(both.record["retrieval"]) == ["unadapted", "borrowed", "aligned"]
    assert both.record["retrieval"]["borrowed"] >= 0.9

    with pytest.raises(oolong.InputError, match="did you mean 'relative'"):
        oolong.adapt(zoo.folder("bert"), out=tmp_path / "mistyped", parallel=pairs, relativ=relative)
