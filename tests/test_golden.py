"""Job keys and results are those of the first release. A change in either must come with a new result version."""

import gzip
import json
from pathlib import Path

import golden
import pytest

EXPECTED = json.loads(gzip.decompress((golden.FOLDER / "expected.json.gz").read_bytes()))
# A search makes discrete choices between near ties, which another processor's rounding can change.
KEYS_ONLY = {"searches"}
# By study, the kinds of job whose results a fix has changed, and which must therefore get new keys.
RECOMPUTED = {"continued-causal": ("pretrain", "finetune")}  # passages now end with the end token


@pytest.fixture(autouse=True)
def in_golden_folder(monkeypatch):
    monkeypatch.chdir(golden.FOLDER)


def assert_matches(found, expected, place=""):
    """Equal but for rounding. A record may have gained entries."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in found, f"{place}/{key}"
            assert_matches(found[key], value, f"{place}/{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), place
        for i, pair in enumerate(zip(found, expected, strict=True)):
            assert_matches(*pair, f"{place}/{i}")
    else:
        assert found == (pytest.approx(expected, rel=2e-3, abs=2e-3) if type(expected) is float else expected), place


@pytest.mark.parametrize("name", golden.STUDIES)
def test_job_keys(name, out):
    for found, released in zip(golden.plan_keys(name, out), EXPECTED["keys"][name], strict=True):
        assert (found != released) == (released.split()[0] in RECOMPUTED.get(name, ())), released


@pytest.mark.parametrize("name", [name for name in golden.STUDIES if name not in {*KEYS_ONLY, *RECOMPUTED}])
def test_records_and_predictions(name, out):
    for record in (record for record in EXPECTED["studies"][name].values() if record["kind"] == "tokenize"):
        for split in record["splits"].values():
            # The release counted GPT-2's start token as unknown. A byte-level tokenizer has no unknown tokens.
            if "gpt2" in golden.STUDIES[name]["models"] and split["unknown_tokens"] == split["examples"]:
                split["unknown_tokens"] = 0
    assert_matches(golden.run_study(name, out), EXPECTED["studies"][name])


@pytest.mark.parametrize("kind", [kind for kind in golden.PRETRAINING if kind != "gpt"])  # it now learns the end token
def test_pretraining(kind, out):
    assert_matches(golden.pretrain(kind, out), EXPECTED["pretrained"][kind])


@pytest.mark.parametrize("model", EXPECTED["adapted"])
def test_adapting(model, out):
    assert_matches(golden.adapt(model, out), EXPECTED["adapted"][model])


@pytest.mark.parametrize("task", EXPECTED["predicted"])
def test_a_model_kept_by_the_first_release_predicts_the_same(task):
    assert_matches(golden.predict(Path("kept", task)), EXPECTED["predicted"][task])
