"""The morphology shifts: what they write, how they compose, and that labels follow their words."""

import itertools
import random
from collections import Counter
from pathlib import Path

import pytest

import oolong
from oolong.data.examples import Answers, Example, TaggedWords
from oolong.data.formats.treebank import read_treebank
from oolong.data.parsing.cache import TreeCache
from oolong.data.parsing.parsers import spacy_words
from oolong.data.text.morphemes import morphemes_of
from oolong.data.text.offsets import AlignedText
from oolong.data.text.words import ROOT, tree_word
from oolong.shifts.base import SearchPaths, ShiftContext
from oolong.shifts.condition import Condition, Rewriter
from oolong.shifts.morphology.drop import Drop
from oolong.shifts.morphology.lemmatize import NO_LEMMA, written_lemma
from oolong.tasks.kinds.registry import KINDS
from oolong.tasks.label_projection import GATHERED, LOST, LabelProjector
from oolong.tasks.tags import MISSING, entities, reopened_entities, scored_tags


def tree(spec):
    """Build a tree from words written as `form/UPOS/head/relation[/lemma[/features]]`, with heads counted from 1."""
    rows = (entry.split("/") for entry in spec.split())
    return [
        tree_word(form, i, 0, int(head) - 1, upos, deprel, *(rest or [form.lower()]))
        for i, (form, upos, head, deprel, *rest) in enumerate(rows)
    ]


GAVE = tree(
    "The/DET/2/det/the/PronType=Art dogs/NOUN/4/nsubj/dog/Number=Plur have/AUX/4/aux "
    "given/VERB/0/root/give/Tense=Past|VerbForm=Part her/PRON/4/iobj/she/Case=Acc this/DET/7/det/this/PronType=Dem "
    "bone/NOUN/4/obj because/ADP/11/case of/ADP/8/fixed the/DET/11/det/the/PronType=Art cat/NOUN/4/obl ./PUNCT/4/punct"
)
SLEEPS = tree("He/PRON/2/nsubj sleeps/VERB/0/root/sleep/Tense=Pres")
MORPHOLOGY = ["agglutinate", "case-marking:ergative", "lemmatize:particles", "drop:PRON+articles"]
OTHERS = ["random", "head-final", "galactic:zh@N", "word-swap", "script", "split-punctuation"]


@pytest.fixture(autouse=True)
def no_installed_plugins(monkeypatch):
    """Looking for them takes far longer than a shift."""
    monkeypatch.setattr("oolong.shifts.plugins.entry_points", dict)


def rewriter(spec, seed=0, counts=None, words=GAVE):
    shifts = Condition.parse(spec).located(SearchPaths(Path.cwd())).text_shifts
    counts = Counter() if counts is None else counts
    return Rewriter(shifts, ShiftContext(seed, lambda: Counter(map(str, words)), counts=counts))


def shifted(spec, words=GAVE, **options):
    return rewriter(spec, **options).fields([" ".join(words)], [words])[0]


def write_conllu(path, *trees):
    def line(w):
        feats = "|".join(map("=".join, w.feats.items())) or "_"
        return f"{w.position + 1}\t{w}\t{w.lemma or '_'}\t{w.upos}\t_\t{feats}\t{w.head + 1}\t{w.deprel}\t_\t_\n"

    path.write_text("\n".join("".join(map(line, words)) for words in trees))
    return path


@pytest.mark.parametrize(
    ("spec", "text"),
    [
        ("agglutinate", "dogsthe givenhave her bonethis catthebecauseof ."),
        ({"shift": "agglutinate", "side": "prefix"}, "thedogs havegiven her thisbone becauseofthecat ."),
        (
            {"shift": "agglutinate", "relations": "case", "separator": "-"},
            "The dogs have given her this bone the cat-because-of .",
        ),
        ("case-marking", "The dogsja have given herju this bonejo because of the cat ."),
        (
            {"shift": "case-marking", "subject": "", "object": "o", "separator": " "},
            "The dogs have given her ju this bone o because of the cat .",
        ),
        ("lemmatize", "The dog have give she this bone because of the cat ."),
        ("lemmatize:particles", "The dog plur have give past part she acc this bone because of the cat ."),
        (
            {"shift": "lemmatize:particles", "features": "Tense"},
            "The dog have give past she this bone because of the cat .",
        ),
        ("drop:DET", "dogs have given her bone because of cat ."),
        ("drop:articles+AUX", "dogs given her this bone because of cat ."),
        ("drop:NOUN.nsubj+DET.PronType=Dem", "The have given her bone because of the cat ."),
        (["lemmatize:particles", "agglutinate"], "dogplurthe givepastparthave sheacc bonethis catthebecauseof ."),
        (["case-marking", "agglutinate", "lemmatize"], "dogjathe givehave sheju bonejothis catthebecauseof ."),
        (["agglutinate", "drop:articles"], "dogs givenhave her bonethis catbecauseof ."),
        (["case-marking", "agglutinate", "drop:NOUN"], "the givenhave herju this the because of ."),
        (["agglutinate", "head-initial"], "givenhave dogsthe her bonethis catthebecauseof ."),
        (["drop:NOUN", "head-initial"], "given The have her this because of the ."),
        (["head-initial", {"shift": "agglutinate", "side": "same", "relations": "aux"}], None),
    ],
    ids=str,
)
def test_what_they_write(spec, text):
    assert shifted(spec) == (text or "givenhave dogs The her bone this cat because of the .")


def test_an_ergative_subject_without_an_object_is_marked_as_an_object():
    assert shifted("case-marking", SLEEPS) == "Heja sleeps"
    assert shifted("case-marking:ergative", SLEEPS) == "Hejo sleeps"
    assert shifted("case-marking:ergative") == shifted("case-marking")
    passive = tree("He/PRON/3/nsubjpass was/VERB/3/auxpass given/VERB/0/root it/PRON/3/dobj")  # in UD v1
    assert shifted(["case-marking:ergative", "agglutinate"], passive) == "Hejo givenwas itjo"


@pytest.mark.parametrize(
    ("form", "lemma", "written"),
    [
        ("THE", "the", "THE"),
        ("Went", "go", "Go"),
        ("İnsanlar", "insan", "İnsan"),
        ("Işıklar", "ışık", "Işık"),
        ("“", '"', "“"),
        ("في", "فِي", "في"),
        ("voetbalclubs", "voetbal_club", "voetbalclub"),
        ("학교에", "학교+에", "학교"),
        ("C++", "C++", "C++"),
        ("रही", "रहना", "रहना"),
    ],
)
def test_a_lemma_is_written_as_the_text_would(form, lemma, written):
    assert written_lemma(form, lemma) == written


@pytest.mark.parametrize("name", MORPHOLOGY)
def test_strength_is_the_share_of_words_changed(name):
    totals = {}
    for strength in (0, 0.3, 1):
        counts = Counter()
        texts = {shifted({"shift": name, "strength": strength}, seed=seed, counts=counts) for seed in range(150)}
        totals[strength] = counts[Condition.parse(name).shifts[0].changed]
        assert texts == {" ".join(GAVE)} if strength == 0 else (len(texts) > 1) == (strength < 1)
    assert totals[0] == 0 and 0.24 < totals[0.3] / totals[1] < 0.36


@pytest.mark.parametrize("respelling", ["word-swap", "script"])
def test_a_joined_word_is_respelled_morpheme_by_morpheme(respelling):
    assert shifted(["agglutinate", respelling]) == shifted([respelling, "agglutinate"]) != shifted("agglutinate")
    with pytest.raises(oolong.InputError, match=f"would undo {respelling}; put it first"):
        Condition.parse([respelling, "lemmatize"])


def test_marking_and_shuffling_commute():
    marking = {"shift": "case-marking", "strength": 0.5}
    assert all(shifted([marking, "random"], seed=i) == shifted(["random", marking], seed=i) for i in range(10))


def check_composition(spec, words, seed):
    """The result is a tree, the input is untouched, and each remaining word's tag points at that word."""
    before = [(str(word), vars(word).copy()) for word in words]
    apply = rewriter(spec, seed, words=words)
    (result,) = apply.words([" ".join(words)], [words])
    heads = {word.position: word.head for word in result}
    assert len(heads) == len(result) and set(heads.values()) <= {ROOT, *heads}
    assert before == [(str(word), vars(word)) for word in words]

    example = Example(0, (" ".join(words),), TaggedWords([*map(str, words)], ["X"] * len(words)))
    row = KINDS["tagging"].shift_example(example, [words], LabelProjector(apply, Counter()))
    assert row["text"] == [" ".join(result)]
    remaining = {each.position: each for word in result for each in morphemes_of(word)}
    for word, anchor in zip(words, row["anchors"], strict=True):
        assert row["text"][0].startswith(remaining[word.position], anchor) if word.position in remaining else anchor < 0
    if not any("drop" in str(shift) for shift in spec):
        assert len(set(row["anchors"]) - {-1}) == len(words)


def test_any_order_of_shifts_gives_a_tree_whose_tags_follow():
    pairs = [*itertools.product(MORPHOLOGY, MORPHOLOGY + OTHERS), *itertools.product(OTHERS, MORPHOLOGY)]
    for seed, spec in enumerate([*pairs, *itertools.permutations([*MORPHOLOGY, "random"])]):
        if spec[:2] not in itertools.product(["word-swap", "script"], ["lemmatize:particles"]):
            check_composition(list(spec), GAVE, seed)
            check_composition(
                [{"shift": name, "strength": 0.6} if name in MORPHOLOGY else name for name in spec], GAVE, 1
            )


@pytest.mark.parametrize("language", ["English", "Turkish", "Japanese", "Chinese", "Hindi", "Arabic", "French"])
def test_real_treebanks(shared, language):
    (path,) = shared.glob(f"data/ud/UD_{language}-*/*-test.conllu")
    rng = random.Random(0)
    counts = Counter()
    for seed, sentence in enumerate(itertools.islice(read_treebank(path), 40)):
        words = sentence.words
        check_composition([*rng.sample([*MORPHOLOGY, "random", "head-final"], 4), "script"], words, seed)
        # Checked against the file's own columns.
        assert shifted("drop:ADP+PUNCT", words) == " ".join(r[1] for r in sentence.rows if r[3] not in ("ADP", "PUNCT"))
        suffixes = {"nsubj": "ja", "obj": "jo", "iobj": "ju"}
        assert shifted("case-marking", words) == " ".join(
            r[1] + suffixes.get(r[7].split(":")[0], "") for r in sentence.rows
        )
        joined = shifted("agglutinate", words, counts=counts)
        assert sorted(joined.replace(" ", "").casefold()) == sorted("".join(words).replace(" ", "").casefold())
    assert counts.total() > 10


def test_a_parsers_lemmas_and_features_survive_the_cache(tmp_path):
    from spacy.tokens import Doc
    from spacy.vocab import Vocab

    tokens = {"pos": ["NOUN", "VERB", "ADP", "PRON"], "heads": [1, 1, 1, 2], "deps": ["nsubj", "ROOT", "prep", "pobj"]}
    inflection = {"lemmas": ["dog", "bark", "at", "we"], "morphs": ["Number=Plur", "Tense=Past", "", "Case=Acc"]}
    words = spacy_words(Doc(Vocab(), ["Dogs", "barked", "at", "us"], **tokens, **inflection), clearnlp=True)
    TreeCache(tmp_path, lambda texts: [words]).fill(["text"])
    (cached,) = TreeCache(tmp_path, None)(["text"])
    assert shifted(["lemmatize:particles", "case-marking", "agglutinate"], cached) == "Dogjaplur barkpast weaccat"


def test_an_entity_stays_whole_with_its_affixes_and_particles():
    words = tree(
        "in/ADP/4/case the/DET/4/det French/ADJ/4/amod Banks/PROPN/0/root/Bank/Number=Plur "
        "of/ADP/6/case Peru/PROPN/4/nmod"
    )
    example = Example(0, (" ".join(words),), TaggedWords(words, ["O", "O", "B-N", "B-X", "I-X", "I-X"]))
    for spec, text in (
        ("agglutinate", "French Banksthein Peruof"),
        ("lemmatize:particles", "in the French Bank plur of Peru"),
    ):
        projector = LabelProjector(rewriter(spec), Counter(), has_spans=True, whole_spans=True)
        assert KINDS["tagging"].shift_example(example, [words], projector)["text"] == [text]
        assert not projector.counts[GATHERED]


def test_entities_keep_their_boundaries_without_their_dropped_words():
    rng = random.Random(0)
    for _ in range(500):
        tags = rng.choices(["O", "B-X", "I-X", "I-Y", "E-X", "S-Y"], k=8)
        scored = [rng.random() < 0.6 for _ in tags]
        remains = [(kind, sum(scored[:start]), sum(scored[:end])) for kind, start, end in entities(tags)]
        gold = scored_tags(tags, scored, has_entities=True)
        assert entities(gold) == [entity for entity in remains if entity[1] < entity[2]]
        # A model that learns its training tags perfectly, on the text without those words, finds the same entities.
        learnt = reopened_entities(tags, [not each for each in scored], ["B-X", "B-Y"])
        predicted = [tag if is_scored else MISSING for tag, is_scored in zip(learnt, scored, strict=True)]
        assert entities(scored_tags(predicted, scored, has_entities=True)) == entities(gold)


def answered(spec, answer, unscored=None):
    """Return the span that the model learns, what it maps back to, the reference, and the count of lost answers."""
    passage = " ".join(GAVE)
    start = passage.index(answer)
    example = Example(0, ("He sleeps", passage), Answers([answer], (start, start + len(answer))))
    projector = LabelProjector(rewriter(spec), Counter(), has_spans=True, unscored=unscored and Drop(upos=unscored))
    row = KINDS["qa"].shift_example(example, [SLEEPS, GAVE], projector)
    span = row["span"] or (0, 0)
    found = AlignedText(row["text"][1], passage, row["starts"], row["ends"]).original_text(*span)
    return row["text"][1][slice(*span)], " ".join(found.split()), *row["label"], projector.counts[LOST]


def test_answers_follow_their_words():
    answer = "her this bone"
    assert answered("case-marking", answer) == ("herju this bone", answer, answer, 0)
    assert answered("lemmatize:particles", answer) == ("she acc this bone", answer, answer, 0)
    assert answered("agglutinate", answer) == ("her bonethis", answer, answer, 0)
    assert answered("drop:DET", answer, "DET") == ("her bone", "her bone", "her bone", 0)
    assert answered("original", answer, "DET") == (answer, "her bone", "her bone", 0)
    assert answered("drop:PRON", "her", "PRON") == ("", "", "her", 1)
    assert answered("original", "her", "PRON") == ("her", "her", "her", 0)


def test_a_file_is_shifted_and_its_words_are_counted(tmp_path, cli):
    source = write_conllu(tmp_path / "a.conllu", GAVE, SLEEPS, tree("Cats/NOUN/2/nsubj/_ purr/VERB/0/root"))
    assert cli("transform", "[drop:PRON.nsubj, lemmatize]", source).splitlines()[1:] == ["sleep", "Cats purr"]
    assert {"1 words dropped", "4 words replaced by their lemmas", f"1 {NO_LEMMA}"} <= {*cli.stderr.splitlines()}
    oolong.transform_file("case-marking", source, tmp_path / "b.conllu")
    assert [*read_treebank(tmp_path / "b.conllu")][1].words == ["Heja", "sleeps"]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("lemmatize", "finds no word that differs from its lemma"),
        ("lemmatize:particles", "finds no inflected word"),
        ("drop:articles", "finds no word in the class articles"),
        ("agglutinate", "finds no word with the relation aux or"),
        ({"shift": "case-marking", "subject": ""}, "finds no subject or object"),
        ("drop", "needs a value after a colon"),
        ("drop:DT", "unknown class of words 'DT'"),
        ("drop:DET+", "unknown class of words"),
        ({"shift": "agglutinate", "relations": ["prep"]}, "unknown relation 'prep'"),
        ({"shift": "agglutinate", "relations": []}, "relations"),
        ({"shift": "case-marking", "subject": "a b"}, "subject"),
        (["split-characters", "case-marking"], "put case-marking first"),
    ],
    ids=str,
)
def test_what_is_refused(tmp_path, spec, message):
    source = write_conllu(tmp_path / "a.conllu", tree("小猫/NOUN/2/nsubj/_ 睡觉/VERB/0/root/_"))
    with pytest.raises(oolong.InputError, match=message):
        oolong.transform_file(spec, source, tmp_path / "b.txt")
