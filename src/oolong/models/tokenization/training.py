"""Train a new tokenizer, for `adapt`, `pretrain` and the `tokenizer:FILE` shift. One text always gives one result."""

import io
import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import tokenizers
from tokenizers import trainers

from oolong.common.errors import InputError
from oolong.models.quiet import quiet_transformers
from oolong.models.tokenization.pipeline import fit_pipeline, split_step, steps_of

TRAINER_VERSION = 2  # raise it when the same text gives another tokenizer
_BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
_MARKUP = re.compile(r"<(?!unused)\S+>|\[(?!unused)\S+\]")  # such as <think> and [INST], but not spare ids
# The settings of a transformers tokenizer that don't depend on its vocabulary.
_SETTINGS = (
    "chat_template",
    "clean_up_tokenization_spaces",
    "extra_special_tokens",
    "model_input_names",
    "model_max_length",
    "padding_side",
    "split_special_tokens",
)

Spec = dict[str, Any]  # the content of a tokenizer.json, or one part of it


def train_tokenizer(template: Any, texts: Sequence[str], size: int, *, keep_pipeline: bool = False) -> Any:
    """Train a tokenizer with the algorithm and the special tokens of `template`.

    It has at most `size` tokens, unless the characters and special tokens alone are more. Any byte-fallback tokens are
    extra. Its normaliser and pre-tokenizer are fitted to the text, unless `keep_pipeline` is set.
    """
    spec = _spec_of(template) if keep_pipeline else fit_pipeline(_spec_of(template), texts)
    spec["model"] = _train_model(spec, texts, size, [token["content"] for token in spec["added_tokens"]])
    return build_tokenizer(template, spec)


def control_tokens(tokenizer: Any) -> set[str]:
    """Return the tokens that belong to no language: the special ones, and added markup such as `<think>`."""
    added = tokenizer.added_tokens_decoder.values()
    marked = {token.content for token in added if token.special or _MARKUP.fullmatch(token.content)}
    return marked | set(tokenizer.all_special_tokens)


def _spec_of(template: Any) -> Spec:
    """Return a tokenizer's description, without its padding, its truncation and any added words."""
    if not template.is_fast:
        raise InputError(f"{template.name_or_path}: this kind of tokenizer can't be trained; name one with --tokenizer")
    spec: Spec = json.loads(template.backend_tokenizer.to_str()) | {"padding": None, "truncation": None}
    kept = control_tokens(template)
    return spec | {"added_tokens": [token for token in spec["added_tokens"] if token["content"] in kept]}


def build_tokenizer(template: Any, spec: Spec) -> Any:
    """Return a transformers tokenizer with the settings of `template`, for a `spec` whose vocabulary is new."""
    from transformers import PreTrainedTokenizerFast

    vocabulary = spec["model"]["vocab"]
    ids = vocabulary if isinstance(vocabulary, dict) else {piece: id for id, (piece, _) in enumerate(vocabulary)}
    spec["added_tokens"] = [token | {"id": ids[token["content"]]} for token in spec["added_tokens"]]
    _renumber(spec["post_processor"], ids)
    settings = {name: getattr(template, name) for name in _SETTINGS} | template.special_tokens_map
    # A named class, such as BertTokenizer, would rebuild its own pipeline whenever it is loaded.
    with quiet_transformers():
        return PreTrainedTokenizerFast(tokenizer_object=tokenizers.Tokenizer.from_str(json.dumps(spec)), **settings)


def _renumber(post_processor: Spec | None, ids: dict[str, int]) -> None:
    """Give the tokens that a post-processor adds their ids in the new vocabulary."""
    for step in steps_of(post_processor):
        for entry in step.get("special_tokens", {}).values():
            entry["ids"] = [ids[token] for token in entry["tokens"]]
        for role in {"cls", "sep"} & step.keys():
            step[role][1] = ids[step[role][0]]


def _train_model(spec: Spec, texts: Sequence[str], size: int, special: list[str]) -> Spec:
    """Return the `model` part of `spec`, with a vocabulary that is learned from `texts` and starts with `special`."""
    model = spec["model"]
    splitters = list(steps_of(spec["pre_tokenizer"]))
    if model.get("byte_fallback"):  # Llama's tokenizer doesn't split at spaces, so its merges would cross words
        splitters.append(split_step("▁", "MergedWithNext"))
    words = _count_words(spec | {"pre_tokenizer": {"type": "Sequence", "pretokenizers": splitters}}, texts)
    alphabet = {character for word in words for character in word}
    if any(step["type"] == "ByteLevel" for step in splitters):
        alphabet |= set(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    fallback = _BYTE_TOKENS if model.get("byte_fallback") else []
    is_unigram = model["type"] == "Unigram"
    unknown = model["vocab"][model["unk_id"] or 0][0] if is_unigram else model["unk_token"]
    special = list(dict.fromkeys([*special, unknown] if unknown else special))

    if is_unigram:
        scores = dict.fromkeys(special, 0.0) | unigram_scores(words, sorted(alphabet), size - len(special))
        scores |= dict.fromkeys([*special, *fallback], 0.0)
        return model | {"vocab": list(scores.items()), "unk_id": special.index(unknown)}
    if model["type"] == "WordLevel":
        learned = {}
        tokens = [*special, *sorted(words, key=lambda word: (-words[word], word))][:size]
    else:
        learned = _merge_pairs(model, words, sorted(alphabet), size, special)
        tokens = sorted(learned["vocab"], key=learned["vocab"].get)
    vocabulary = {token: id for id, token in enumerate(dict.fromkeys([*tokens, *fallback]))}
    return model | {"vocab": vocabulary} | ({"merges": learned["merges"]} if model["type"] == "BPE" else {})


def _count_words(spec: Spec, texts: Sequence[str]) -> Counter[str]:
    """Count the pieces into which the tokenizer's normaliser and pre-tokenizer split the texts."""
    pipeline = tokenizers.Tokenizer.from_str(json.dumps(spec))
    normalized = map(pipeline.normalizer.normalize_str, texts) if pipeline.normalizer else texts
    return Counter(word for text in normalized for word, _ in pipeline.pre_tokenizer.pre_tokenize_str(text))


def _merge_pairs(model: Spec, words: Counter[str], alphabet: list[str], size: int, special: list[str]) -> Spec:
    """Learn a vocabulary and its merges by BPE, which is also how `tokenizers` learns a WordPiece vocabulary."""
    marks = {key: model[key] for key in ("continuing_subword_prefix", "end_of_word_suffix") if model.get(key)}
    prefix = marks.get("continuing_subword_prefix", "")
    suffix = marks.get("end_of_word_suffix", "")
    # The trainer breaks ties by id, and would number forms such as ##a in a random order. So they are listed first.
    inner = {character for word in words if len(word) > 1 for character in word}
    forms = {prefix + character + end for character in inner for end in ("", suffix)}
    forms |= {character + suffix for character in alphabet}
    first = [*special, *alphabet, *sorted(forms - set(alphabet))]
    learner = tokenizers.Tokenizer(tokenizers.models.BPE())
    trainer = trainers.BpeTrainer(vocab_size=size, special_tokens=first, show_progress=False, **marks)
    learner.train_from_iterator(words.elements(), trainer)
    return dict(json.loads(learner.to_str())["model"])


def unigram_scores(words: Counter[str], alphabet: list[str], size: int) -> dict[str, float]:
    """Learn pieces and their log probabilities with SentencePiece. The trainer in `tokenizers` is not repeatable."""
    import sentencepiece

    # SentencePiece only considers strings that are followed by different characters. A tab after every other
    # occurrence makes each repeated word a candidate.
    occurrences = (word + "\t" * (i % 2) for word, count in words.items() for i in range(count))
    stored = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=occurrences,
        model_writer=stored,
        vocab_size=max(size, len(alphabet) + 1) + 1,  # it also needs the tab, and its own unknown token
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",
        add_dummy_prefix=False,
        bos_id=-1,
        eos_id=-1,
        num_threads=1,
        minloglevel=2,
    )
    learned = sentencepiece.SentencePieceProcessor(model_proto=stored.getvalue())
    scores = {learned.id_to_piece(id): learned.get_score(id) for id in range(1, len(learned))}
    scores = {piece: score for piece, score in scores.items() if "\t" not in piece}
    rarest = min(scores.values())
    return scores | {character: rarest for character in alphabet if character not in scores}
