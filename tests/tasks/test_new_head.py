"""A kind of task with its own network and objective is the three files of fixtures/new_kind, and no edit elsewhere."""

import ast
import importlib
import itertools
import json
import re
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import tiny
from safetensors.numpy import load_file

import oolong
from oolong.common.errors import InputError
from oolong.models.heads.base import Head
from oolong.models.transfer.base import TaskVocabulary, TransferMethod
from oolong.models.transfer.registry import METHODS
from oolong.models.transfer.tuning import FullFinetuning, Lora
from oolong.tasks.kinds import registry

NEW_FILES = Path(__file__).parents[1] / "fixtures/new_kind"
SOURCE = Path(oolong.__file__).parent


@pytest.fixture
def matching(study, tmp_path, monkeypatch):
    """Two texts match if they begin with the same word, which neither text shows alone."""
    files = list(NEW_FILES.rglob("*.py"))
    assert len(files) == 3
    for file in files:  # as if it were copied into the package
        package = importlib.import_module(".".join(["oolong", *file.parent.relative_to(NEW_FILES).parts]))
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(file.parent)])
    monkeypatch.setitem(registry.KINDS, "matching", registry.find_kinds()["matching"])
    beginnings = itertools.cycle(itertools.product(["dog", "king"], repeat=2))
    rows = [
        {"query": f"{first} {word}", "document": f"{second} the", "label": int(first == second)}
        for word, (first, second) in zip(tiny.WORDS[:100], beginnings, strict=False)
    ]
    for name, part in (("train", rows[:80]), ("eval", rows[80:])):
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, part)))
    task = {"name": "match", "kind": "matching", "train": tmp_path / "train.jsonl", "eval": tmp_path / "eval.jsonl"}
    settings = {"learning_rates": [3e-3], "epochs": 15, "batch_size": 16, "keep_models": True}
    return study | {"tasks": [task], "conditions": ["reverse"], "finetune": settings}


@pytest.mark.draws("svg")
def test_a_new_head_is_planned_trained_reported_kept_and_applied(matching, tmp_path, out):
    assert "match" in str(oolong.plan(matching, out))
    report = oolong.run(matching, out)
    assert not report.failures
    (row,) = report.summary
    assert row["baseline"] == 0.5 and row["score"] >= 0.9
    assert "match" in report.path.read_text("utf-8")
    (path,) = out.glob("jobs/*/predictions.parquet")
    stored = pq.read_table(path)["prediction"].to_pylist()
    kept = oolong.predict(out, file=tmp_path / "eval.jsonl")
    assert [row["prediction"] for row in kept.rows] == pytest.approx(stored, abs=1e-4)


@pytest.mark.parametrize(("method", "reason"), [("probe", "a probe predicts"), ("frozen", "task network can't learn")])
def test_a_head_refuses_the_methods_that_it_does_not_fit(matching, out, method, reason):
    with pytest.raises(InputError, match=reason):
        oolong.plan(matching | {"models": [{"name": matching["models"][0], "method": method}]}, out)


def test_under_lora_a_head_on_the_bare_transformer_leaves_its_weights_frozen(matching, zoo):
    model = zoo.load("bert")
    task = Lora(rank=2).build(model, registry.KINDS["matching"].head, [], TaskVocabulary(model.tokenizer), 0)
    trained = [name for name, value in task.forward.model.named_parameters() if value.requires_grad]
    assert {name.partition(".")[0] for name in trained if "lora_" not in name} <= {"towers", "pooler"}
    assert "towers.first.weight" in trained


class BiasTuning(FullFinetuning):
    name = "biases"
    summary = "Only the biases are trained."

    def build(self, model, head, labels, vocabulary, seed):
        task = super().build(model, head, labels, vocabulary, seed)
        for name, parameter in task.forward.model.named_parameters():
            parameter.requires_grad_(name.endswith(".bias"))
        return task


def test_a_new_method_needs_only_its_class_and_an_entry_in_the_registry(study, out, monkeypatch):
    monkeypatch.setitem(METHODS, "biases", BiasTuning())
    study |= {"models": [{"name": study["models"][0], "method": "biases"}], "conditions": ["original"]}
    study["finetune"]["keep_models"] = True
    assert [row["method"] for row in oolong.run(study, out).rows] == ["biases"]
    (path,) = out.glob("jobs/**/model.safetensors")
    biases = sum(value.size for name, value in load_file(path).items() if name.endswith(".bias"))
    assert tiny.records(out, "finetune")[0]["trained_parameters"] == biases
    assert len(oolong.predict(out, "the king").rows) == 1


def classes_of(base):
    return {base}.union(*map(classes_of, base.__subclasses__()))


def names_of(base):
    return {each.name for each in classes_of(base) if hasattr(each, "name")}


def name_comparisons(source):
    """Return the lines that compare a head or a method with a name, look something up by one, or test its class."""
    names = names_of(Head) | set(METHODS)
    classes = {each.__name__ for each in classes_of(Head) | classes_of(TransferMethod)}
    lines = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Compare | ast.Match):
            sides = [node.left, *node.comparators] if isinstance(node, ast.Compare) else [node.subject, *node.cases]
            codes = [ast.unparse(side) for side in sides]
            literals = {each.value for side in sides for each in ast.walk(side) if isinstance(each, ast.Constant)}
            is_about_one = any(word in code for code in codes for word in ("head", "method", "transfer"))
            has_name = any(code.endswith(("head.name", "method.name", "transfer.name")) for code in codes)
            if has_name or (is_about_one and literals & names):
                lines.append(node.lineno)
        elif isinstance(node, ast.Dict | ast.Tuple | ast.Set | ast.List):
            members = node.keys if isinstance(node, ast.Dict) else node.elts
            values = {each.value for each in members if isinstance(each, ast.Constant)}
            if len(values) > 1 and (values <= names_of(Head) or values <= set(METHODS)):
                lines.append(node.lineno)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "isinstance":
            tested = set(re.findall(r"\w+", ast.unparse(node.args[1])))
            if tested & classes:
                lines.append(node.lineno)
    return lines


@pytest.mark.parametrize(
    "code",
    [
        'kind.head == "word"',
        'row["method"] != "finetune"',
        "head.name in WINDOWED",
        "method.name == wanted",
        "isinstance(head, WordHead | SpanHead)",
        'X = ("lora", "frozen")',
    ],
)
def test_the_scan_finds_a_comparison(code):
    assert name_comparisons(code) == [1]


def test_no_code_compares_the_name_of_a_head_or_a_method():
    found = {str(path): name_comparisons(path.read_text("utf-8")) for path in SOURCE.rglob("*.py")}
    assert not {path: lines for path, lines in found.items() if lines}
