"""Trained tokenizers suit every script, are repeatable, and load in plain transformers as they were trained."""

import itertools
import json
import subprocess
import sys
import unicodedata
from collections import Counter

import pytest
import sentencepiece
import tiny
import transformers
from sentencepiece.sentencepiece_model_pb2 import NormalizerSpec
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from oolong.models.tokenization.tokenizer import with_causal_template
from oolong.models.tokenization.tokens import tokenize
from oolong.models.tokenization.training import train_tokenizer, unigram_scores

TEXTS = [
    "कुल कल फूल फल किताब",
    "தமிழ் மொழி பழம் படம்",
    "می‌خواهم میخواهم ශ්‍රී ශ්රී",
    "ọkọ̀ ọkọ́ oko má mà ma",
    "かき かぎ 한국 학교，①1 x² x2",
    "ข้าวขาวข่าวน้ำ" * 10,
]


def llama3():
    backend = Tokenizer(models.BPE({f"spare{i}": i for i in range(5000)}, []))
    split = pre_tokenizers.Split(Regex(r"[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+|\s+"), "isolated")
    backend.pre_tokenizer = pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(False, use_regex=False)])
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens(["<start>", "<stop>"])
    template = processors.TemplateProcessing("<start> $A", None, [("<start>", 5000)])
    backend.post_processor = processors.Sequence([processors.ByteLevel(trim_offsets=False), template])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<start>", eos_token="<stop>")


def xlm_roberta():
    tokenizer = transformers.XLMRobertaTokenizer()
    rules = sentencepiece.SentencePieceNormalizer(rule_name="nmt_nfkc").serialized_normalizer_spec()
    spec = NormalizerSpec.FromString(rules)
    tokenizer.backend_tokenizer.normalizer = normalizers.Precompiled(spec.precompiled_charsmap)
    return tokenizer


TEMPLATES = {
    "gpt2": lambda: transformers.GPT2Tokenizer(),
    "roberta": lambda: transformers.RobertaTokenizer(add_prefix_space=True),
    "llama3": llama3,
    "llama": lambda: transformers.LlamaTokenizer(),
    "gemma": lambda: transformers.GemmaTokenizer(),
    "bert": lambda: transformers.BertTokenizer(do_lower_case=True),
    "albert": lambda: transformers.AlbertTokenizer(),
    "xlm-roberta": xlm_roberta,
}


def letters(text):
    return "".join(unicodedata.normalize("NFC", text.lower()).split())


def assert_lossless(tokenizer, texts):
    ids = tokenizer(texts, add_special_tokens=False)["input_ids"]
    assert [*map(letters, tokenizer.batch_decode(ids))] == [*map(letters, texts)]
    words = sorted({letters(word) for text in texts for word in text.split()})
    assert len({*map(tuple, tokenizer(words)["input_ids"])}) == len(words)


@pytest.mark.parametrize("kind", TEMPLATES)
def test_a_saved_tokenizer_loses_nothing_and_has_its_own_special_ids(kind, tmp_path):
    template = TEMPLATES[kind]()
    trained = train_tokenizer(template, TEXTS * 3, 600)
    trained.save_pretrained(tmp_path)
    transformers.AutoConfig.for_model(kind.removesuffix("3")).save_pretrained(tmp_path)
    loaded = transformers.AutoTokenizer.from_pretrained(tmp_path)
    assert dict(loaded(TEXTS, TEXTS)) == dict(trained(TEXTS, TEXTS))
    assert_lossless(loaded, TEXTS)
    assert loaded.special_tokens_map == template.special_tokens_map
    assert loaded.convert_ids_to_tokens(loaded("")["input_ids"]) == template.convert_ids_to_tokens(
        template("")["input_ids"]
    )


@pytest.mark.parametrize("kind", ["gpt2", "roberta", "llama3", "llama", "gemma", "bert"])
def test_a_frequent_word_is_one_token_whatever_its_marks_and_joiners(kind):
    text = " ".join(TEXTS[:4])
    assert len(train_tokenizer(TEMPLATES[kind](), [text] * 3, 1000).tokenize(text)) == len(text.split())


@pytest.mark.parametrize("kind", ["gpt2", "bert", "albert", "xlm-roberta"])
def test_no_script_of_ntrex_loses_a_character(shared, kind):
    template, files = TEMPLATES[kind](), sorted((shared / "data_languages" / "ntrex").glob("*.txt"))
    assert files
    for path in files:
        texts = path.read_text("utf-8").splitlines()[::100]
        assert_lossless(train_tokenizer(template, texts, 400), texts)


def test_an_uncased_tokenizer_stays_uncased_unless_that_confuses_turkish_letters():
    english, turkish = (train_tokenizer(TEMPLATES["bert"](), [text], 300) for text in ("It is", "KIR kır kir"))
    assert english.tokenize("It") == ["it"]
    assert turkish.tokenize("KIR") != turkish.tokenize("kir")


@pytest.mark.parametrize("kind", ["gpt2", "roberta"])
def test_english_gives_the_tokenizer_that_transformers_trains(kind):
    template = TEMPLATES[kind]()
    pair = train_tokenizer(template, tiny.SENTENCES, 400), template.train_new_from_iterator([tiny.SENTENCES], 400)
    ours, reference = (json.loads(tokenizer.backend_tokenizer.to_str()) for tokenizer in pair)
    assert ours == reference


def test_two_processes_train_the_same_wordpiece_and_unigram_tokenizers():
    texts, templates = tiny.SENTENCES[:60] + TEXTS, [TEMPLATES[kind]() for kind in ("bert", "albert")]
    specs = [json.loads(template.backend_tokenizer.to_str()) for template in templates]
    script = (  # without transformers, which is slow to import
        "import json, sys; from oolong.models.tokenization.training import _train_model;"
        "specs, texts = json.load(sys.stdin); print(json.dumps([_train_model(spec, texts, 250, []) for spec in specs]))"
    )
    command, given = [sys.executable, "-c", script], json.dumps([specs, texts]).encode()
    assert len({subprocess.check_output(command, input=given) for _ in range(2)}) == 1
    for template in templates:
        assert len({train_tokenizer(template, texts, 250).backend_tokenizer.to_str() for _ in range(3)}) == 1


@pytest.mark.parametrize("examples", [[["the 猫"], ["the"]], [["the", "猫"], ["the", "the"]]])
def test_a_start_token_is_not_counted_as_unknown(zoo, examples):
    gpt2 = transformers.AutoTokenizer.from_pretrained(zoo.subword_folder("gpt2"))
    whole_words = tiny.make_tokenizer("bare")
    whole_words.eos_token = whole_words.unk_token
    for tokenizer, unknown in ((gpt2, 0), (whole_words, 1)):
        framed = with_causal_template(tokenizer, "")
        assert tokenize(framed, examples, 50).statistics(framed)["unknown_tokens"] == unknown


@pytest.mark.parametrize("size", [10, 49, 50, 51])
def test_a_script_may_have_more_characters_than_the_vocabulary_has_room_for(size):
    alphabet = [chr(0x4E00 + i) for i in range(50)]
    words = Counter(dict.fromkeys(map("".join, itertools.pairwise(alphabet)), 2))
    assert set(unigram_scores(words, alphabet, size)) >= set(alphabet)
