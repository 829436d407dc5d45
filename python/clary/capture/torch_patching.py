"""Observers for PyTorch, which keep out of the way of its tracers and compilers."""

from __future__ import annotations

import inspect
from types import ModuleType
from typing import Any, Callable

import torch

from . import patching

# Older versions lack some of these; `bool()` is False.
compiler = getattr(torch, "compiler", None)
is_compiling = getattr(compiler, "is_dynamo_compiling", None) or getattr(compiler, "is_compiling", bool)
is_exporting = getattr(compiler, "is_compiling", bool)
is_transforming = getattr(torch._C, "_are_functorch_transforms_active", bool)
dispatch_modes = getattr(torch._C, "_len_torch_dispatch_stack", bool)
set_frame_compiler: Callable[[Any], Any] = bool


def is_eager() -> bool:
    """Whether tensors have values that may be read now."""
    return not (
        torch._C._get_tracing_state()
        or is_exporting()
        or is_transforming()
        or dispatch_modes()
        or (torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())
    )


def uncompiled(function: Callable[..., Any], *arguments: Any) -> Any:
    """Past a graph break, torch.compile takes up every function that is called."""
    previous = set_frame_compiler(None)
    try:
        return function(*arguments)
    finally:
        set_frame_compiler(previous)


def hide_from_compiler(dynamo: ModuleType) -> None:
    global set_frame_compiler
    set_frame_compiler = torch._C._dynamo.eval_frame.set_eval_frame
    for function in (uncompiled, patching.observed(print, print)):  # type: ignore[arg-type]
        dynamo.eval_frame.skip_code(function.__code__)


def observed(original: Any, observer: Callable[..., patching.Observation]) -> Any:
    call = patching.observed(original, observer, hidden=is_compiling, run=uncompiled)
    if inspect.isbuiltin(original):
        # TorchScript knows operators by their identity, so it must know this one too.
        torch.jit._builtins._register_builtin(call, f"aten::{original.__name__}")
        call.__qualname__ = original.__name__
    return call


def observe(owner: Any, name: str, observer: Callable[..., patching.Observation]) -> None:
    if getattr(getattr(owner, name), "clary_observer", None) != observer:
        setattr(owner, name, observed(getattr(owner, name), observer))
