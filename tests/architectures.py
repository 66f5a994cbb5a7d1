"""Try every architecture that transformers offers, on a tiny random model. "Untested" means that none could be built.

    python tests/architectures.py [MODEL_TYPE...]

writes the outcomes to src/oolong/models/architectures.json, and the lists in docs/reference/architectures.md.
"""

import contextlib
import dataclasses
import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import tiny
import torch
import transformers
from transformers.models.auto import modeling_auto

from oolong.common.errors import InputError, first_line
from oolong.models import architecture, support, surgery
from oolong.models.heads.labels import SequenceHead, SpanHead, WordHead
from oolong.models.heads.language_model import TextHead
from oolong.models.quiet import quiet_transformers
from oolong.models.tokenization.tokens import Encoded
from oolong.models.transfer.base import TaskVocabulary
from oolong.models.transfer.features import FrozenTransformer
from oolong.models.transfer.tuning import FullFinetuning, Lora
from oolong.training.hardware import Hardware
from oolong.training.language_model import lm_runner
from oolong.training.objective import Instance
from oolong.training.runner import MicroBatchRunner

REPOSITORY = Path(__file__).parents[1]
PAGE = REPOSITORY / "docs/reference/architectures.md"
AUTO_CLASSES = {
    "MASKED_LM": transformers.AutoModelForMaskedLM,
    "SEQ_TO_SEQ_CAUSAL_LM": transformers.AutoModelForSeq2SeqLM,
    "MULTIMODAL_LM": transformers.AutoModelForMultimodalLM,
    "CAUSAL_LM": transformers.AutoModelForCausalLM,
    "SEQUENCE_CLASSIFICATION": transformers.AutoModelForSequenceClassification,
}
MAX_PARAMETERS = 40e6
HEADS = {head.name: head for head in (SequenceHead(), WordHead(), SpanHead(), TextHead())}
TOKENIZER = tiny.make_tokenizer("roberta")
SIZES = {
    len(TOKENIZER) + 9: "vocab_size vocab_size_per_layer_input",
    64: """hidden_size d_model n_embd dim embed_dim emb_dim embedding_size mm_embed_dim out_hidden_size lru_width
        word_embed_proj_dim attention_hidden_size pooler_hidden_size projection_dim output_proj_dims embedding_dim""",
    48: """intermediate_size d_ff ffn_dim n_inner hidden_dim ffn_hidden_size moe_intermediate_size d_inner dff dim_ff
        shared_expert_intermediate_size shared_intermediate_size intermediate_size_mlp dense_intermediate_size
        expert_ffn_hidden_size mlp_dim moe_shared_expert_intermediate_size input_embedding_size output_embedding_size
        entity_vocab_size""",
    16: """head_dim d_kv d_head dim_head kv_channels v_head_dim q_lora_rank kv_lora_rank linear_key_head_dim
        linear_value_head_dim hidden_size_per_layer_input global_head_dim index_head_dim mamba_d_state mamba_chunk_size
        state_size ssm_state_size chunk_size o_lora_rank""",
    8: "qk_rope_head_dim qk_nope_head_dim rotary_dim",
    4: """num_attention_heads n_head n_heads num_heads attention_heads num_key_value_heads num_experts n_routed_experts
        num_local_experts moe_num_experts linear_num_key_heads linear_num_value_heads index_n_heads zero_expert_num
        num_hidden_layers n_layer n_layers num_layers""",
    2: "num_experts_per_tok moe_topk moe_k depth top_k_experts",
    1: "n_group topk_group first_k_dense_replace",
}
SETTINGS = {name: size for size, names in SIZES.items() for name in names.split()}
SETTINGS |= {"pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2, "pad_index": 1, "decoder_start_token_id": 1}
# What an architecture needs besides, for its sizes to agree.
HYBRID = {"layer_types": ["linear_attention", "full_attention"] * 2}
SPECIAL = {
    "t5": {"decoder_start_token_id": 1},
    "gpt_neo": {"attention_types": [[["global", "local"], 2]]},
    "mamba2": {"num_heads": 8, "n_groups": 1},
    "gemma3n_text": {"num_kv_shared_layers": 0},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"] * 2},
    "dots1": {"n_shared_experts": 1},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
    "bamba": {"attn_layer_indices": [1]},
    "granitemoehybrid": HYBRID,
    "bailing_hybrid": HYBRID | {"linear_head_dim": 16, "linear_num_heads": 4},
    "kimi_linear": HYBRID | {"linear_head_dim": 16, "linear_num_heads": 4, "num_experts_per_token": 2},
}
USES = {"any": "mixed precision", "lora": "LoRA", "frozen": "the method frozen", "generation": "generation"}
USES |= {"vocabulary": "a new tokenizer", "language model": "pretraining", "bf16 weights": "holding weights in bf16"}
TABLE_HEADER = "| outcome | count | model types |"


def model_types():
    names = (getattr(modeling_auto, f"MODEL_FOR_{kind}_MAPPING_NAMES") for kind in AUTO_CLASSES)
    return sorted({name for group in names for name in group})


def tiny_config(config_class, layers=True):
    names = {field.name for field in dataclasses.fields(config_class)}
    settings = {name: value for name, value in SETTINGS.items() if name in names}
    for name in config_class.sub_configs:
        if (default := getattr(config_class(), name, None)) is not None:
            settings[name] = tiny_config(type(default)).to_dict()
    if "qk_rope_head_dim" in settings:
        settings.pop("head_dim", None)
    return config_class(**settings | SPECIAL.get(config_class.model_type, {}))


def save_tiny_model(model_type, folder, dtype=torch.float32):
    config = tiny_config(transformers.CONFIG_MAPPING[model_type])
    auto_class = next(each for each in AUTO_CLASSES.values() if type(config) in each._model_mapping)
    with torch.device("meta"):
        assert auto_class.from_config(config).num_parameters() < MAX_PARAMETERS, "the model is not tiny"
    torch.manual_seed(0)
    model = auto_class.from_config(config)
    for parameter in model.parameters():  # zero biases and faint weights would hide mistakes
        parameter.data += (0.05 * torch.randn(parameter.shape)).to(parameter.dtype)
    model.to(dtype).save_pretrained(folder)
    TOKENIZER.save_pretrained(folder)
    return folder


def failed_uses(model, limits):
    """Take a training pass through every head and method that planning would allow. Return the errors, by use."""
    info, is_seq2seq = model.info(), model.family == "seq2seq"
    texts = (np.r_[0, 5, 6, 2, 2, np.arange(7, 7 + n), 2] for n in (3, 6))  # pairs, with RoBERTa's special tokens
    batch = [Encoded(ids, (np.arange(len(ids)) >= 3) * int(is_seq2seq)) for ids in texts]
    positions = np.arange(4, 8)

    def backward(runner, head):
        def loss(forward, items):
            inputs, method = [item.inputs for item in items], "token_logits" if head == "text" else "position_logits"
            at = [item.positions for item in items]
            logits = forward.sequence_logits(inputs) if head == "sequence" else getattr(forward, method)(inputs, at)
            return logits.float().square().mean()

        runner.gradient(SimpleNamespace(loss=loss), [Instance(each, positions, positions) for each in batch], 1)
        gradients = [each.grad for each in runner.model.parameters() if each.grad is not None]
        assert gradients and all(each.isfinite().all() for each in gradients), "the gradients are not finite"

    def task(head, precision, transfer):
        vocabulary = TaskVocabulary(model.tokenizer, np.arange(20))
        forward = transfer.build(model, HEADS[head], ["a", "b"], vocabulary, 0).forward
        if transfer.rank:
            forward.use_gradient_checkpointing()
        backward(MicroBatchRunner(forward, Hardware("cpu", precision)), head)

    def with_new_tokenizer():
        options = dict.fromkeys(("matched", "keep_special", "reset_bias"))
        changed = surgery.reinitialize_rows(
            model, tiny.make_tokenizer("roberta", 17), np.random.default_rng(0), **options
        )
        backward(lm_runner(changed, Hardware("cpu", "fp32")), "text")

    def error_of(function, *arguments):
        try:
            function(*arguments)
        except Exception as error:
            return f"{type(error).__name__}: {first_line(error)}"

    heads = [
        name
        for name, head in HEADS.items()
        if not (is_seq2seq or head.generates or head.incompatibility(model.family))
        and head.auto_class in info.auto_classes
    ]
    heads += [] if model.family == "encoder" else ["text"]
    errors = {head: error_of(task, head, "fp32", FullFinetuning()) for head in heads}
    errors["any"] = error_of(task, heads[0], "bf16", FullFinetuning())
    methods = {"lora": (heads[0], Lora(rank=2)), "frozen": ("word", FrozenTransformer())}
    for name, (head, transfer) in list(methods.items())[: 1 if is_seq2seq else 2]:
        if error := error_of(task, head, "bf16", dataclasses.replace(transfer, bf16_base=True)):
            errors[name if error_of(task, head, "bf16", transfer) else "bf16 weights"] = error
    if info.has_lm_class and "language model" not in limits:
        errors["language model"] = error_of(backward, lm_runner(model, Hardware("cpu", "bf16")), "text")
        if "vocabulary" not in limits:
            errors["vocabulary"] = error_of(with_new_tokenizer)
        if model.family != "encoder":
            forward = lm_runner(model, Hardware("cpu", "fp32")).forward
            errors["generation"] = error_of(forward.generate, batch, 2, [2], 1, lambda _: None)
    return {use: error for use, error in errors.items() if error}


def limits_of(model_type, folder):
    """Return the architecture's limits, or None if no working tiny model of it can be built."""
    with contextlib.suppress(Exception):  # some configs have no defaults
        if reason := architecture.unsupported_reason(transformers.CONFIG_MAPPING[model_type]()):
            return {"any": reason}
    try:
        save_tiny_model(model_type, folder, torch.bfloat16)
    except Exception as error:
        return print(f"{model_type} can't be built: {first_line(error)}", file=sys.stderr)
    try:
        model = tiny.load(folder)
    except InputError:
        return {"any": "transformers can't run its text model alone"}
    if "any" in (limits := support.probe(model)):  # that may be the fault of the tiny config
        return print(f"{model_type}: {limits['any']}", file=sys.stderr)
    for use, error in failed_uses(model, limits).items():
        print(f"{model_type}, {use}: {error}", file=sys.stderr)
        limits[use] = f"{USES.get(use, f'the {use} head')} fails with its architecture"
    return limits


def page(outcomes):
    """Return the table of docs/reference/architectures.md. A type with several limits is in the row of each."""
    groups = defaultdict(list)
    for model_type, limits in outcomes.items():
        if limits is None:
            summaries = ["Untested"]
        elif "any" in limits:
            summaries = [f"Refused: {limits['any']}"]
        else:
            summaries = [f"Runs, but {limit.removesuffix(' with its architecture')}" for limit in limits.values()]
        for summary in summaries or ["Runs"]:
            groups[summary].append(model_type)
    order = sorted(groups, key=lambda name: (not name.startswith("Runs"), name))
    listed = {name: ", ".join(types) for name, types in groups.items()} | {"Runs": "all that are not listed below"}
    rows = (f"| {name} | {len(groups[name])} | {listed[name]} |\n" for name in order)
    return f"{TABLE_HEADER}\n|---|---|---|\n{''.join(rows)}"


def main(chosen):
    outcomes = {name: support.tested_architectures().get(name) for name in model_types()}
    for model_type in chosen or model_types():
        with tempfile.TemporaryDirectory() as folder, quiet_transformers():
            outcomes[model_type] = limits_of(model_type, Path(folder))
    lines = (f" {json.dumps(name)}: {json.dumps(limits)}" for name, limits in outcomes.items() if limits is not None)
    (REPOSITORY / "src/oolong/models/architectures.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    PAGE.write_text(PAGE.read_text().partition(TABLE_HEADER)[0] + page(outcomes))


if __name__ == "__main__":
    main(sys.argv[1:])
