"""Repeated rows, and questions on one passage, are resampled together."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from stores import grid, make_store, write_record
from test_intervals import edit_json

from oolong.report.document import Document
from oolong.report.results import read_results
from oolong.report.statistics.clusters import effective_size, find_clusters
from oolong.tasks.kinds.registry import get_kind

ONE, OTHER = "ሰላም ለዓለም። " * 20, "一只猫坐在垫子上。" * 20
INSTRUCTION = "Read the text and say what it is about. " * 5


@pytest.mark.parametrize(
    ("kind", "examples", "expected"),
    [
        ("classification", [["a dog"], ["dog a"], ["A  dog"]], [0, 1, 0]),
        ("classification", [[INSTRUCTION + "dogs"], [INSTRUCTION + "cats"]], [0, 1]),
        ("classification", [[ONE, "yes"], [OTHER, "yes"], [ONE, "no"]], [0, 1, 0]),
        ("classification", [[INSTRUCTION, "a"], [INSTRUCTION, "b"], [INSTRUCTION, "a"]], [0, 1, 0]),
        ("qa", [["who was it?", "x"], ["who was it?", "y"], ["and when?", "x"]], [0, 1, 0]),
        ("qa", [["who?", ONE], ["when?", ONE]], [0, 0]),
        ("multiple-choice", [[f"{ONE} Who?", "a", "b"], [OTHER, "a", "b", "c"], [f"{ONE} Why?", "c", "d"]], [0, 1, 0]),
    ],
)
def test_examples_with_the_same_text_or_passage_form_a_cluster(kind, examples, expected):
    assert find_clusters(examples, get_kind(kind)).tolist() == expected


def test_a_passage_is_recognised_in_any_order_where_only_shifted_text_is_stored():
    examples = [["who?", "a big dog"], ["who?", "a cat"], ["when?", "dog a big"]]
    assert find_clusters(examples, get_kind("qa"), is_shifted=True).tolist() == [0, 1, 0]


def test_one_large_cluster_outweighs_many_small_ones():
    assert effective_size(np.arange(200) % 10) == 10
    assert effective_size(np.r_[np.zeros(500, int), np.arange(500, 530)]) == 1


def repeated_store(folder, examples, repeats):
    """Write a store with a shifted text, whose evaluation set has each of its examples `repeats` times."""
    store = make_store(folder, grid({"original": 0.9, "reverse": 0.5}), examples)
    write_record(store, "text", "shift", settings={"shifts": []}, source="t", sample=None)
    pq.write_table(
        pa.table({"text": [[str(i)] for i in range(examples)] * repeats}), store.folder("text") / "1.parquet"
    )
    edit_json(folder / "store.json", lambda manifest: manifest["jobs"].append({"key": "text", "needs": []}))

    def repeat(record):
        record["needs"] = ["text"]
        record["evaluations"]["dev"]["examples"] *= repeats

    for path in folder.glob("jobs/*/predictions.parquet"):
        pq.write_table(pa.concat_tables([pq.read_table(path)] * repeats), path)
        edit_json(path.with_name("record.json"), repeat)
    return store


def reverse_of(store):
    return Document.of(read_results(store)).summary()[1]


@pytest.mark.parametrize(("examples", "is_tested"), [(10, False), (60, True)])
def test_repeating_a_set_narrows_no_interval_and_earns_no_test(tmp_path, examples, is_tested):
    once, repeated = (reverse_of(repeated_store(tmp_path / str(n), examples, n)) for n in (1, 20))
    for column in ("score_margin", "drop_margin"):
        assert repeated[column] == pytest.approx(once[column], rel=0.1)
    assert (repeated["drop_p_holm"] is not None) == is_tested


def test_a_set_whose_text_is_lost_is_marked_and_not_tested(tmp_path):
    store = repeated_store(tmp_path, 10, 20)
    (store.folder("text") / "1.parquet").unlink()
    row = reverse_of(store)
    assert (row["marks"], row["drop_p_holm"]) == ("e", None)
