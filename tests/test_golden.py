"""Results are those of the first release. A change in one must come with a new result version."""

import gzip
import json
from pathlib import Path

import golden
import pytest

EXPECTED = json.loads(gzip.decompress((golden.FOLDER / "expected.json.gz").read_bytes()))
# A search makes discrete choices between near ties, which another processor's rounding can change. A causal model's
# passages now end with the end token.
NOT_COMPARED = {"searches", "continued-causal"}
REFUSED = {"finetune 6c2cea13fd2bfc0ee5b6"}  # `scratch` under `token-swap`, which changed nothing for it
NOT_RESULTS = {"format", "key", "needs", "settings", "versions"}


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


@pytest.mark.parametrize("name", [name for name in golden.STUDIES if name not in NOT_COMPARED])
def test_records_and_predictions(name, out):
    """Keys may change, so jobs are matched by their place in the plan."""
    records = golden.run_study(name, out)
    released_jobs = [job for job in EXPECTED["keys"][name] if job not in REFUSED]
    for job, released_job in zip(golden.plan_keys(name, out), released_jobs, strict=True):
        released = EXPECTED["studies"][name][released_job.split()[1]]
        if released["kind"] == "tokenize" and "gpt2" in golden.STUDIES[name]["models"]:
            for split in released["splits"].values():
                # The release counted GPT-2's start token as unknown. A byte-level tokenizer has no unknown tokens.
                if split["unknown_tokens"] == split["examples"]:
                    split["unknown_tokens"] = 0
        expected = {entry: value for entry, value in released.items() if entry not in NOT_RESULTS}
        assert_matches(records[job.split()[1]], expected, job)


# A transformer now follows a study's recipe, which tests/pretraining compares it with.
@pytest.mark.parametrize("kind", [kind for kind in golden.PRETRAINING if kind not in ("bert", "gpt")])
def test_pretraining(kind, out):
    assert_matches(golden.pretrain(kind, out), EXPECTED["pretrained"][kind])


@pytest.mark.parametrize("model", EXPECTED["adapted"])
def test_adapting(model, out):
    expected = {entry: value for entry, value in EXPECTED["adapted"][model].items() if entry not in NOT_RESULTS}
    for method in expected["methods"].values():
        method.pop("version", None)
    assert_matches(golden.adapt(model, out), expected)


@pytest.mark.parametrize("task", EXPECTED["predicted"])
def test_a_model_kept_by_the_first_release_predicts_the_same(task):
    assert_matches(golden.predict(Path("kept", task)), EXPECTED["predicted"][task])
