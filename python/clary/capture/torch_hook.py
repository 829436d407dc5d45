"""Observes PyTorch's modules, losses, backward passes, optimisers and loaders.

Only classes and functions are patched. A model carries no hook, so it is pickled, copied and scripted as
ever, and keeps the fast paths that hooks turn off.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import torch
from torch import nn

from . import torch_activations
from .identity import identity_of
from .patching import FAILED, Observation
from .stream import now, stream
from .torch_batch import CRITERIA, Criterion, is_scalar
from .torch_patching import is_eager, observe
from .torch_steps import Steps
from .torch_tensors import is_readable, unwrapped


def loss_in(output: Any) -> Any:
    """A module's scalar result, or the loss where transformers' models put it."""
    if isinstance(output, Mapping):
        output = output.get("loss")
    elif isinstance(output, tuple) and output:
        output = output[0]
    return output if is_scalar(output) and output.dim() == 0 else None


class TorchHook:
    def __init__(self) -> None:
        self.steps = Steps()
        self.activations = torch_activations.Activations(self.steps.names, self.is_watched)
        self.thread = threading.main_thread().ident
        self.in_module = self.in_optimizer = False
        # In a backward pass or a loader, where what is called is no pass of its own.
        self.busy = False
        # The last loss that a GradScaler scaled: the result's identity, the loss and the scale.
        self.scaled: tuple[int, Any, Any] = (0, None, None)

    def is_watched(self) -> bool:
        return not self.busy and threading.get_ident() == self.thread and is_eager()

    def module(*arguments: Any, **options: Any) -> Observation:
        # Unnamed, because a model's own keywords may be any.
        self, module, arguments = arguments[0], arguments[1], arguments[2:]
        if self.in_module:
            model = self.activations.model
            if model is not None and module is not model and self.is_watched():
                yield from self.activations.module(module, arguments)
        elif self.is_watched():
            self.in_module = True
            try:
                yield from self.outermost_module(unwrapped(module), arguments, options)
            finally:
                self.in_module = False

    def outermost_module(
        self, module: Any, arguments: tuple[Any, ...], options: dict[str, Any]
    ) -> Observation:
        weight = next(module.parameters(), None)
        is_criterion = isinstance(module, nn.modules.loss._Loss) or type(module).__name__.endswith("Loss")
        is_model = weight is not None and not weight.is_meta and not (is_criterion and self.steps.batch)
        in_step = is_model and self.steps.before_pass(module, arguments, options)
        batch = self.steps.batch
        if batch is None or not (is_model or is_criterion):
            return
        first_loss, start = len(batch.losses), now()
        if in_step and not stream.roles.isdisjoint(torch_activations.ROLES):
            output = yield from self.activations.watch(module, arguments)
        else:
            output = yield
        batch.phases.append(("forward", start, now()))
        loss = loss_in(output)
        if loss is not None:
            batch.add_module_loss(type(module).__name__, loss, first_loss)

    def criterion(self, criterion: Criterion, *arguments: Any, **_: Any) -> Observation:
        batch = self.steps.batch
        if batch and len(arguments) > criterion.reduction_at and self.is_watched():
            result = yield
            if all(map(is_readable, (result, *arguments[:2]))):
                batch.add_criterion(criterion, arguments, result)

    def backward(self, tensors: Any, *_: Any, **__: Any) -> Observation:
        if self.in_module or not self.is_watched():
            return
        objective = tensors[0] if isinstance(tensors, (list, tuple)) and len(tensors) == 1 else tensors
        (identity, unscaled, scale), self.scaled = self.scaled, (0, None, None)
        was_scaled = identity == id(objective)
        self.steps.before_backward(unscaled if was_scaled else objective)
        start, self.busy = now(), True
        result = yield
        self.busy = False
        stream.phase("backward", start, now())
        if result is not FAILED:
            self.steps.after_backward(scale if was_scaled else None)

    def new_optimizer(self, optimizer: Any, *_: Any, **__: Any) -> Observation:
        if (yield) is not FAILED:
            self.steps.optimizers.add(optimizer)
            observe(type(optimizer), "step", self.optimizer_step)
            if not (self.in_module or self.in_optimizer or self.busy):
                self.thread = threading.get_ident()

    def optimizer_step(self, optimizer: Any, closure: Any = None, *_: Any, **__: Any) -> Observation:
        if self.in_optimizer or self.in_module or not self.is_watched():
            return
        self.steps.optimizers.add(optimizer)
        if callable(closure):
            self.steps.closure_owner = optimizer
        else:
            self.steps.before_update(optimizer)
        start, self.in_optimizer = now(), True
        yield
        self.in_optimizer, self.steps.closure_owner = False, None
        # What follows a closure's last backward pass is the optimiser's own time.
        stream.phase("optimizer", max(start, stream.last_phase_end), now())
        self.steps.after_update(optimizer)

    def scale(self, scaler: Any, outputs: Any) -> Observation:
        scaled = yield
        if scaler.is_enabled() and is_scalar(outputs):
            self.scaled = id(scaled), outputs, scaler._scale

    def scaler_step(self, scaler: Any, optimizer: Any, *_: Any, **__: Any) -> Observation:
        if self.is_watched():
            yield
            self.steps.after_update(optimizer, skipped=True)

    def fetch(self, iterator: Any) -> Observation:
        if self.in_module or not self.is_watched():
            return
        self.steps.before_fetch()
        start, self.busy = now(), True
        batch = yield
        self.busy = False
        dataset = None if batch is FAILED else identity_of(iterator._dataset, iterator._index_sampler)
        self.steps.after_fetch(dataset, start)
        if batch is not FAILED and iterator._num_yielded == 1:
            self.steps.workers = iterator._num_workers

    def compile(self, *_: Any, **__: Any) -> Observation:
        self.activations.leave_functions_alone()
        yield


def install(_: ModuleType) -> None:
    hook = TorchHook()
    observe(nn.Module, "__call__", hook.module)
    for owner, name, criterion in CRITERIA:
        observe(owner, name, functools.partial(hook.criterion, criterion))
    observe(torch.autograd, "backward", hook.backward)
    observe(torch.optim.Optimizer, "__init__", hook.new_optimizer)
    scaler = getattr(torch.amp, "GradScaler", None) or torch.cuda.amp.GradScaler
    observe(scaler, "scale", hook.scale)
    observe(scaler, "step", hook.scaler_step)
    observe(torch.utils.data.dataloader._BaseDataLoaderIter, "__next__", hook.fetch)
    observe(torch.autograd.profiler.profile, "_prepare_trace", hook.steps.operators.give_way)
    if hasattr(torch, "compile"):
        observe(torch, "compile", hook.compile)
    # A profiler left running grows without end, and crashes the interpreter's exit.
    stream.undoings.append(hook.steps.operators.stop)
    stream.last_words.append(hook.steps.finish)
