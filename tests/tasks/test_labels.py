"""Labels that may mean two things are read for the file as a whole, or refused with the key that settles them."""

import json

import pytest
import tiny
from samples import delimited, find, rows_of

import oolong
from oolong import InputError
from oolong.config.file import load_study
from oolong.planning.plan import make_plan
from oolong.training.hardware import Hardware


@pytest.fixture
def read(tmp_path):
    def read(content, name="a.csv", **keys):
        (tmp_path / name).write_text(content, "utf-8")
        return [row[-1] for row in rows_of(tmp_path / name, **keys)]

    return read


def table(labels):
    return delimited([("text", "label"), *((f"remark {i}", label) for i, label in enumerate(labels))])


def questions(labels, choices="wxyz"):
    rows = ({"context": f"q{i}", "choices": list(choices), "label": label} for i, label in enumerate(labels))
    return "".join(json.dumps(row) + "\n" for row in rows)


CHOICE = {"name": "a.jsonl", "kind": "multiple-choice"}


@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize(
    ("labels", "choices", "keys"),
    [
        ([0, 3, 1], "wxyz", {}),
        ([1, 4, 2], "wxyz", {}),
        (["1.0", " 4", 2.0], "wxyz", {}),
        (["A", "d", "B"], "wxyz", {}),
        (["w", "z", "x"], "wxyz", {}),
        ([3, 9, 1], [3, 1, 7, 9], {}),
        (["B", "Z", "A"], "BAYZ", {}),
        ([1, 4, 2], "vwxyz", {"label_style": "from-1"}),
    ],
)
def test_a_file_has_one_style_of_labels(read, labels, choices, keys, skip):
    assert read(questions(labels, choices), **CHOICE, **keys, skip_bad_rows=skip) == [0, 3, 1]


@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        (questions([1, 2, 3]), CHOICE, "`label_style: from-0` or `label_style: from-1`"),
        (questions([0, 1, 2, 4]), CHOICE, "line 4: the label '4' is not a position from 0"),
        (questions([1, 2, 3, 4]), CHOICE | {"label_style": "from-0"}, "more labels fit `label_style: from-1`"),
        (questions([0, 1], [1, 0]), CHOICE, "`label_style: text`"),
        (questions([0, 10, 20, 30]), CHOICE, r"Most rows can't be read \(3 of 4\)"),
        (table(["low", 2, "high", 3, "mid"]), {"kind": "regression"}, "Most rows"),
        (table(["1,250", "2,500", "0,5"]), {"kind": "regression", "decimal": "."}, "change `decimal`"),
        ("Ada B-PER\nran 0\n\nAda B-PER\nLee I-PER\n", {"name": "a.conll", "kind": "tagging"}, "letter O"),
    ],
)
def test_skipping_is_neither_advised_nor_done_if_other_rows_are_misread(read, content, keys, message, skip):
    with pytest.raises(InputError, match=message) as caught:
        read(content, **keys, skip_bad_rows=skip)
    assert "skip_bad_rows" not in str(caught.value)


def test_rows_that_say_nothing_about_the_others_can_be_skipped(read):
    assert read(questions([1, 4, "?", None]), **CHOICE, skip_bad_rows=True) == [0, 3]
    assert read(questions([0, 0, 4]), **CHOICE, label_style="from-0", skip_bad_rows=True) == [0, 0]
    assert read(table(["", "x", "", "y", ""]), skip_bad_rows=True) == ["x", "y"]


def test_parallel_files_that_are_out_of_step_are_refused(tmp_path):
    (tmp_path / "a.en").write_text("one\n\ntwo\nthree\nfour\nfive\n")
    (tmp_path / "a.fr").write_text("un\ndeux\ntrois\nquatre\n\ncinq\n")
    files = {key: {"file": "a.en", "targets": "a.fr"} for key in ("train", "eval")}
    for skip in (False, True):
        with pytest.raises(InputError, match=r"a\.en, line 2 and .*a\.fr, line 5: .*out of step"):
            find(tmp_path / "a.en", kind="generation", skip_bad_rows=skip, **files)


@pytest.mark.parametrize("marker", ["n/a", "NA", "None", "null", "?", "-", -1])
def test_a_label_that_may_mean_unlabelled(read, marker):
    content = table([0, marker, 1])
    for skip in (False, True):
        with pytest.raises(InputError, match=r"line 3: .*`missing_labels: \[\]`"):
            read(content, skip_bad_rows=skip)
    assert read(content, missing_labels=marker) == ["0", "1"]
    assert read(content, missing_labels=[]) == ["0", str(marker).lower(), "1"]


@pytest.mark.parametrize("labels", [["-1", "1"], ["-2", "-1", "0", "1"], ["+", "-", "0"]])
def test_the_end_of_a_scale_is_a_class(read, labels):
    assert read(table(labels)) == labels


@pytest.mark.parametrize("labels", [["A", "a", "other"], ["AA", "Aa", "bb"], ["Д", "д", "ж"]])
def test_codes_that_differ_in_case(read, labels):
    with pytest.raises(InputError, match=r"line 3: .*`label_case: keep`.*`label_case: ignore`"):
        read(table(labels))
    assert read(table(labels), label_case="keep") == labels
    assert read(table(labels), label_case="ignore") == [label.lower() for label in labels]


def test_words_that_differ_in_case_are_one_class(read):
    assert read(table(["No", "no", "YES"])) == ["no", "no", "yes"]
    assert read(table(["Polish", "polish"]), label_case="keep") == ["Polish", "polish"]


def test_tags_that_differ_in_case(read):
    def tags(content, **keys):
        return read(content, "a.conll", kind="tagging", **keys)[0].tags

    assert tags("a B-PER\nb I-per\nc O\n") == ["B-PER", "I-PER", "O"]
    content = "a VERB\nb verb\nc NOUN\n"
    with pytest.raises(InputError, match="`label_case: keep`"):
        tags(content)
    assert tags(content, label_case="keep") == ["VERB", "verb", "NOUN"]
    assert tags(content, label_case="ignore") == ["VERB", "VERB", "NOUN"]


@pytest.mark.parametrize("labels", [["not so", "not_so"], ["a", "b", "a,b", "b, a"], ["1", "01"]])
def test_classes_that_are_nearly_alike(read, labels):
    with pytest.raises(InputError, match="may be one class or two"):
        read(table(labels))
    assert read(table(labels), label_case="keep") == labels


@pytest.mark.parametrize(("labels", "has_f1"), [(["hate", "ok"], False), (["no", "yes"], True)])
def test_a_record_holds_f1_only_if_its_class_is_known(study, tmp_path, out, labels, has_f1):
    (path := tmp_path / "a.csv").write_text("text,label\n" + "".join(f"a {i},{labels[i % 2]}\n" for i in range(8)))
    task = {"name": "t", "train": path, "eval": path}
    assert not oolong.run(study | {"tasks": [task], "conditions": ["original"]}, out).failures
    (record,) = tiny.records(out, "finetune")
    (evaluation,) = record["evaluations"].values()
    assert ("f1" in evaluation["scores"], "f1" in evaluation["baseline"]) == (has_f1, has_f1)


def test_a_set_whose_label_never_varies_is_reported_as_having_no_score(study, tmp_path, out):
    for name, labels in (("a", "0101"), ("b", "1111")):
        rows = (f"{name} {i},{label}\n" for i, label in enumerate(labels))
        (tmp_path / f"{name}.csv").write_text("text,label\n" + "".join(rows))
    task = {"name": "t", "train": tmp_path / "a.csv", "eval": tmp_path / "b.csv", "metric": "matthews"}
    assert "has no score: matthews is undefined" in str(oolong.run(study | {"tasks": [task]}, out))


def test_f1_needs_its_class_unless_the_names_say_it(tmp_path):
    def positive(labels, **keys):
        (path := tmp_path / "a.csv").write_text(table(labels * 4))
        task = {"name": "t", "train": path, "eval": path, "metric": "f1"} | keys
        study = {"models": ["scratch"], "tasks": [task], "conditions": ["original"], "seeds": [1]}
        return make_plan(load_study(study), tmp_path / "out", Hardware("cpu", "fp32")).runs[0].labels["positive"]

    with pytest.raises(InputError, match="`positive: hate` or `positive: ok`"):
        positive(["hate", "ok"])
    assert positive(["hate", "ok"], positive="Hate") == "hate"
    assert positive(["A", "a"], positive="A", label_case="keep") == "A"
    assert positive(["Yes", "No"]) == "yes"


@pytest.mark.parametrize(
    "rows",
    [
        ['"Great,x', "fine,y", 'a 12",x', "bad,y"],
        ['"Great,x', 'a 12",y', "good,x", '"two\nlines",y'],
        ['"one,un', "two,deux", 'three",trois', "four,quatre"],
    ],
)
def test_stray_quotes_swallow_no_rows(read, rows):
    content = "text,label\n" + "\n".join(rows) + "\n"
    with pytest.raises(InputError, match=r"line 2: .*`quoting: false`.*`quoting: true`"):
        read(content, skip_bad_rows=True)
    assert len(read(content, quoting=True)) < len(rows)


def test_a_text_of_several_lines_with_commas_is_one_text(read):
    assert read(delimited([("text", "label"), ("Hello, Bo\nbye", "x"), ("fine", "y")])) == ["x", "y"]
    assert read('text,label\n"Great,x\nfine,y\na 12",x\n', quoting=False) == ["x", "y", "x"]
