"""Whisper in the transformers library: for GPUs, and for float32 or bfloat16 on a CPU."""

from typing import Any

import numpy as np
import torch
from transformers import WhisperForConditionalGeneration

from avsr.models.device import uses_bfloat16
from avsr.models.frontends.whisper import encoder_states
from avsr.models.hub import load_hub_model
from avsr.recognizers.whisper.network import STEPS_PER_FRAME, Architecture, Decoder
from avsr.search.config import Precision


class TorchNetwork:
    batch_size = 8

    def __init__(
        self, architecture: Architecture, device: torch.device | None, precision: Precision
    ) -> None:
        self._device, self._heads = device or torch.device("cpu"), architecture.alignment_heads
        self._dtype = torch.bfloat16 if uses_bfloat16(precision, self._device) else torch.float32
        model = load_hub_model(WhisperForConditionalGeneration, architecture.name)
        self._model = model.to(self._device, self._dtype)

    @torch.no_grad()
    def encode(self, features: np.ndarray) -> Decoder:
        model = self._model
        frames = features.shape[2] // (2 * STEPS_PER_FRAME)
        mask = torch.ones(len(features), frames, dtype=torch.bool, device=self._device)
        model.set_attn_implementation("sdpa")
        log_mel = torch.from_numpy(features).to(self._device, self._dtype)
        *_, states = encoder_states(model.get_encoder(), log_mel, mask)
        encoded = model.get_encoder().layer_norm(states)
        return _TorchDecoder(model, encoded, self._heads)


class _TorchDecoder:
    def __init__(self, model: Any, encoded: torch.Tensor, heads: list[tuple[int, int]]) -> None:
        self._model, self._encoded, self._heads = model, encoded, heads
        self._cache: Any = None

    @torch.no_grad()
    def __call__(self, tokens: np.ndarray, outputs: int = 1) -> tuple[np.ndarray, np.ndarray]:
        if self._cache is None:
            self._model.set_attn_implementation("eager")  # only it returns attention weights
        ids, hidden = torch.from_numpy(tokens).to(self._encoded.device), []
        # The attention weights of a long prompt would be large, so they are not asked for.
        for part, attends in ((ids[:, :-1], False), (ids[:, -1:], True)):
            if part.numel():
                output = self._model.get_decoder()(
                    part,
                    encoder_hidden_states=self._encoded.expand(len(ids), -1, -1),
                    cache=self._cache,
                    use_cache=True,
                    output_attentions=attends,
                )
                self._cache = output.cache
                hidden.append(output.last_hidden_state)
        logits = self._model.proj_out(torch.cat(hidden, 1)[:, -outputs:])
        weights = [output.cross_attentions[at][:, head, -1] for at, head in self._heads]
        return logits.float().cpu().numpy(), torch.stack(weights, 1).float().cpu().numpy()

    def drop(self, row: int) -> None:
        kept = [at for at in range(len(self._encoded)) if at != row]
        self._encoded = self._encoded[kept]
        self._cache.batch_select_indices(torch.tensor(kept, device=self._encoded.device))

    def restart(self) -> None:
        self._cache = None
