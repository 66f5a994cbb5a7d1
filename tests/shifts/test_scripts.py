"""Shifts, metrics and result versions on scripts other than Latin."""

import contextlib
import unicodedata
from collections import Counter

import pytest
import regex

import oolong
from oolong.data.text.overlap import find_shared_passages
from oolong.data.text.words import plain_words
from oolong.models.wordlevel.vocabulary import word_tokenize
from oolong.shifts.base import ShiftContext
from oolong.shifts.condition import Condition, Rewriter, refuse_unsuited_shifts
from oolong.shifts.order import Reverse
from oolong.tasks.kinds.generation import first_sentence
from oolong.tasks.metrics.base import EvalPrediction
from oolong.tasks.metrics.generation import CORPUS_METRICS, ROUGES
from oolong.tasks.metrics.question_answering import ANSWER_F1, EXACT_MATCH

SAMPLES = {
    "thai": ["แม่ทำน้ำส้มให้ลูกดื่มตอนเช้า", "พรุ่งนี้เราจะไปตลาดด้วยกัน"],
    "khmer": ["ខ្ញុំស្រឡាញ់ប្រទេសកម្ពុជា។", "គាត់\u200bទៅ\u200bផ្សារ\u200bរាល់\u200bថ្ងៃ។"],
    "tibetan": ["ངས་དཔེ་ཆ་གསར་པ་ཞིག་ཉོས་པ་ཡིན།", "ཁྱི་དེ་ཁང་པའི་ནང་ལ་འདུག"],
    "persian": ["بچه\u200cها هر روز به مدرسه می\u200cروند.", "آیا او نامه\u200cای برای تو نوشت؟"],
    "sinhala": ["ශ්\u200dරී ලංකාව ඉතා ලස්සන රටක්.", "මම හෙට විද්\u200dයාලයට යන්න ඕනෑ."],
    "armenian": ["Երեխան կարդում է նոր գիրքը։", "Մենք վաղը գնում ենք շուկա։"],
    "korean": ["BBC는 오늘 새 소식을 전했다.", "우리는 내일 시장에 함께 간다."],
    "kana": ["きのうともだちとあそびました。", "あしたはあめがふるでしょう。"],
}
NTREX = "amh arb eus fin fra gle hin ind jpn kor nld spa swa tam tur vie yor zho-CN eng".split()  # noqa: SIM905
REORDERINGS = ["reverse", "random", "window-shuffle", "ngram-shuffle", "fixed-permutation"]


@pytest.fixture(params=[*SAMPLES, *NTREX])
def texts(request):
    if request.param in SAMPLES:
        return SAMPLES[request.param]
    (path,) = (request.getfixturevalue("shared") / "data_languages/ntrex").glob(f"*.{request.param}.txt")
    lines = [line.strip() for line in path.read_text("utf-8").split("\n") if len(line) > 40]
    return lines[::100] + [line for line in lines if regex.search(r"\p{Cf}", line)][:5]


def clusters(text):
    return Counter(cluster for chunk in text.replace("\u200b", " ").split() for cluster in regex.findall(r"\X", chunk))


def counts_of(condition, texts, folder):
    (folder / "in.txt").write_text("\n".join(texts), "utf-8")
    return oolong.transform_file(condition, folder / "in.txt", folder / "out.txt")


def score(metric, references, predicted, passages=()):
    return metric.score(EvalPrediction([[text] for text in references], predicted, [("", text) for text in passages]))


def test_reorderings_reorder_and_lose_nothing(texts):
    for name in REORDERINGS:
        shifted = oolong.transform(name, texts, seed=3)
        assert [*map(clusters, shifted)] == [*map(clusters, texts)]
        moved = [old.split() != new.split() for old, new in zip(texts, shifted, strict=True)]
        assert all(moved) if name == "reverse" else any(moved)


@pytest.mark.parametrize(
    "shift", ["split-punctuation", "split-characters", {"shift": "reverse", "unit": "sentence"}], ids=str
)
def test_splitting_loses_nothing(texts, shift):
    assert [*map(clusters, oolong.transform(shift, texts))] == [*map(clusters, texts)]


def test_distinct_words_stay_distinct(texts):
    text = " ".join(texts)  # one text, since a set of unsegmented ones is refused
    before = oolong.transform("split-punctuation", text).split()
    for lowercase in (False, True):
        after = oolong.transform({"shift": "word-swap", "lowercase": lowercase}, text).split()
        pairs = {(old.lower() if lowercase else old, new) for old, new in zip(before, after, strict=True)}
        if lowercase:
            pairs = {(unicodedata.normalize("NFC", old), new) for old, new in pairs}
        assert len(pairs) == len({new for _, new in pairs})


def test_a_change_of_script_keeps_other_scripts_as_written(texts):
    kept = regex.compile(r"[\p{L}--[\p{Latin}\p{Georgian}]]", regex.V1).findall
    assert [kept(oolong.transform("script:georgian", text)) for text in texts] == [*map(kept, texts)]


def test_metrics_tell_a_copy_from_part_of_it_and_from_another_text(texts):
    halves = [text[: len(text) * 4 // 5] for text in texts]
    for metric in (*ROUGES.values(), *CORPUS_METRICS.values(), ANSWER_F1):
        same, part, other = (score(metric, texts, each, texts) for each in (texts, halves, texts[1:] + texts[:1]))
        assert same == pytest.approx(1) and other < part < 1


def test_words_for_models_and_for_overlap_keep_their_spelling(texts):
    for text in texts:
        words = word_tokenize(text)
        assert "".join(words) == "".join(text.split())
        assert len(words) > 3 and sum(map(clusters, words), Counter()) == clusters(text)
        spelling = regex.sub(r"[^\p{L}\p{M}\p{N}]", "", unicodedata.normalize("NFC", text.lower()))
        assert regex.sub(r"\p{Join_Control}", "", "".join(plain_words(text))) == spelling


def test_joiners_stay_inside_their_words():
    text = "می\u200cروند ශ්\u200dරී"
    assert word_tokenize(text) == plain_words(text) == text.split()
    assert score(ROUGES["rouge1"], ["می\u200cروند"], ["می\u200cخورم"]) == 0
    assert oolong.transform("split-punctuation", "a 👨\u200d🍳, b\u00adc") == "a 👨\u200d🍳 , bc"


def test_a_copied_thai_passage_is_found():
    first, second = SAMPLES["thai"]
    assert find_shared_passages([first, second], [f"เขาบอกว่า{first}"]).tolist() == [True, False]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ทำดี", "ดีทำ"),
        ("ខ្ញុំស្រី", "ស្រីខ្ញុំ"),
        ("ཁྱི་དེ་འདུག", "འདུག དེ་ཁྱི་"),
        ("พรุ่งนี้ เรา เที่ยว ตลาด", "ตลาด เที่ยว เรา พรุ่งนี้"),
    ],
)
def test_the_units_of_a_reversal(text, expected):
    assert oolong.transform("reverse", text) == expected


@pytest.mark.parametrize("end", ["।", "۔", "؟", "።", "፡፡", "։", "།", "។", ".»", ".“", "?\u200f"])
def test_sentence_ends(end):
    assert oolong.transform({"shift": "reverse", "unit": "sentence"}, f"a bb{end} c d") == f"bb{end} a d c"
    assert first_sentence(f"a bb{end} c d") == f"a bb{end}"


def test_the_first_sentence_of_a_text_without_spaces():
    for first, second in (SAMPLES["khmer"], SAMPLES["tibetan"], ("気温は３\uff0e５度です\uff0e", "寒いです。")):
        assert first_sentence(first + second) == first


def test_answers_are_compared_without_the_punctuation_of_their_script():
    assert score(EXACT_MATCH, ["Երևան"], ["«Երևան»։"], ["Մայրաքաղաքն է «Երևան»։"]) == 1
    assert score(EXACT_MATCH, ["Rome"], ["«Rome»"], ["It is «Rome»."]) == 0  # as in SQuAD's own script
    assert score(ANSWER_F1, ["དཔེ་ཆ་"], ["དཔེ་ཆ་གསར་པ་"], SAMPLES["tibetan"][:1]) == pytest.approx(2 / 3)


def test_only_latin_accents_are_stripped():
    text = "мой мои πότε ποτέ दिन दीन 한국"
    shift = {"shift": "split-punctuation", "lowercase": True}
    assert oolong.transform(shift | {"strip_accents": True}, f"Café {text.upper()}") == f"cafe {text}"
    assert oolong.transform(shift, f"Cafe\u0301 {text.upper()}") == f"café {text}"


def test_word_swap_keeps_words_apart_that_differ_in_accents():
    words = ["ma", "má", "mà", "mả", "mã", "mạ"]
    *swapped, decomposed = oolong.transform("word-swap", [*words, "Ma\u0301"])
    assert sorted(swapped) == sorted(words) and decomposed == swapped[1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ልጁ፡ዛሬ፡መጣ።", "መጣ።፡ዛሬ፡ልጁ"),
        ("ልጁ፡ዛሬ መጣ", "መጣ፡ዛሬ ልጁ"),
        ("ልጁ፡ 10፡30 መጣ፡፡", "መጣ፡፡ 10፡30 ልጁ፡"),
        ("ልጁ፡መጣ።ሄደ", "ሄደ፡መጣ። ልጁ"),
        ("ᚠᚢ᛫ᚦᚨ᛫ᚱᚲ", "ᚱᚲ᛫ᚦᚨ᛫ᚠᚢ"),
        ("គាត់\u200bទៅ\u200bផ្សារ", "ផ្សារ\u200bទៅ\u200bគាត់"),
    ],
)
def test_words_move_and_their_separators_stay(text, expected):
    assert oolong.transform("reverse", text) == expected
    assert oolong.transform(["reverse", "split-punctuation"], text) == oolong.transform("split-punctuation", expected)
    assert oolong.transform(["reverse", "reverse"], text).replace("። ", "።") == text


def test_an_answer_follows_its_words_across_separators():
    _, aligned, _ = Rewriter([Reverse()], ShiftContext(0)).rewrite_with_offsets(["ልጁ፡ዛሬ፡ጠዋት፡መጣ"])
    ((start, end),) = aligned.fragments((0, 5))
    assert aligned.text[start:end] == "ዛሬ፡ልጁ" and aligned.original_text(start, end) == "ልጁ ዛሬ"


@pytest.mark.parametrize(
    ("condition", "text", "cause"),
    [
        ("reverse", "ልጁ_ዛሬ_መጣ", "no words to move"),
        (["word-swap", "random"], "one", "no words to move"),
        ("head-final", "one", "no words to move"),
        ("script:greek", "два слова", "no Latin letters"),
        ("reverse", "ልጁ፡መጣ", None),
        ("word-swap", SAMPLES["thai"][0], "whole phrases"),
        ("word-swap", "គាត់\u200bទៅ\u200bផ្សារ", None),
        ("word-swap", SAMPLES["tibetan"][0], None),
        (["word-swap", "reverse"], "他来了", None),
        (["split-pieces", "reverse"], "unbelievable", None),
    ],
)
def test_a_shift_that_cannot_change_most_texts_is_refused(condition, text, cause):
    shifts = Condition.parse(condition).text_shifts
    refuse_unsuited_shifts(shifts, {"dev": [[text], ["two words"]], "pairs": [[text, "two words"]]})
    with pytest.raises(oolong.InputError, match=f"dev: in 67% .*{cause}") if cause else contextlib.nullcontext():
        refuse_unsuited_shifts(shifts, {"dev": [[text], [text], ["two words"]]})


def test_a_study_is_refused_if_its_reordering_finds_no_words(tmp_path):
    (path := tmp_path / "a.csv").write_text("text,label\n" + "".join(f"ልጁ_{i},{i % 2}\n" for i in range(8)), "utf-8")
    study = {"models": ["scratch"], "tasks": [{"name": "t", "train": path, "eval": path}], "conditions": ["reverse"]}
    with pytest.raises(oolong.InputError, match="t, train: in 100% of the texts, reverse finds no words"):
        oolong.plan(study, tmp_path / "out")
    with pytest.raises(oolong.InputError, match=r"a\.csv: in 100% of the texts, reverse finds no words"):
        oolong.transform_file("reverse", path, tmp_path / "b.csv")
    assert not (tmp_path / "b.csv").exists()
    with pytest.raises(oolong.InputError, match="reverse finds no words"):
        oolong.transform("reverse", ["ልጁ_1", "ልጁ_2"])
    (tmp_path / "a.txt").write_text("".join(f"ልጁ_{i}\n" for i in range(30)), "utf-8")
    with pytest.raises(oolong.InputError, match="reverse finds no words"):
        oolong.pretrain("vectors", tmp_path / "a.txt", tmp_path / "model", condition="reverse")
    assert oolong.transform("reverse", ["", "", "", "a b"]) == ["", "", "", "b a"]


@pytest.mark.parametrize(
    ("condition", "text", "description", "count"),
    [
        ("reverse", "ልጁ_መጣ።", "no word boundary", 1),
        ("reverse", SAMPLES["tibetan"][0], "by syllable", 1),
        ("script:greek", "café Straße дом", "left unchanged", 2),
        ({"shift": "word-swap", "strip_accents": True}, "má mà Ba ba", "only in their accents", 2),
        ("word-swap", SAMPLES["thai"][0], "without spaces", 1),
    ],
)
def test_a_shift_says_what_it_could_not_do(tmp_path, condition, text, description, count):
    ((found, number),) = counts_of(condition, [text, "two words"], tmp_path).items()
    assert description in found and number == count
    assert not counts_of(condition, ["Word", "two words"], tmp_path)


def test_scrambling_says_what_it_left_unchanged(tmp_path):
    (tmp_path / "list.txt").write_text("a b")
    shift = {"shift": "word-swap", "vocabulary": tmp_path / "list.txt", "unseen": "scramble"}
    counts = counts_of(shift, ["дом кот zebra"], tmp_path)
    assert {"left unchanged" in description: count for description, count in counts.items()} == {True: 2, False: 1}


def test_the_encoding_of_a_word_list(tmp_path):
    words = ["дом", "кот", "лес", "сад", "мир"]
    (tmp_path / "list.txt").write_text("\n".join(words), "koi8-r")
    shift = {"shift": "word-swap", "vocabulary": tmp_path / "list.txt", "encoding": "koi8-r"}
    assert oolong.transform(shift, words) == oolong.transform("word-swap", words) != words
    with pytest.raises(oolong.InputError, match=r"list.txt, line 1.*`encoding`"):
        oolong.transform(shift | {"encoding": None}, words)
    with pytest.raises(oolong.InputError, match="vocabulary"):
        oolong.transform({"shift": "word-swap", "encoding": "koi8-r"}, words)
