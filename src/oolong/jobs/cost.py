"""Estimates of time, memory and disk, from token counts and the machine's measured matrix-product rate."""

from dataclasses import replace
from typing import NamedTuple

from oolong.models.heads.base import Head
from oolong.models.info import ModelInfo
from oolong.models.transfer.base import TransferMethod
from oolong.training.hardware import Hardware
from oolong.training.speed import matmul_rate

PACKED_EFFICIENCY = 0.8  # these are shares of the matrix-product rate that training reaches
PADDED_EFFICIENCY = 0.6
RECURRENT_EFFICIENCY = 0.4
GPU_EFFICIENCY = 0.25
UPDATE_FLOPS = 200  # on a CPU, an optimiser step takes as long as this many operations per parameter
LAYER_FLOPS = 2.5e6  # a layer's work per token apart from its matrix products, which matters in narrow models
GPU_SECONDS_PER_LAYER = 0.002  # the least that a step takes, spent launching kernels
LOADING_SECONDS = 1.0
WORDS_PER_SECOND = {"count": 2e6, "spacy": 6e3, "stanza": 4e2, "galactic": 1.2e4, "shift": 4e5, "tokenize": 3e5}

BASE_BYTES = 0.7e9  # Python and torch on a CPU, or the CUDA context and its workspaces on a GPU
STATE_BYTES = 12  # for each trained parameter: its gradient, and Adam's two moments
# A layer keeps about this many bytes of activations for a token, times its parameters over its width.
ACTIVATION_BYTES = {"fp32": 7.0, "bf16": 5.0, "fp16": 5.0}
LOGIT_BYTES = 14  # a logit, its log probability, and the gradients of both


class Cost(NamedTuple):
    seconds: float
    bytes: float


class Workload(NamedTuple):
    """What a job asks a transformer to compute."""

    transfer: TransferMethod
    head: Head
    steps: int
    epochs: float = 1
    only_embeddings: bool = False  # the transformer's layers are frozen, whatever the method
    lm_share: float = 0  # the share of the input tokens that the language-model head predicts
    evaluations: int = 1  # passes over the evaluation sets
    texts_per_prompt: int = 1
    answer_tokens: float = 0  # per example, for a model that answers in text
    decoding_factor: float = 1  # how much more an answer token costs in evaluation than in training

    @property
    def trains_layers(self) -> bool:
        return self.transfer.trains_transformer and not self.only_embeddings


def text_cost(activity: str, words: float, bytes_per_word: float = 0) -> Cost:
    """The cost of one pass over a text. `activity` is a key of WORDS_PER_SECOND."""
    return Cost(0.05 + words / WORDS_PER_SECOND[activity], bytes_per_word * words + 4000)


def flops_per_second(hardware: Hardware, cpu_efficiency: float) -> float:
    return matmul_rate(hardware) * (cpu_efficiency if hardware.device == "cpu" else GPU_EFFICIENCY)


def transformer_seconds(
    info: ModelInfo, vocabulary: int, token_sums: dict[str, list[float]], work: Workload, hardware: Hardware
) -> float:
    """`token_sums` gives each split's number of examples, the sum of their lengths, and the sum of their squares."""
    body = info.body_parameters
    table = vocabulary * info.width
    packs = info.packs and not work.transfer.has_task_network
    # A packed pass skips five sixths of the last layer for the tokens that the head doesn't read.
    skipped = 5 / 6 * (1 - work.lm_share) / info.layers if packs and work.head.reads_few_tokens else 0
    per_token = 2 * (body * (0.5 if info.family == "seq2seq" else 1 - skipped) + table * work.lm_share)
    per_token += info.layers * LAYER_FLOPS if hardware.device == "cpu" else 0
    flops = {}
    for split, (examples, tokens, squares) in token_sums.items():
        attention = 4 * info.layers * info.width * squares * work.texts_per_prompt**2
        answers = examples * work.answer_tokens * (per_token + 2 * table)
        # Attention runs at about a third of the speed of the matrix products.
        flops[split] = per_token * tokens * work.texts_per_prompt + 3 * attention
        if work.head.scores_texts and info.family == "encoder" and split != "train":  # a pass for each token
            flops[split] = 2 * body * squares + 2 * table * tokens
        flops[split] += answers * (1 if split == "train" else work.decoding_factor)
    total = flops.pop("train")
    if not work.transfer.has_task_network:  # otherwise the states are computed once, and cached
        total *= (3 if work.trains_layers else 2) * work.epochs
    efficiency = PACKED_EFFICIENCY if packs else PADDED_EFFICIENCY
    scoring_hardware = hardware if work.transfer.bf16_base else replace(hardware, precision="fp32")
    seconds = total / flops_per_second(hardware, efficiency)
    seconds += sum(flops.values()) * work.evaluations / flops_per_second(scoring_hardware, efficiency)
    if hardware.device != "cpu":
        return seconds
    updated = _trained_parameters(info, work, vocabulary * (1 if work.head.uses_lm_head else 0.2))
    return seconds + work.steps * updated * UPDATE_FLOPS / matmul_rate(hardware)


def peak_bytes(info: ModelInfo, work: Workload, rows: float, tokens: float, recomputes: bool, precision: str) -> float:
    """Add up the weights, the optimiser's state, and what a micro-batch of `tokens` keeps for its backward pass.

    The network holds that many `rows` of the embeddings, and `recomputes` stands for gradient checkpointing.
    """
    weights = info.parameters * (2 if work.transfer.bf16_base else 4)
    state = STATE_BYTES * _trained_parameters(info, work, rows) if work.steps else 0
    layer = ACTIVATION_BYTES[precision] * tokens * info.body_parameters / info.layers / info.hidden_size
    if precision != "fp32" and not work.transfer.bf16_base:  # the weights' 16-bit copies
        layer += 2 * min(info.body_parameters, info.parameters) / info.layers
    if recomputes or work.transfer.has_task_network or not work.steps:
        activations = 2 * layer + 4 * tokens * info.hidden_size * info.layers
    else:
        activations = layer * info.layers
    logits = LOGIT_BYTES * tokens * (work.lm_share or work.head.predicted_share) * info.vocabulary
    return BASE_BYTES + weights + state + activations + logits


def _trained_parameters(info: ModelInfo, work: Workload, rows: float) -> float:
    if not work.transfer.trains_transformer:
        return work.transfer.adapter_parameters(info)
    body = min(info.body_parameters, info.parameters)  # ALBERT's layers share their weights
    return rows * info.width + (body if work.trains_layers else 0)
