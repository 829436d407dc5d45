"""The facts about a training loop that no tensor shows."""

from __future__ import annotations

import sys
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

from torch import nn

from .stream import stream
from .torch_tensors import Names, is_readable


def parameters_of(optimizer: Any) -> list[Any]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


def has_gradient(parameter: Any) -> bool:
    gradient = parameter.grad
    return gradient is not None and bool((gradient._values() if gradient.is_sparse else gradient).any())


def witness_among(parameters: list[Any]) -> Any:
    """A small parameter whose gradient is not zero, and so will show when the gradients are cleared."""
    last = islice((parameter for parameter in reversed(parameters) if is_readable(parameter.grad)), 4)
    return next(filter(has_gradient, sorted(last, key=lambda parameter: parameter.numel())), None)


class Optimizers:
    """The living optimisers, and whether each one's gradients are cleared between its steps."""

    class Record:
        witness: Any = None
        backward_passes = 0
        stale_steps = 0
        steps = 0

    def __init__(self) -> None:
        self._records: WeakKeyDictionary[Any, Optimizers.Record] = WeakKeyDictionary()

    def __len__(self) -> int:
        return len(self._records)

    def add(self, optimizer: Any) -> Optimizers.Record:
        return self._records.setdefault(optimizer, self.Record())

    def parameter_ids(self) -> set[int]:
        return {id(parameter) for optimizer in self._records for parameter in parameters_of(optimizer)}

    def before_backward(self) -> None:
        for record in self._records.values():
            if record.witness is not None:
                record.backward_passes += 1
                if not has_gradient(record.witness):
                    record.witness = None

    def after_step(self, optimizer: Any, names: Names, models: list[Any]) -> None:
        if not stream.reads.get("facts"):
            return
        record = self.add(optimizer)
        record.stale_steps = (
            record.stale_steps + 1 if record.witness is not None and record.backward_passes else 0
        )
        record.witness, record.backward_passes = witness_among(parameters_of(optimizer)), 0
        stream.fact("stale_gradients", max(other.stale_steps for other in self._records.values()))
        record.steps += 1
        # These libraries give the optimiser copies of the parameters.
        if (record.steps < 4 or record.steps % 16 == 0) and not {
            "deepspeed",
            "apex.amp",
        } & sys.modules.keys():
            known = self.parameter_ids()
            stream.fact(
                "unoptimized",
                [
                    name
                    for name, parameter in names.of_parameters(models)
                    if parameter.requires_grad and parameter.grad is not None and id(parameter) not in known
                ],
            )


def random_layers(model: Any, names: Names) -> list[str]:
    """The dropout and batch norm that are active. In a model in eval() they are so on purpose."""
    return [
        names.of_module(module)
        for module in (model.modules() if model.training else ())
        if module.training
        and (
            (isinstance(module, nn.modules.dropout._DropoutNd) and module.p > 0)
            or (isinstance(module, nn.modules.batchnorm._BatchNorm) and module.track_running_stats)
        )
    ]
