"""Clary's TabBERT in PyTorch, as docs/tables.md describes it, for the benchmark and the parity tests."""

import json
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional


def classes_of(field: dict[str, Any]) -> int:
    return 2 + (len(field["words"]) if field["kind"] == "category" else len(field["edges"]) + 1)


class TabBert(torch.nn.Module):
    """Reads [windows, rows, fields], the latest row first; `present` marks the rows that are no padding."""

    def __init__(self, folder: Path, dropout: float = 0) -> None:
        super().__init__()
        self.config = json.loads((folder / "config.json").read_text())
        self.fields = self.config["schema"]["fields"]
        self.dropout = dropout
        self.weights = {
            name: torch.nn.Parameter(value) for name, value in load_file(folder / "model.safetensors").items()
        }
        self.registered = torch.nn.ParameterList(self.weights.values())

    def linear(self, x: Tensor, name: str) -> Tensor:
        return functional.linear(x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def norm(self, x: Tensor, name: str) -> Tensor:
        gain, bias = (self.weights[f"{name}.LayerNorm.{part}"] for part in ["weight", "bias"])
        return functional.layer_norm(x, gain.shape, gain, bias, self.config["layer_norm_eps"])

    def layer(self, x: Tensor, name: str, heads: int, mask: Tensor | None = None) -> Tensor:
        query, key, value = (
            self.linear(x, f"{name}.attention.self.{part}").unflatten(-1, (heads, -1)).transpose(1, 2)
            for part in ["query", "key", "value"]
        )
        context = functional.scaled_dot_product_attention(query, key, value, mask).transpose(1, 2).flatten(2)
        branch = self.linear(context, f"{name}.attention.output.dense")
        x = self.norm(x + functional.dropout(branch, self.dropout), f"{name}.attention.output")
        branch = self.linear(
            functional.gelu(self.linear(x, f"{name}.intermediate.dense")), f"{name}.output.dense"
        )
        return self.norm(x + functional.dropout(branch, self.dropout), f"{name}.output")

    def encode(self, ids: Tensor, values: Tensor, present: Tensor | None) -> Tensor:
        windows, rows, fields = ids.shape
        cells = functional.embedding(ids, self.weights["tabbert.fields.token_embeddings.weight"])
        cells = self.norm(
            cells + self.linear(values, "tabbert.fields.values").unflatten(-1, (fields, -1)), "tabbert.fields"
        )
        cells = self.layer(cells.flatten(0, 1), "tabbert.fields.layer", self.config["field_heads"])
        x = self.linear(cells.reshape(windows, rows, -1), "tabbert.fields.row")
        x = self.norm(
            x + self.weights["tabbert.embeddings.position_embeddings.weight"][:rows], "tabbert.embeddings"
        )
        x = functional.dropout(x, self.dropout)
        mask = None if present is None else present[:, None, None]
        for index in range(self.config["num_hidden_layers"]):
            x = self.layer(x, f"tabbert.encoder.layer.{index}", self.config["num_attention_heads"], mask)
        return x

    def masked_loss(self, rows: Tensor, labels: Tensor) -> Tensor:
        """`labels` has a class for each masked cell, and -1 elsewhere."""
        prepared = functional.gelu(self.linear(rows, "guesses.dense"))
        chosen = labels >= 0
        losses = [
            functional.cross_entropy(
                self.linear(prepared[chosen[..., field]], f"guesses.fields.{field}"),
                labels[..., field][chosen[..., field]],
                reduction="sum",
            )
            for field in range(len(self.fields))
            if chosen[..., field].any()
        ]
        return torch.stack(losses).sum() / chosen.sum()

    def forward(
        self, ids: Tensor, values: Tensor, labels: Tensor, present: Tensor | None = None
    ) -> SimpleNamespace:
        rows = self.encode(ids, values, present)
        if "guesses.dense.weight" in self.weights:
            return SimpleNamespace(rows=rows, loss=self.masked_loss(rows, labels))
        logits = self.linear(
            functional.gelu(self.linear(rows[:, 0], "classifier.dense")), "classifier.out_proj"
        )
        if not labels.is_floating_point():
            return SimpleNamespace(logits=logits, loss=functional.cross_entropy(logits, labels))
        known = ~labels.isnan()
        return SimpleNamespace(logits=logits, loss=functional.mse_loss(logits[known], labels[known]))
