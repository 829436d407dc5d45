"""Sends what flows through a model, in the passes of a step that wants any of it."""

from __future__ import annotations

import functools
from collections import Counter
from typing import Any, Callable

import torch
from torch import nn

from .patching import Observation
from .stream import stream
from .torch_patching import observed
from .torch_tensors import Names, offer, tensors_in

ROLES = {"relu_input", "relu_output", "tanh_input", "sigmoid_input", "activation"}
KINDS = {nn.ReLU: "relu", nn.ReLU6: "relu", nn.Tanh: "tanh", nn.Sigmoid: "sigmoid"}
# torch.nn.functional's forms call these.
FUNCTIONS = [
    (owner, name) for owner in (torch, torch.Tensor) for name in ("relu", "relu_", "tanh", "sigmoid")
]
MOST_CALLS = 16


class Activations:
    def __init__(self, names: Names, is_watched: Callable[[], bool]) -> None:
        # The model whose pass is being watched.
        self.model: Any = None
        self._names, self._is_watched = names, is_watched
        self._modules: list[Any] = []
        self._calls: Counter[str] = Counter()
        self._channels_first = False
        self._displaced: list[tuple[Any, str, Any]] = []
        self._stand_ins = [
            (owner, name, observed(getattr(owner, name), functools.partial(self._function, name.rstrip("_"))))
            for owner, name in FUNCTIONS
        ]

    def watch(self, model: Any, arguments: tuple[Any, ...]) -> Observation:
        """Observes a whole pass. The functions are replaced only for its length."""
        self.model = model
        self._calls.clear()
        for owner, name, stand_in in self._stand_ins:
            self._displaced.append((owner, name, vars(owner).get(name)))
            setattr(owner, name, stand_in)
        try:
            return (yield from self.module(model, arguments))
        finally:
            self.model = None
            self._restore()

    def leave_functions_alone(self) -> None:
        """torch.compile remembers which function it found under a name."""
        self._stand_ins = []
        self._restore()

    def module(self, module: Any, arguments: tuple[Any, ...]) -> Observation:
        if isinstance(module, (nn.modules.conv._ConvNd, nn.modules.batchnorm._NormBase)):
            self._channels_first = True
        elif isinstance(module, (nn.Linear, nn.LayerNorm, nn.Embedding, nn.RNNBase)):
            self._channels_first = False
        # The model's own input has a role of its own.
        inputs = arguments if self._modules else ()
        self._modules.append(module)
        try:
            return (yield from self._call(self._names.of_module(module), KINDS.get(type(module)), inputs))
        finally:
            self._modules.pop()

    def _function(self, kind: str, *arguments: Any, **_: Any) -> Observation:
        if self.model is not None and self._is_watched():
            module = self._modules[-1]
            # A tanh inside an approximate GELU is meant to saturate.
            if type(module) not in KINDS and "gelu" not in type(module).__name__.lower():
                yield from self._call(f"{self._names.of_module(module)}.{kind}", kind, arguments[:1])

    def _call(self, name: str, kind: str | None, inputs: Any) -> Observation:
        self._calls[name] += 1
        if self._calls[name] > MOST_CALLS:
            return (yield)
        if self._calls[name] > 1:
            name = f"{name}_{self._calls[name]}"
        self._offer(f"{name}_input", f"{kind}_input" if kind else "activation", inputs)
        outputs = yield
        self._offer(f"{name}_output", "relu_output" if kind == "relu" else "activation", outputs)
        return outputs

    def _offer(self, name: str, role: str, values: Any) -> None:
        if role in stream.roles:
            for number, tensor in enumerate(tensors_in(values)):
                rank = tensor.dim()
                axis = {"unit_axis": 1 if self._channels_first else rank - 1} if rank > 1 else {}
                offer([(f"{name}_{number}", role, tensor)], **axis)

    def _restore(self) -> None:
        while self._displaced:
            owner, name, original = self._displaced.pop()
            if original is None:
                delattr(owner, name)
            else:
                setattr(owner, name, original)
