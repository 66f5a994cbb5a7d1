"""Looking up, correcting and selecting. The language is a cipher of English, so the right answers are known."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import tiny
import torch
import transformers
from test_donor import WORDS, in_armenian, states, write_donor
from tiny import in_cipher

import oolong
from oolong.adaptation.lexicon import selection

FIXTURES = Path(__file__).parents[1] / "fixtures"
KING, DOG = in_cipher("king"), in_cipher("dog")


def write_rows(path, rows, delimiter="\t", encoding="utf-8"):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


def write_lines(path, lines):
    path.write_text("\n".join(lines), "utf-8")
    return path


def correct(folder, out, *rows):
    table = write_rows(out.with_suffix(".tsv"), [("word", "correction"), *rows])
    return oolong.adapt(folder, corrections=table, out=out)


def meanings(folder, word):
    return oolong.lexicon(folder, word).rows[0]["meanings"]


def embedded(folder, text):
    """The rows that plain transformers looks up for a text."""
    ids = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt")["input_ids"]
    return transformers.AutoModel.from_pretrained(folder).get_input_embeddings()(ids)[0].detach()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """The pairs never mention a king or a dog, and the dictionary has the dog."""
    folder = tmp_path_factory.mktemp("lexicon")
    pairs = [pair for pair in tiny.write_parallel(folder / "all.tsv") if not {"king", "dog"} & set(pair[0].split())]
    write_rows(folder / "pairs.tsv", pairs)
    write_rows(folder / "dictionary.tsv", [("dog", DOG)])
    write_lines(folder / "text.txt", map(in_cipher, tiny.SENTENCES))
    return folder


@pytest.fixture(scope="module")
def adapted(zoo, files):
    inputs = {"parallel": files / "pairs.tsv", "dictionary": files / "dictionary.tsv"}
    return oolong.adapt(zoo.folder("bert"), out=files / "adapted", steps=0, **inputs).path


def test_a_word_has_its_meaning_and_the_evidence_that_gave_it(adapted, cli):
    rows = json.loads(cli("lexicon", adapted, in_cipher("river"), DOG, "river", KING, "字", "--json"))["rows"]
    assert [row["meanings"][0] for row in rows[:3]] == ["river", "dog", "river"]
    assert [next(iter(row["evidence"])) for row in rows[:3]] == ["pairs", "dictionary", "base model"]
    assert [row["known"] >= 0.5 for row in rows] == [True, True, True, False, False]
    assert "".join(each["token"] for each in rows[3]["tokens"]) == KING and rows[4]["meanings"] == []
    assert "dictionary" in cli("lexicon", adapted, DOG, KING, "字")


def test_the_evidence_of_a_donor_outlasts_a_second_language(zoo, files, tmp_path):
    donor = write_donor(tmp_path / "donor", zoo.load("bert"))
    first = oolong.adapt(zoo.folder("bert"), files / "text.txt", tmp_path / "first", donor=donor, steps=0).path
    pairs = [(text, in_armenian(text)) for text, _ in tiny.write_parallel(tmp_path / "all.tsv")]
    second = oolong.adapt(first, parallel=write_rows(tmp_path / "hy.tsv", pairs), out=tmp_path / "second", steps=0).path
    rows = oolong.lexicon(second, [KING, in_armenian("king")]).rows
    assert [(row["meanings"][0], next(iter(row["evidence"]))) for row in rows] == [("king", "donor"), ("king", "pairs")]
    assert rows[0] == oolong.lexicon(first, KING).rows[0]


def test_a_texts_coverage_counts_the_words_that_no_file_had(adapted, files):
    found = oolong.lexicon(adapted, text=files / "text.txt")
    running = [word for line in tiny.SENTENCES for word in line.split() if word.isalpha()]
    counts = {row["word"]: row["count"] for row in found.rows}
    assert counts[KING] == running.count("king") and DOG not in counts and in_cipher("the") not in counts
    assert list(counts.values()) == sorted(counts.values(), reverse=True)
    assert found.coverage == pytest.approx(1 - sum(counts.values()) / len(running))
    assert all(row["word"] in row["example"] for row in found.rows)
    english = oolong.lexicon(adapted, text=write_lines(files / "english.txt", tiny.SENTENCES))
    assert english.coverage == 1 and not english.rows and "100.0%" in str(english)


@pytest.mark.parametrize("saved_as", ["xlsx", "csv", "tsv", "redirected"])
def test_a_table_comes_back_from_a_spreadsheet(adapted, cli, tmp_path, saved_as):
    lines = [f'=HYPERLINK("{KING}"); {KING}, {KING}', *(in_cipher(word) for word in ("qqq", "xxq", "zzq"))]
    arguments = ("lexicon", adapted, "--text", write_lines(tmp_path / "text.txt", lines))
    table = tmp_path / f"words.{saved_as}"
    if saved_as == "redirected":
        table.write_text(cli(*arguments), "utf-8")
    else:
        cli(*arguments, "--out", table)
        assert "exists already" in cli(*arguments, "--out", table, code=2)
    assert "fill in the column `correction`" in cli("adapt", adapted, "--corrections", table, "--out", "out", code=2)

    if saved_as == "xlsx":
        workbook = openpyxl.load_workbook(table)
        assert workbook.active["A2"].value == KING and workbook.active["E2"].data_type == "s"
        workbook.active["B2"] = "king"
        workbook.active["B3"] = "?"
        workbook.save(table)
    else:
        text = table.read_text("utf-8-sig").splitlines()
        rows = list(csv.reader(text, delimiter="," if saved_as == "csv" else "\t"))
        row = next(row for row in rows if row[0] == KING)
        assert row[4].startswith("'=")
        row[1] = "king"
        as_excel = {"csv": (";", "utf-8-sig"), "tsv": ("\t", "utf-16"), "redirected": ("\t", "utf-8")}[saved_as]
        write_rows(table, [*rows, [""] * 5], *as_excel)
    assert json.loads(cli("adapt", adapted, "--corrections", table, "--out", "out", "--json"))["corrected"] == 1
    assert meanings(tmp_path / "out", KING) == ["king"]


def test_a_damaged_table_is_refused(adapted, tmp_path):
    tables = {
        "heading": [("word", "model's guess"), (KING, "dog")],
        "lost letters": [("word", "correction"), ("k?ng", "king")],
        "unclear which side": [("king", "dog")],
        "can't spell": [("word", "correction"), (KING, "字")],
    }
    for problem, rows in tables.items():
        with pytest.raises(oolong.InputError, match=problem):
            oolong.adapt(adapted, corrections=write_rows(tmp_path / "table.tsv", rows), out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("step", [1, -1])
def test_a_dictionary_corrects_in_either_order(adapted, tmp_path, step):
    dictionary = write_rows(tmp_path / "words.tsv", [("king; river", DOG)[::step]])
    out = oolong.adapt(adapted, corrections=dictionary, out=tmp_path / "out").path
    assert meanings(out, DOG) == ["king", "river"]
    original = tiny.load(adapted)
    cosines = torch.cosine_similarity(original.embeddings[:200], embedded(out, DOG)[1])
    assert set(original.tokenizer.convert_ids_to_tokens(cosines.topk(2).indices)) == {"king", "river"}


@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm-roberta"])
def test_a_corrected_word_reads_as_its_meaning_and_no_other_word_changes(zoo, files, tmp_path, kind):
    base = zoo.subword_folder(kind)
    before = oolong.adapt(base, dictionary=files / "pairs.tsv", out=tmp_path / "before", steps=0).path
    river = in_cipher("river")
    words = [KING, river, "dog", "ng'ombe", "uMongameli", "İki", "图书", "หนังสือ"]
    tokenize = tiny.load(base).tokenizer.tokenize
    meaning = next(word for word in WORDS if len(tokenize(f" {word}")) == 1)
    after = correct(before, tmp_path / "after", *((word, meaning) for word in words)).path
    written = [*words, "Dog", "DOG", "Ng’ombe", "umongameli", "iki"]
    expected = embedded(base, f" {meaning}" * len(written))
    torch.testing.assert_close(embedded(after, "".join(f" {word}" for word in written)), expected)
    assert [row["meanings"] for row in oolong.lexicon(after, written).rows] == [[meaning]] * len(written)
    for run in ("图书图书", "หนังสือหนังสือ"):
        torch.testing.assert_close(embedded(after, run)[1:-1], expected[1:3])
    others = f"{river}{DOG} {DOG}{river} {KING[:-1]} {KING}{KING} dogs the king"
    assert torch.equal(states(after, others), states(before, others))


def test_a_taggers_pipeline_takes_a_corrected_word_as_a_word(zoo, files, tmp_path):
    base = zoo.subword_folder("bert")
    transformers.AutoModelForTokenClassification.from_pretrained(base).save_pretrained(tmp_path / "tagger")
    tiny.load(base).tokenizer.save_pretrained(tmp_path / "tagger")
    table = write_rows(tmp_path / "words.tsv", [("word", "correction"), (KING, "king"), ("dog", "king")])
    out = oolong.adapt(
        tmp_path / "tagger", parallel=files / "pairs.tsv", corrections=table, out=tmp_path / "out", steps=0
    )
    tagger = transformers.pipeline("ner", str(out.path), aggregation_strategy="first")
    tagger.group_entities = lambda words: words
    text = f"the {KING} the dog"
    assert [text[word["start"] : word["end"]] for word in tagger(text)] == text.split()
    assert [word["score"] for word in tagger(text)] == pytest.approx([w["score"] for w in tagger("the king the king")])


def test_corrections_can_be_corrected_and_outlast_adapting(zoo, adapted, files, tmp_path):
    river = in_cipher("river")
    first = correct(adapted, tmp_path / "first", (river, "dog"), (KING, "dog"), ("dog", "river"))
    assert "the base model has these words too" in str(first)
    second = correct(first.path, tmp_path / "second", (KING, "King")).path
    assert "dictionary.tsv" in (second / "README.md").read_text() and "second.tsv" in (second / "README.md").read_text()
    third = oolong.adapt(second, parallel=files / "all.tsv", out=tmp_path / "third", steps=2).path
    stored = third / "oolong-corrections.json"
    anew = oolong.adapt(
        zoo.folder("bert"), parallel=files / "all.tsv", corrections=stored, out=tmp_path / "anew", steps=0
    )
    for folder in (second, third, anew.path):
        torch.testing.assert_close(
            embedded(folder, f"{river} {KING} dog"), embedded(zoo.folder("bert"), "dog king river")
        )
    assert oolong.lexicon(third, river).rows[0]["evidence"] == {"correction": 1}
    with pytest.raises(oolong.InputError, match="corrections need"):
        oolong.adapt(third, files / "text.txt", tmp_path / "replaced")


def test_a_meaning_is_the_base_models_even_if_the_language_has_taken_its_token(zoo, files, tmp_path):
    pairs = [(text, cipher.replace(in_cipher("the"), "king")) for text, cipher in tiny.write_parallel(tmp_path / "a")]
    pairs = write_rows(tmp_path / "pairs.tsv", [pair for pair in pairs if "king" not in pair[0]])
    before = oolong.adapt(zoo.folder("bert"), parallel=pairs, out=tmp_path / "before", steps=0).path
    assert meanings(before, "king")[0] == "the"
    after = correct(before, tmp_path / "after", (KING, "king")).path
    torch.testing.assert_close(embedded(after, KING), embedded(zoo.folder("bert"), "king"), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("name", ["release-0.1.0/adapted", "release-0.2.0/adapted", "release-0.2.0/translated"])
def test_an_older_folder_gives_meanings_if_its_original_is_there(files, cli, tmp_path, name):
    folder = shutil.copytree(FIXTURES / name, tmp_path / "folder")
    assert "needs the original model" in cli("lexicon", folder, DOG, code=2)
    record = json.loads((folder / "oolong.json").read_bytes())
    (folder / "oolong.json").write_text(json.dumps(record | {"model": str((FIXTURES / name).with_name("model"))}))
    (row,) = oolong.lexicon(folder, DOG if "translated" in name else "dog").rows
    assert len(row["meanings"]) == 3 and row["known"] is None
    for command in ("lexicon", "select"):
        assert "no record of how well" in cli(command, folder, "--text", files / "text.txt", code=2)
    assert "corrections need" in cli("adapt", folder, "--corrections", files / "dictionary.tsv", "--out", "out", code=2)


@pytest.mark.parametrize("spell", [in_cipher, str], ids=["language", "english"])
def test_select_prefers_what_is_unknown_and_skips_junk(adapted, cli, tmp_path, spell):
    known = [spell(line) for line in tiny.SENTENCES if not {"king", "dog"} & set(line.split())][:40]
    wanted = [spell(line) for line in dict.fromkeys(tiny.SENTENCES) if "king" in line.split()][:8]
    king = spell("king")
    junk = [king, f"{king} " * 9, f"{wanted[0]} https://a.org", f"<p>{wanted[1]}</p>", "12 34 56", f"{wanted[2]} !"]
    text = write_lines(tmp_path / "text.txt", [*known, *wanted, *wanted, "", *junk])
    chosen = cli("select", adapted, "--text", text, "--count", 1000).splitlines()
    assert chosen[0] in wanted and sorted(chosen) == sorted({*known, *wanted})
    assert ("base model's language" in cli.stderr) == (spell is str)
    assert oolong.select(adapted, text, 3).sentences == chosen[:3]


def test_the_lazy_search_chooses_what_the_plain_greedy_one_does():
    rng = np.random.default_rng(0)
    sentences = [rng.integers(len(WORDS), size=rng.integers(3, 12)).tolist() for _ in range(200)]
    values = rng.random(len(WORDS))
    chosen = selection.greedy_cover(sentences, values.tolist(), 30)
    for turn, index in enumerate(chosen):
        gains = np.array([values[list(set(words))].sum() / len(words) for words in sentences])
        gains[chosen[:turn]] = 0
        assert index == gains.argmax()
        values[sentences[index]] *= selection.DECAY
