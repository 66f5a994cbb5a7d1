"""`FrozenBody` gives the states that transformers gives for each sentence alone."""

import architectures
import numpy as np
import pytest
import tiny
import torch
import transformers

from oolong.adaptation.states import FrozenBody
from oolong.training.hardware import Hardware

SETTINGS = {"deberta-v2": {"conv_kernel_size": 3}, "esm": {"token_dropout": True, "mask_token_id": 4}}
MIX_IN_PADDING = ("fnet", "convbert")


@pytest.mark.parametrize("kind", ["deberta-v2", "esm", "esmc", "longformer", "gemma3_text", *MIX_IN_PADDING])
def test_states_depend_neither_on_padding_nor_on_where_the_embeddings_come_from(kind, tmp_path, monkeypatch):
    if kind not in transformers.CONFIG_MAPPING:
        pytest.skip(f"this version of transformers has no {kind}")
    monkeypatch.setitem(architectures.SPECIAL, kind, SETTINGS.get(kind, {}))
    model = tiny.load(architectures.save_tiny_model(kind, tmp_path))
    sentences = [np.arange(5, 5 + length) for length in (9, 3, 20)]
    plain = transformers.AutoModel.from_pretrained(tmp_path)
    expected = torch.stack([plain(torch.from_numpy(ids[None])).last_hidden_state[0].mean(0) for ids in sentences])
    body = FrozenBody(model, Hardware("cpu", "fp32"))
    assert body.can_pad == (kind not in MIX_IN_PADDING)
    torch.testing.assert_close(body.states(sentences).mean, expected, atol=1e-4, rtol=0)
    if not model.causal:  # only encoders are distilled
        renamed = body.states([ids + 1000 for ids in sentences], lambda ids: model.embeddings[(ids - 1000).clip(0)])
        torch.testing.assert_close(renamed.mean, expected, atol=1e-4, rtol=0)
