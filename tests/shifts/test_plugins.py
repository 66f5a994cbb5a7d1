"""Shifts that users write, in plug-in files and as entry points."""

import importlib
import pickle
import re
import sys
from pathlib import Path

import pytest

import oolong
from oolong.shifts.registry import Registry

SOURCE = """
import oolong
from helper import MARK

STEP = 2

@oolong.shift
def every_other(words, rng):
    return words[::STEP]

@oolong.shift
def marked(words, *, times: int = 1):
    return [word + MARK * times for word in words]
"""


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "helper.py").write_text("MARK = '!'")
    (tmp_path / "mine.py").write_text(SOURCE)
    return tmp_path / "mine.py"


def test_the_documented_example(tmp_path):
    page = (Path(__file__).parents[2] / "docs/tutorials/own-shift.md").read_text()
    _, source = re.findall(r"```python\n(.*?)```", page, re.S)
    (tmp_path / "my_shifts.py").write_text(source)
    condition = {"shift": "swap-neighbours", "rate": 1}
    assert oolong.transform(condition, "a b c d e", plugins=[tmp_path / "my_shifts.py"]) == "b a d c e"
    assert len(source.splitlines()) < 15


def test_options_are_checked_and_survive_pickling(plugin):
    assert oolong.transform({"shift": "marked", "times": 2}, "a b", plugins=[plugin]) == "a!! b!!"
    with pytest.raises(oolong.InputError, match="did you mean 'times'"):
        oolong.transform({"shift": "marked", "time": 2}, "a", plugins=[plugin])
    shift = Registry([plugin]).make("marked", {"times": 3})
    assert pickle.loads(pickle.dumps(shift)).identity() == shift.identity()


def test_an_edit_invalidates_just_its_own_jobs(study, plugin, tmp_path):
    study |= {"plugins": [plugin], "conditions": ["original", "every-other", "marked"]}
    assert len(oolong.run(study, tmp_path / "store").rows) == 3

    def stale_after(old, new):
        plugin.write_text(SOURCE.replace(old, new))
        jobs = oolong.plan(study, tmp_path / "store")["jobs"]
        return [job["title"].split()[2] for job in jobs if job["kind"] == "finetune" and job["state"] == "to run"]

    assert stale_after("STEP = 2", "STEP = 2  # a comment") == []
    assert stale_after("word + MARK", "MARK + word + MARK") == ["marked"]
    assert "every-other" in stale_after("STEP = 2", "STEP = 3")
    (tmp_path / "helper.py").write_text("MARK = '?'")
    assert "marked" in stale_after("", "")
    assert oolong.transform("marked", "a", plugins=[plugin]) == "a?"


def test_an_entry_point(tmp_path, monkeypatch):
    (tmp_path / "their_shifts.py").write_text("def by_length(words, rng):\n    return sorted(words, key=len)\n")
    (tmp_path / "theirs-1.dist-info").mkdir()
    (tmp_path / "theirs-1.dist-info/METADATA").write_text("Name: theirs\nVersion: 1\n")
    (tmp_path / "theirs-1.dist-info/entry_points.txt").write_text(
        "[oolong.shifts]\nshortest = their_shifts:by_length\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert "shortest" in oolong.catalogue()["shifts"]
    assert oolong.transform("shortest", "ccc a bb") == "a bb ccc"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return ' '.join(words)", "return a list of words"),
        ("rng.shuffle(words)", "returned None"),
        ("return random.sample(words, len(words))", "draw only from its `rng`"),
        ("return 1 / 0", "ZeroDivisionError at line 4"),
        ("return (", "SyntaxError"),
    ],
)
def test_faulty_shifts_are_explained(tmp_path, body, message):
    (tmp_path / "bad.py").write_text(f"import oolong, random\n@oolong.shift\ndef bad(words, rng):\n    {body}\n")
    with pytest.raises(oolong.InputError, match=message):
        oolong.transform("bad", "a b", plugins=[tmp_path / "bad.py"])


def test_a_sibling_module_that_was_imported_earlier_is_reloaded(plugin, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    earlier = importlib.import_module("helper")
    (tmp_path / "helper.py").write_text("MARK = '???'")
    assert oolong.transform("marked", "a", plugins=[plugin]) == "a???"
    assert sys.modules.pop("helper") is earlier


@pytest.mark.parametrize("draw", ["random.random()", "numpy.random.rand()", "torch.rand(1)"])
def test_a_rare_draw_from_a_global_generator_is_refused_unless_it_is_seeded(tmp_path, draw):
    def shifted(seeding):
        body = f"    if len(words) > 7:\n        {seeding}\n        {draw}\n    return words[::-1]\n"
        (tmp_path / "a.py").write_text(f"import oolong, random, numpy, torch\n@oolong.shift\ndef mine(words):\n{body}")
        return oolong.transform("mine", "a b c d e f g h", plugins=[tmp_path / "a.py"])

    with pytest.raises(oolong.InputError, match="global random generator"):
        shifted("pass")
    assert shifted("random.seed(1), numpy.random.seed(1), torch.manual_seed(1)") == "h g f e d c b a"


@pytest.mark.parametrize(
    "code",
    [
        "@oolong.shift\ndef mine(w, rng):\n    if rng.random() < 0.1:\n        random.shuffle(w)\n    return w",
        "MARK = random.random()\n@oolong.shift\ndef mine(words):\n    return [*words, str(MARK)]",
    ],
)
def test_a_global_draw_behind_a_condition_or_on_loading_is_refused(tmp_path, code):
    (tmp_path / "a.py").write_text(f"import oolong, random\n{code}")
    with pytest.raises(oolong.InputError, match="global random generator"):
        oolong.transform("mine", [f"a b c {i}" for i in range(99)], plugins=[tmp_path / "a.py"])


def test_imports_inside_a_function_and_shifts_from_a_factory(tmp_path):
    (tmp_path / "marks.py").write_text("MARK = '!'")
    (tmp_path / "a.py").write_text(
        "import oolong\ndef make(times):\n    @oolong.shift\n    def mark(words):\n        import marks\n"
        "        yield from (word + marks.MARK * times for word in words)\n    return mark\n"
        "once, twice = make(1), make(2)\n"
    )
    assert oolong.transform(["once", "twice"], "a", plugins=[tmp_path / "a.py"]) == "a!!!"
    with pytest.raises(oolong.InputError, match="unknown shift 'mark'"):  # it could mean either
        oolong.transform("mark", "a", plugins=[tmp_path / "a.py"])
