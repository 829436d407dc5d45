"""Names PyTorch's tensors as smdebug does, and sends those that are wanted."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any, Iterable
from weakref import WeakKeyDictionary

import torch
from torch import nn

from .stream import stream


def is_readable(value: Any) -> bool:
    """False of the fake, sharded, quantised, nested and complex, and of devices that compute lazily."""
    return (
        type(value) in (torch.Tensor, nn.Parameter)
        and value.device.type in ("cpu", "cuda", "mps")
        and value.layout in (torch.strided, torch.sparse_coo)
        and not (value.is_quantized or value.is_nested or value.is_complex())
    )


def tensors_in(value: Any) -> list[Any]:
    """The readable tensors of a value, or of its lists and mappings."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, (list, tuple)):
        return [tensor for item in value[:32] for tensor in tensors_in(item)]
    return [value] if is_readable(value) else []


def array_of(tensor: Any) -> Any:
    """Shares the memory of a dense tensor on the CPU, if NumPy has its type."""
    tensor = tensor.detach()
    tensor = (tensor.to_dense() if tensor.is_sparse else tensor).cpu()
    if tensor.is_floating_point() and tensor.dtype not in (torch.float16, torch.float32, torch.float64):
        tensor = tensor.float()
    return tensor.resolve_neg().numpy()


def offer(tensors: list[tuple[str, str, Any]], gradient_scale: Any = None, **members: Any) -> None:
    """Sends those of the (name, role, tensor) that the writer wants."""
    readable = [entry for entry in tensors if entry[1] in stream.roles and is_readable(entry[2])]
    for name, role, tensor in stream.wanted(readable):
        if role == "gradient" and gradient_scale is not None:
            tensor = tensor.detach().float() / float(gradient_scale)
        if tensor.dtype == torch.bfloat16 and not tensor.is_sparse:
            stream.tensor(name, role, array_of(tensor.detach().view(torch.int16)), "bf16", **members)
        else:
            stream.tensor(name, role, array_of(tensor), **members)


def unwrapped(module: Any) -> Any:
    """The model inside DistributedDataParallel, DataParallel and torch.compile's wrapper."""
    while True:
        if isinstance(module, (nn.DataParallel, nn.parallel.DistributedDataParallel)):
            module = module.module
        elif type(module).__name__ == "OptimizedModule":
            module = module._orig_mod
        else:
            return module


class Names:
    """Modules keep their names for the whole run. Nothing is stored on them, and none is kept alive."""

    def __init__(self) -> None:
        # A module's model, such as Net or Net_2, and its path in that model.
        self._places: WeakKeyDictionary[Any, tuple[str, str]] = WeakKeyDictionary()
        self._classes: Counter[str] = Counter()
        self._first = ""

    def add(self, model: Any) -> None:
        if model not in self._places:
            kind = model.original_name if isinstance(model, torch.jit.ScriptModule) else type(model).__name__
            self._classes[kind] += 1
            title = kind if self._classes[kind] == 1 else f"{kind}_{self._classes[kind]}"
            self._first = self._first or title
            for path, module in model.named_modules():
                self._places.setdefault(module, (title, path))

    def of_module(self, module: Any) -> str:
        title, path = self._places.get(module, (type(module).__name__, ""))
        return title if not path else path if title == self._first else f"{title}_{path}"

    def of_parameters(self, models: Iterable[Any]) -> list[tuple[str, Any]]:
        named: dict[int, tuple[str, Any]] = {}
        for model in models:
            title, path = self._places[model]
            for name, parameter in model.named_parameters(prefix=path):
                named.setdefault(id(parameter), (f"{title}_{name}", parameter))
        return list(named.values())


def offer_parameters(named: list[tuple[str, Any]], gradient_scale: Any = None) -> None:
    """Leaves out the frozen and the unused, which are not expected to change."""
    trainable = [(name, weight) for name, weight in named if weight.requires_grad and is_readable(weight)]
    used = [(name, weight) for name, weight in trainable if weight.grad is not None]
    weights = [(name, "weight" if weight.dim() > 1 else "bias", weight) for name, weight in used or trainable]
    offer(weights + [(f"gradient/{name}", "gradient", weight.grad) for name, weight in used], gradient_scale)
