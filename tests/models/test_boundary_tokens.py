"""Which tokens start and end a text, for tokenizers that have several candidates."""

import pytest
import tokenizers
import transformers

from oolong.models.tokenization.tokenizer import special_token_ids, with_causal_template

VOCABULARY = {token: i for i, token in enumerate(["<unk>", "<s>", "</s>", "[CLS]", "[SEP]", "a"])}
OWN = {"bos_token": "<s>", "eos_token": "</s>"}
BERT = {"cls_token": "[CLS]", "sep_token": "[SEP]"}


@pytest.mark.parametrize(
    ("template", "special", "start", "end"),
    [
        ("<s> $A", OWN | BERT, "<s>", "</s>"),
        ("$A", OWN | BERT, "<s>", "</s>"),
        ("$A", {"eos_token": "</s>"} | BERT, "</s>", "</s>"),
        ("[CLS] $A [SEP]", OWN | BERT, "[CLS]", "[SEP]"),
        ("$A", BERT, "[CLS]", "[SEP]"),
        ("<s> $A </s>", {"bos_token": "<s>", "cls_token": "</s>", "sep_token": "</s>"}, "<s>", "</s>"),  # FlauBERT
    ],
)
def test_a_text_follows_the_token_that_its_model_was_trained_with(template, special, start, end):
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel(VOCABULARY, "<unk>"))
    backend.post_processor = tokenizers.processors.TemplateProcessing(template, special_tokens=[*VOCABULARY.items()])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **special)
    causal = with_causal_template(tokenizer, "model")
    for each in (tokenizer, causal):
        ids = special_token_ids(each)
        assert each.convert_ids_to_tokens([ids.get("bos", ids["eos"]), ids["eos"]]) == [start, end]
    assert causal("a").tokens()[:2] == [start, "a"]
