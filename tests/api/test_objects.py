"""Studies that hold tables, loaded models and functions, as they are written in a notebook."""

import pickle

import datasets
import pandas
import pytest
import tiny
import transformers

import oolong
from oolong.shifts.condition import Condition


def keys(study, out):
    return {job["key"] for job in oolong.plan(study, out)["jobs"]}


def test_objects_give_the_scores_of_their_files_and_are_keyed_by_content(study, out, tmp_path):
    (tmp_path / "own.py").write_text(
        "import oolong\n@oolong.shift\ndef shuffle(words, rng): return rng.sample(words, len(words))"
    )
    oolong.run(study | {"conditions": ["shuffle"], "plugins": tmp_path / "own.py"}, tmp_path / "files")

    @oolong.shift
    def shuffle(words, rng):
        return rng.sample(words, len(words))

    def in_memory(train, dev):
        folder = study["models"][0]
        model = (
            transformers.AutoModelForMaskedLM.from_pretrained(folder),
            transformers.AutoTokenizer.from_pretrained(folder),
        )
        return study | {
            "models": [model],
            "tasks": [{"name": "toy", "train": train, "eval": dev}],
            "conditions": [shuffle],
        }

    train, dev = (pandas.read_csv(tmp_path / f"{name}.csv") for name in ("train", "dev"))
    named = datasets.Dataset.from_pandas(train[::-1]).class_encode_column("label").select(range(len(train))[::-1])
    for i, objects in enumerate([in_memory(train, dev.to_dict("records")), in_memory(named, {"dev": dev})]):
        report = oolong.run(objects | {"finetune": study["finetune"] | {"keep_models": True}}, out / str(i))
        assert [*tiny.outputs(out / str(i)).values()] == [*tiny.outputs(tmp_path / "files").values()]
    assert keys(in_memory(train, dev), out) == keys(in_memory(train.copy(), dev.copy()), out)
    assert keys(in_memory(train, dev), out).isdisjoint(keys(in_memory(train[1:], dev), out))
    assert sorted(oolong.predict(out / "1", "a b c", plugins=[shuffle]).rows[0]["read"][0].split()) == ["a", "b", "c"]
    assert "<iframe" in report._repr_html_() and "Finding" in report._repr_html_()


def define(cell):
    """Run a notebook's cell, whose code is in no file."""
    exec(compile(cell, "<cell>", "exec"), namespace := {"oolong": oolong, "__name__": "notebook"})
    return namespace["own"]


CELL = """GONE = {'a', 'the'}
def keep(word): return word not in GONE
@oolong.shift
def own(words): return [*filter(keep, words)]
"""


def test_a_function_is_keyed_by_its_code_and_values_and_reaches_another_process():
    def identity(cell):
        return Condition.parse(define(cell)).shifts[0].identity()

    assert oolong.transform([define(CELL), "reverse"], "the cat sat") == "sat cat"
    assert identity(CELL) == identity(f"\n# a comment\n{CELL}")
    assert identity(CELL) != identity(CELL.replace("'a'", "'an'")) != identity(CELL.replace("not in", "in"))
    assert pickle.loads(pickle.dumps(Condition.parse(define(CELL)).shifts[0])).identity() == identity(CELL)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda: {"conditions": [lambda words: words]}, "put @oolong.shift above it"),
        (lambda: {"conditions": [define(CELL), {"shift": define(CELL), "label": "b"}]}, "already a shift called own"),
        (lambda: {"conditions": [define(CELL.replace("{'a', 'the'}", "(each for each in 'a')"))]}, "can't be sent"),
        (lambda: {"models": [transformers.BertModel(transformers.BertConfig(**tiny.SIZE))]}, "with its tokenizer"),
    ],
)
def test_an_object_that_cannot_be_used_is_refused(study, out, change, cause):
    with pytest.raises(oolong.InputError, match=cause):
        oolong.plan(study | change(), out)


@pytest.mark.parametrize("is_list", [False, True])
def test_one_table_for_both_splits_is_scored_on_purpose_and_a_copy_is_refused(study, out, is_list):
    table = pandas.read_csv(study["tasks"][0]["train"])
    rows = table.to_dict("records") if is_list else table
    plan = oolong.plan(study | {"tasks": [{"name": "toy", "train": rows, "eval": rows}]}, out)
    assert plan["rows"]["toy"] == {"train": 40, "eval": 40}
    with pytest.raises(oolong.InputError, match="would measure memory"):
        oolong.plan(study | {"tasks": [{"name": "toy", "train": rows, "eval": rows.copy()}]}, out)


def test_a_cached_helper_is_keyed_and_sent_with_its_code():
    cell = "import functools\n" + CELL.replace("def keep", "@functools.cache\ndef keep")
    shift, edited = (Condition.parse(define(each)).shifts[0] for each in (cell, cell.replace("not in", "in")))
    assert shift.identity() != edited.identity()
    assert type(pickle.loads(pickle.dumps(shift))).origin.function(["the", "cat"]) == ["cat"]


def test_a_data_set_whose_rows_are_computed_is_refused(study, out):
    rows = datasets.Dataset.from_pandas(pandas.read_csv(study["tasks"][0]["train"]))
    for table in (rows.with_transform(lambda batch: batch), rows.to_iterable_dataset()):
        with pytest.raises(oolong.InputError, match="streamed or has a transform"):
            oolong.plan(study | {"tasks": [{"name": "toy", "train": table, "eval": rows}]}, out)


def test_calling_a_tokenizer_does_not_change_its_keys(study, out):
    model = transformers.AutoModelForMaskedLM.from_pretrained(study["models"][0])
    study["models"] = [(model, tokenizer := transformers.AutoTokenizer.from_pretrained(study["models"][0]))]
    before = keys(study, out)
    tokenizer(["a", "the cat"], padding=True, truncation=True, max_length=3)
    assert keys(study, out) == before
