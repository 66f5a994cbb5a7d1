"""What every shift of a user's gets: lemmas and features, `strength` and `unit`, pieces, and sweeps."""

import json

import pandas
import pytest
import tiny
import transformers
from safetensors.numpy import load_file

import oolong
from oolong.align.methods import METHODS
from oolong.common.hashing import digest
from oolong.data.parsing import cache
from oolong.data.text.words import ROOT, tree_word
from oolong.shifts.base import SearchPaths
from oolong.shifts.condition import Condition
from oolong.shifts.registry import Registry
from oolong.shifts.sweeps import sweep


@oolong.shift
def backwards(words):
    return words[::-1]


@oolong.shift
def drop(words, shorter=9, also: list[str] = ()):
    return [word for word in words if len(word) >= shorter and word not in also]


def test_strength_and_unit_work_as_they_do_for_a_built_in_shift():
    assert oolong.transform({"shift": backwards, "unit": "sentence"}, "a b. c d.") == "b. a d. c"
    text = " ".join(map(str, range(400)))
    for strength in (0, 0.3, 1):
        moved, kept = (
            oolong.transform({"shift": each, "strength": strength}, text).split() for each in (backwards, drop)
        )
        chosen = [int(word) for word, own in zip(moved, text.split(), strict=True) if word != own]
        assert chosen == sorted(chosen)[::-1] and kept == sorted(kept, key=int)
        assert [len(chosen), 400 - len(kept)] == pytest.approx([400 * strength] * 2, rel=0.25)
    assert Condition.parse(backwards).shifts[0].identity()["options"] == {}  # stored jobs keep their keys


def test_a_tree_has_lemmas_and_features_from_a_treebank_and_from_the_cache(tmp_path):
    @oolong.shift(trees=True)
    def singular(words):
        return [word.respell(word.lemma) if word.feats.get("Number") == "Plur" else word for word in words]

    rows = ["1 mice mouse NOUN _ Case=Nom|Number=Plur 2 nsubj _ _", "2 ran run VERB _ _ 0 root _ _"]
    (tmp_path / "in.conllu").write_text("\n".join(rows).replace(" ", "\t"))
    oolong.transform_file(singular, tmp_path / "in.conllu", tmp_path / "out.txt")
    assert (tmp_path / "out.txt").read_text() == "mouse ran\n"

    def parse(texts):
        return [[tree_word("mice", 0, 0, ROOT, "NOUN", "root", "mouse", "Number=Plur")] for _ in texts]

    cache.TreeCache(tmp_path, parse).fill(["mice"])
    ((word,),) = cache.TreeCache(tmp_path, None)(["mice"])
    assert (word.lemma, word.feats) == ("mouse", {"Number": "Plur"})


@pytest.mark.parametrize("kind", ["roberta", "bert", "xlm-roberta"])
def test_the_model_reads_exactly_the_pieces_that_a_shift_returns(study, zoo, out, tmp_path, kind):
    @oolong.shift(pieces=True)
    def rotate(pieces):
        return pieces[1:] + pieces[:1]

    tasks = [*study["tasks"], tiny.write_tasks(tmp_path)["pos"]]
    changes = {"models": [folder := zoo.subword_folder(kind)], "conditions": [[rotate, "reverse"]], "tasks": tasks}
    assert not oolong.run(study | changes, out).failures
    tokenizer, records = transformers.AutoTokenizer.from_pretrained(folder), tiny.records(out, "tokenize")
    ids = load_file(out / "jobs" / next(r["key"] for r in records if "toy" in r["title"]) / "1.safetensors")["ids"]
    encoded = tokenizer(list(pandas.read_csv(tmp_path / "dev.csv")["text"]))["input_ids"]
    assert ids.tolist() == [id for start, first, *rest, end in encoded for id in (start, first, *rest[::-1], end)]
    tagged = next(record for record in tiny.records(out, "shift") if record["source"] == "pos")
    for row in pandas.read_parquet(out / "jobs" / tagged["key"] / "1.parquet").itertuples():
        firsts = [row.text[0][start:].split()[0].lstrip("Ġ▁") for start in row.anchors]
        assert all(map(str.startswith, row.original, firsts))


def test_a_shift_over_words_cannot_follow_one_over_pieces():
    with pytest.raises(oolong.InputError, match="word-swap works on words"):
        Condition.parse(["split-pieces", "word-swap"])


@pytest.mark.parametrize(
    ("entry", "labels"),
    [
        ({"shift": "window-shuffle", "size": [2, 4]}, ["window-shuffle(size=2)", "window-shuffle(size=4)"]),
        ({"shift": ["reverse", {"shift": "drop", "shorter": [1, 2]}], "label": "x"}, ["x(shorter=1)", "x(shorter=2)"]),
        ({"shift": "drop", "also": ["a", "b"]}, ["drop(also=['a', 'b'])"]),
        ({"shift": "drop", "also": ["a"], "strength": [0.5, 1], "label": "y"}, ["y(strength=0.5)", "y(strength=1)"]),
        ({"shift": ["reverse"], "apply": ["train", "eval"]}, ["reverse(apply=train)", "reverse(apply=eval)"]),
    ],
)
def test_a_list_is_swept_unless_the_option_takes_a_list(entry, labels):
    registry = Registry([drop])
    assert [Condition.parse(each, registry).label for each in sweep(entry, registry)] == labels


def test_a_sweep_runs_as_its_conditions_written_out(study, out):
    swept = {"shift": "random", "strength": [0.5, 1]}
    studies = [{"conditions": [swept]}, {"conditions": [swept | {"strength": 0.5}, "random"]}]
    studies += [{"conditions": [], "factors": {"dose": swept}}]
    assert len({json.dumps([job["key"] for job in oolong.plan(study | each, out)["jobs"]]) for each in studies}) == 1


def test_a_partial_shift_that_loses_track_of_its_words_is_refused():
    @oolong.shift
    def hesitate(words, plain: bool):
        return [each for word in words for each in (word.upper() if plain else word.respell(word.upper()), "um")]

    text = "one two three four five six seven eight"
    shifted = oolong.transform({"shift": hesitate, "plain": False, "strength": 0.5}, text)
    assert shifted.replace(" um", "").lower() == text != shifted
    with pytest.raises(oolong.InputError, match="respell"):
        oolong.transform({"shift": hesitate, "plain": True, "strength": 0.5}, text)


def test_pieces_keep_the_sentences_of_their_words(zoo):
    first, second = "the dog ate 3.5 pies.", "the king slept."
    condition, folder = ["split-pieces", {"shift": "reverse", "unit": "sentence"}], zoo.subword_folder("roberta")
    pieces = oolong.transform("split-pieces", f"{first} {second}", tokenizer=folder).split()
    end = len(oolong.transform("split-pieces", first, tokenizer=folder).split())
    shifted = oolong.transform(condition, f"{first} {second}", tokenizer=folder).split()
    assert shifted == pieces[:end][::-1] + pieces[end:][::-1]


def test_writing_out_a_default_changes_no_identity(tmp_path):
    @oolong.shift
    def drop(words, share: float = 1, kept: tuple[str, ...] = ("a",)):
        return words

    registry = Registry([drop])
    (tmp_path / "words.txt").write_text("a\tb\n")
    required = {"galactic": {"orders": "fr@N"}, "gloss": {"lexicon": "words.txt"}, "tokenizer": {"source": "words.txt"}}
    required["word-swap"] = {"vocabulary": "words.txt"}
    for name in registry.shifts:
        short = registry.make(name, required.get(name, {}))
        written = json.loads(json.dumps(dict(short), default=str))
        written |= {key: "UTF8" for key in written if key == "encoding"} | {
            key: 1 for key in written if key == "strength"
        }
        identities = [
            shift.located(SearchPaths(tmp_path)).identity() for shift in (short, registry.make(name, written))
        ]
        assert digest(identities[0]) == digest(identities[1]), name
    for name, method in METHODS.items():
        short = method.parse({"dictionary": tmp_path / "words.txt"} if name == "wechsel" else {})
        assert digest(short.identity()) == digest(method.parse(short.model_dump(mode="json")).identity()), name


def test_targets_with_the_same_file_name_each_get_a_column(tmp_path):
    paths = []
    for folder, (noun_head, verb_head) in {"first": (2, 0), "last": (0, 1)}.items():
        (tmp_path / folder).mkdir()
        sentence = f"1\ta\t_\tNOUN\t_\t_\t{noun_head}\tobj\t_\t_\n2\tb\t_\tVERB\t_\t_\t{verb_head}\tobj\t_\t_\n\n"
        paths.append(tmp_path / folder / "train.conllu")
        paths[-1].write_text(sentence * 10)
    shares = oolong.compare_orders("original", paths[0], targets=paths).shares["obj"]
    assert shares == {"original": 1, "shifted": 1, str(paths[0]): 1, str(paths[1]): 0}
