"""An extended tokenizer keeps the original's ids, and is as robust as the original."""

import string

import pytest
import tiny
import torch
import transformers

from oolong.adaptation.extension.frequencies import ranks
from oolong.adaptation.extension.pieces import learned_pieces, marks_in
from oolong.models.saving import save_tokenizer
from oolong.models.surgery import extend_rows
from oolong.models.tokenization.extension import Extender, pieces_of

TEXTS = ["ọmọ náà ń ka ìwé", "किताब मेज़ पर है", "كتاب على الطاولة", "책이 있다"] * 5


def extend(original, texts=TEXTS, listed=()):
    extender = Extender(original, marks_in(texts))
    return extender.extended(learned_pieces(extender, texts, listed, None))


def bert(lowercase=True):
    letters = [*string.ascii_letters, "ᄒ", "ᅡ", "ᆫ"]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "cafe", *letters, *(f"##{each}" for each in letters)]
    return transformers.BertTokenizer(vocab={token: id for id, token in enumerate(tokens)}, do_lower_case=lowercase)


@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm-roberta"])
def test_old_tokens_keep_their_ids_and_new_text_has_no_unknown_token(zoo, tmp_path, kind):
    original = transformers.AutoTokenizer.from_pretrained(zoo.subword_folder(kind))
    save_tokenizer(extend(original), tmp_path)
    new = transformers.AutoTokenizer.from_pretrained(tmp_path)
    assert original.get_vocab().items() < new.get_vocab().items()
    whole = [f" {word}" for word in tiny.WORDS if len(original.tokenize(f" {word}")) == 1]
    assert whole and new(whole, whole)["input_ids"] == original(whole, whole)["input_ids"]
    for text in TEXTS[:4]:
        assert new.unk_token not in new.tokenize(text) and len(new.tokenize(f" {text}")) <= len(text.split()) + 2
        for invisible in "\u200b\u200c\u200d\u00ad\u200f\ufeff\u0640":
            assert new(invisible.join(text))["input_ids"] == new(text)["input_ids"]


def test_what_the_original_reads_by_decomposing_is_not_unknown():
    original = bert()
    new = extend(original)
    for text in ("Müller", "Bogotá", "ba\u0300\u0301ka", "ǚ ệ ṩ", "한", "한한", "İki", "a" * 100):
        assert "[UNK]" not in original.tokenize(text) + new.tokenize(text)
    assert "[UNK]" not in new.tokenize("ọmọ" * 80)


def test_only_the_languages_own_marks_are_kept():
    assert extend(bert(), ["mtoto anasoma kitabu"] * 5).tokenize("Café") == ["cafe"]
    assert extend(bert()).tokenize("nàà") != extend(bert()).tokenize("naa")
    assert extend(bert()).tokenize("o\u0323mo\u0323") == ["ọmọ"]


def test_a_cased_model_gets_a_dictionarys_names_and_its_words_with_a_capital():
    new = extend(bert(lowercase=False), listed=["Ujerumani", "kitabu"])
    assert new.tokenize("Ujerumani kitabu Kitabu") == ["Ujerumani", "kitabu", "Kitabu"]


def test_the_ner_pipeline_finds_whole_words_without_their_punctuation(zoo):
    new = extend(bert())
    config = transformers.BertConfig(vocab_size=len(new), id2label={0: "B-X", 1: "O"}, **tiny.SIZE)
    tagger = transformers.BertForTokenClassification(config)
    tagger.classifier.bias.data[0] = 50
    text = "Ọmọ ìwéka náà."
    found = transformers.pipeline("ner", tagger, tokenizer=new, aggregation_strategy="first", device="cpu")(text)
    assert [text[entity["start"] : entity["end"]] for entity in found] == ["Ọmọ", "ìwéka", "náà", "."]


def test_a_masked_lm_goes_on_predicting_its_own_tokens(zoo):
    model = zoo.load("bert")
    tokenizer = extend(model.tokenizer)
    copies = model.embeddings[torch.arange(len(tokenizer)) % model.token_count]
    inputs = model.tokenizer("the king [MASK] the dog", return_tensors="pt")
    before = model.language_model(0).eval()(**inputs).logits.softmax(2)
    after = extend_rows(model, tokenizer, copies).language_model(0).eval()(**inputs).logits.softmax(2)
    torch.testing.assert_close(after[..., : model.token_count], before)


def test_a_second_extension_keeps_the_marks_of_both_languages():
    first = extend(bert(), ["ìwé náà"] * 5)
    second = extend(first, ["कुल कल"] * 5)
    assert second.tokenize("कुल") != second.tokenize("कल") and second.tokenize("náà") == first.tokenize("náà")


def test_a_cased_model_still_reads_decomposed_letters():
    tokens = [*bert(lowercase=False).get_vocab(), "##\u0303"]
    original = transformers.BertTokenizer(vocab={token: id for id, token in enumerate(tokens)}, do_lower_case=False)
    assert "[UNK]" not in original.tokenize("SA\u0303O") + extend(original).tokenize("SA\u0303O")


def test_a_byte_level_model_knows_a_texts_first_word_and_keeps_its_punctuation(zoo):
    original = transformers.AutoTokenizer.from_pretrained(zoo.subword_folder("roberta"))
    new = extend(original, ["“watoto” wanasoma watoto 2024"] * 5)
    assert new.tokenize("Watoto") == ["Watoto"] and new.tokenize("“2024”") == original.tokenize("“2024”")


def test_unused_tokens_do_not_count_towards_a_words_rank():
    tokens = ["[UNK]", *(f"[unused{i}]" for i in range(50)), "a", "the", "of"]
    pieces = pieces_of(transformers.BertTokenizer(vocab={token: id for id, token in enumerate(tokens)}))
    assert ranks(pieces)[pieces.index(" the")] == 1
