"""Clary's default training recipe in PyTorch, for the benchmark and the parity tests."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from transformers import get_linear_schedule_with_warmup


class Recipe:
    def __init__(
        self, model: Any, steps: int, learning_rate: float, weight_decay: float = 0.01, bf16: bool = False
    ) -> None:
        self.model = model
        self.bf16 = bf16
        groups = [
            {
                "params": [value for value in model.parameters() if value.ndim > 1],
                "weight_decay": weight_decay,
            },
            {"params": [value for value in model.parameters() if value.ndim == 1], "weight_decay": 0},
        ]
        self.optimizer = torch.optim.AdamW(groups, learning_rate, fused=True)
        self.schedule = get_linear_schedule_with_warmup(self.optimizer, math.ceil(steps / 10), steps)

    def step(self, batch: Mapping[str, Any]) -> tuple[float, float]:
        """The loss, and the gradient's norm before clipping."""
        with torch.autocast("cpu", torch.bfloat16, enabled=self.bf16):
            loss = self.model(**batch).loss
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1, foreach=True)
        self.optimizer.step()
        self.schedule.step()
        self.optimizer.zero_grad()
        return loss.item(), norm.item()
