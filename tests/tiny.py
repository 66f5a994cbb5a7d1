"""Tiny models, tokenizers and data, made without the network."""

import csv
import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from trees import order_task, to_conllu

from oolong.data.text import grammar
from oolong.models.execution.forward import ForwardPass
from oolong.models.location import locate
from oolong.models.pretrained import Pretrained
from oolong.models.tokenization.tokens import tokenize
from oolong.training.hardware import Hardware
from oolong.training.runner import MicroBatchRunner

SENTENCES = list(grammar.text(400))
WORDS = sorted({word for line in SENTENCES for word in line.split()})
LABELS = [label for _, label in order_task(40, 20)[0]]
SIZE = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 48}
RELATIVE = {"relative_attention": True, "position_biased_input": False, "pos_att_type": ["c2p", "p2c"]}
V3 = RELATIVE | {"position_buckets": 16, "norm_rel_ebd": "layer_norm", "share_att_key": True}
# Name: model type, tokenizer style, settings.
ARCHITECTURES = {
    "roberta": ("roberta", "roberta", SIZE | {"type_vocab_size": 1}),
    "xlm-roberta": ("xlm-roberta", "roberta", SIZE | {"type_vocab_size": 1}),
    "bert": ("bert", "bert", SIZE),
    "bert-untied": ("bert", "bert", SIZE | {"tie_word_embeddings": False}),
    "deberta": ("deberta", "bert", SIZE | RELATIVE),
    "deberta-v3": ("deberta-v2", "bert", SIZE | V3),
    "albert": ("albert", "bert", SIZE | {"embedding_size": 16}),
    "distilbert": ("distilbert", "bert", {"dim": 32, "n_layers": 2, "n_heads": 4, "hidden_dim": 48}),
}
SPECIAL = {
    "roberta": {"cls": "<s>", "pad": "<pad>", "sep": "</s>", "unk": "<unk>", "mask": "<mask>"},
    "bert": {"pad": "[PAD]", "unk": "[UNK]", "cls": "[CLS]", "sep": "[SEP]", "mask": "[MASK]"},
    "late-pad": {"cls": "<s>", "sep": "</s>", "unk": "<unk>", "mask": "<mask>", "pad": "<pad>"},
    "bare": {"unk": "<|endoftext|>"},
}


def make_tokenizer(style, extra=0, words=WORDS):
    special = SPECIAL[style]
    ids = {token: i for i, token in enumerate([*special.values(), *words, *(f"w{i}" for i in range(extra))])}
    backend = Tokenizer(models.WordLevel(ids, special["unk"]))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    if "cls" in special:
        start, end = special["cls"], special["sep"]
        second = f"{end} $B {end}" if style == "roberta" else f"$B:1 {end}:1"
        backend.post_processor = processors.TemplateProcessing(
            single=f"{start} $A {end}",
            pair=f"{start} $A {end} {second}",
            special_tokens=[(start, ids[start]), (end, ids[end])],
        )
    roles = {f"{role}_token": token for role, token in special.items()}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **roles)


class Zoo:
    def __init__(self, root):
        self.root = root

    def folder(self, name, dropout=True, head=True):
        folder = self.root / f"{name}-{dropout}-{head}"
        if not folder.exists():
            kind, style, settings = ARCHITECTURES[name]
            tokenizer = make_tokenizer(style)
            sizes = {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id}
            config = transformers.AutoConfig.for_model(kind, max_position_embeddings=130, **sizes, **settings)
            for key, value in config.to_dict().items():
                if "dropout" in key and value and not dropout:
                    setattr(config, key, 0.0)
            torch.manual_seed(0)
            model = (transformers.AutoModelForMaskedLM if head else transformers.AutoModel).from_config(config)
            for parameter in model.parameters():  # zero biases and faint weights would hide mistakes
                parameter.data += 0.1 * torch.randn_like(parameter)
            model.save_pretrained(folder)
            tokenizer.save_pretrained(folder)
        return folder

    def subword_folder(self, kind):
        """A model with a real kind of tokenizer: `gpt2` and `roberta` cut bytes, `bert` and `xlm-roberta` letters."""
        folder = self.root / f"subword-{kind}"
        if not folder.exists():
            empty = {"gpt2": "GPT2", "roberta": "Roberta", "bert": "Bert", "xlm-roberta": "XLMRoberta"}[kind]
            tokenizer = getattr(transformers, f"{empty}Tokenizer")().train_new_from_iterator([SENTENCES], 420)
            ids = {f"{role}_token_id": getattr(tokenizer, f"{role}_token_id") for role in ("pad", "bos", "eos")}
            config = transformers.AutoConfig.for_model(
                kind, vocab_size=len(tokenizer), max_position_embeddings=130, **ids, **SIZE
            )
            torch.manual_seed(0)
            auto = transformers.AutoModelForCausalLM if kind == "gpt2" else transformers.AutoModelForMaskedLM
            model = auto.from_config(config)
            for parameter in model.parameters():
                parameter.data += 0.1 * torch.randn_like(parameter)
            model.save_pretrained(folder)
            tokenizer.save_pretrained(folder)
        return folder

    def t5_folder(self, tied=True):
        """Untied, it is saved as Flan-T5 is."""
        folder = self.root / f"t5-{tied}"
        if not folder.exists():
            tokenizer = transformers.T5Tokenizer(extra_ids=20).train_new_from_iterator([SENTENCES], 300)
            sizes = {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 4}
            config = transformers.T5Config(vocab_size=len(tokenizer) + 3, decoder_start_token_id=0, **sizes)
            torch.manual_seed(0)
            model = transformers.T5ForConditionalGeneration(config)
            if not tied:
                model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.shared.weight))
            model.save_pretrained(folder)
            tokenizer.save_pretrained(folder)
        return folder

    def writer(self, name):
        return self.subword_folder("gpt2") if name == "gpt2" else self.t5_folder(tied=name == "t5")

    def load(self, name, **options):
        return load(self.folder(name, **options))

    def tokenizer(self, style, extra=7):
        folder = self.root / f"tokenizer-{style}-{extra}"
        if not folder.exists():
            make_tokenizer(style, extra).save_pretrained(folder)
        return folder


def load(name):
    return Pretrained.load(locate(str(name), Path.cwd()))


def runner(pretrained, network, pack=True, max_tokens=None):
    forward = ForwardPass(
        network, segments=pretrained.uses_segments, pad_id=pretrained.tokenizer.pad_token_id, pack=pack
    )
    return MicroBatchRunner(forward, Hardware("cpu", "fp32"), max_tokens)


def pairs(count):
    """Sentence pairs of very unequal length."""
    rng = np.random.default_rng(0)
    return [[" ".join(rng.choice(SENTENCES, rng.integers(1, 5))) for _ in range(2)] for _ in range(count)]


def encode(pretrained, texts):
    """Oolong's tokens, and the padded batch that plain transformers would use."""
    fields = map(list, zip(*texts, strict=True))
    options = {"return_tensors": "pt", "return_token_type_ids": pretrained.uses_segments}
    return tokenize(pretrained.tokenizer, texts, 128), dict(pretrained.tokenizer(*fields, padding=True, **options))


def write_task(folder):
    for name, rows in zip(("train", "dev"), order_task(40, 20), strict=True):
        with (folder / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("text", "label"), *((tree.text, label) for tree, label in rows)])
    (folder / "corpus.txt").write_text("\n".join(SENTENCES))


def write_tasks(folder):
    """An entry for each further kind of task. Each is scored on the 12 rows that it is trained on."""
    trees = [tree for tree, _ in order_task(12, 2)[0]]
    words = [[node for node, _ in tree.in_order()] for tree in trees]
    (folder / "pos.conllu").write_text("".join(to_conllu(tree, "x") for tree in trees))
    tags = {"DET": "B-NP", "ADJ": "I-NP", "NOUN": "I-NP"}
    blocks = ("".join(f"{word.form} {tags.get(word.upos, 'O')}\n" for word in each) for each in words)
    (folder / "chunks.conll").write_text("\n".join(blocks))
    verbs = [next(word.form for word in each if word.upos == "VERB") for each in words]
    rows = [
        {"question": "the king", "context": tree.text, "answers": verb, "source": tree.text, "target": f"the {verb}"}
        for tree, verb in zip(trees, verbs, strict=True)
    ]
    (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    files = {"pos": "pos.conllu", "chunks": "chunks.conll", "qa": "rows.jsonl", "generation": "rows.jsonl"}
    return {
        name: {"name": name, "kind": name if file == "rows.jsonl" else "tagging"}
        | dict.fromkeys(("train", "eval"), str(folder / file))
        for name, file in files.items()
    }


def write_beir(folder, queries, documents, gains, split="test"):
    """Write BEIR's layout. `gains` is by the positions of a query and a document, whose first word is its title."""
    (folder / "qrels").mkdir(parents=True, exist_ok=True)
    titled = (text.partition(" ") for text in documents)
    files = {
        "queries": [{"_id": f"q{i}", "text": text} for i, text in enumerate(queries)],
        "corpus": [{"_id": str(i), "title": title, "text": text} for i, (title, _, text) in enumerate(titled)],
    }
    for name, rows in files.items():
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    lines = (f"q{query}\t{document}\t{gain}\n" for (query, document), gain in gains.items())
    (folder / "qrels" / f"{split}.tsv").write_text("query-id\tcorpus-id\tscore\n" + "".join(lines))
    return folder


def predictions(store, record):
    return pq.read_table(Path(store) / "jobs" / record["key"] / "predictions.parquet").to_pydict()


def records(store, kind):
    found = (json.loads(path.read_text()) for path in sorted(Path(store).glob("jobs/*/record.json")))
    return [record for record in found if record["kind"] == kind]


def outputs(store):
    """Every logit of every fine-tuning job, by its key."""
    paths = sorted(Path(store).glob("jobs/*/predictions.parquet"))
    return {path.parent.name: pq.read_table(path)["logits"].to_pylist() for path in paths}


def in_cipher(text):
    """The text in a made-up language that has one word, in Georgian letters, for each English word."""
    return "".join(chr(0x10D0 + (ord(letter) * 7) % 26) if "a" <= letter <= "z" else letter for letter in text)


def write_parallel(path, count=300):
    """Write distinct English sentences beside their `in_cipher` translations, and return the pairs."""
    pairs = [(line, in_cipher(line)) for line in dict.fromkeys(grammar.text(2 * count, seed=11))][:count]
    path.write_text("".join(f"{source}\t{target}\n" for source, target in pairs), "utf-8")
    return pairs
