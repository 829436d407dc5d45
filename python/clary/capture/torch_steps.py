"""Works out, from the calls that a PyTorch script makes, where its steps begin and which are evaluation."""

from __future__ import annotations

import weakref
from collections import deque
from typing import Any

import torch

from .stream import now, stream
from .torch_batch import Batch, Loss, is_scalar, rescaled_from
from .torch_checks import Optimizers, has_gradient, parameters_of, random_layers, witness_among
from .torch_operators import Operators
from .torch_tensors import Names, offer_parameters

# With no optimiser step after so many backward passes, none is coming.
LONGEST_ACCUMULATION = 128


class TrainingStep:
    def __init__(self) -> None:
        # A set that keeps the order of the passes.
        self.models: weakref.WeakKeyDictionary[Any, None] = weakref.WeakKeyDictionary()
        self.optimizers: set[int] = set()
        # The backward passes that await an optimiser, and a parameter that holds their gradient.
        self.accumulated = 0
        self.witness: Any = None
        self.complete = False


class Steps:
    def __init__(self) -> None:
        self.names = Names()
        self.optimizers = Optimizers()
        self.operators = Operators()
        self.batch: Batch | None = None
        self.closure_owner: Any = None
        self.workers: int | None = None
        self._step: TrainingStep | None = None
        self._fetches: deque[tuple[str, int, int]] = deque(maxlen=256)
        self._dataset: int | None = None
        self._learners: weakref.WeakSet[Any] = weakref.WeakSet()
        self._training_sets: deque[int] = deque(maxlen=64)
        self._training_input: Any = lambda: None
        self._training_loss = ""
        self._has_trained = False
        self._trains_in_eval_mode = False
        self._recent_optimizers: deque[int] = deque(maxlen=3)
        self._without_optimizer = False
        self._random_batches = 0
        self._random_layers: list[str] = []

    def before_fetch(self) -> None:
        if self._step and self._step.optimizers and not self._step.accumulated:
            self._step.complete = True
        if self.batch and self.batch.expected_mode != "TRAIN":
            self._end_evaluation()

    def after_fetch(self, dataset: int | None, start: int) -> None:
        """`dataset` is None when the loader has run out."""
        self._dataset = dataset
        if dataset is None:
            self._fetches.clear()
        else:
            self._fetches.append(("data", start, now()))

    def before_pass(self, model: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
        """Says whether the pass belongs to the step that the writer has open."""
        differentiable = torch.is_grad_enabled() and any(
            weight.requires_grad for weight in model.parameters()
        )
        self.names.add(model)
        if self.batch and self._ends_batch(self.batch, model, differentiable):
            self._end_evaluation()
        batch = self._held_batch()
        if model not in batch.modules:
            batch.modules.append(model)
        if not (differentiable or (not batch.differentiable and self._learns(model))):
            return False
        if differentiable and not batch.differentiable:
            # What came before was a teacher, a feature extractor or a target.
            batch.model, batch.expected_mode, batch.differentiable = None, None, True
            batch.losses.clear()
        if batch.model is None:
            batch.model, batch.model_name = model, self.names.of_module(model)
            batch.in_training_mode = model.training
            batch.set_inputs(arguments, options)
            self._expect(batch)
        if batch.expected_mode != "TRAIN" and not batch.random_layers:
            batch.random_layers = random_layers(model, self.names)
        return batch.expected_mode is not None

    def before_backward(self, objective: Any) -> None:
        self.optimizers.before_backward()
        batch = self._held_batch()
        loss = None
        if is_scalar(objective):
            loss = rescaled_from(objective, batch.losses) or Loss("", objective.detach(), None)
        self._end_training_batch(batch, loss)

    def after_backward(self, gradient_scale: Any) -> None:
        step = self._step
        assert step
        step.accumulated += 1
        if self.closure_owner is not None:
            self._offer_parameters(step, self.closure_owner)
        elif (
            self._without_optimizer
            or not self.optimizers
            or (step.accumulated >= LONGEST_ACCUMULATION and not self._recent_optimizers)
        ):
            self._without_optimizer = step.complete = True
            self._offer_parameters(step, None, gradient_scale)
        elif step.accumulated == 1:
            step.witness = witness_among([weight for model in step.models for weight in model.parameters()])
        stream.flush()

    def before_update(self, optimizer: Any) -> None:
        batch = self.batch
        if batch and batch.differentiable and not (self._step and self._step.accumulated):
            # The gradients came from autograd.grad, or from nowhere.
            self._end_training_batch(batch, batch.losses[0] if batch.losses else None)
        elif batch and self._step:
            self.batch = None
        if self._step is None or id(optimizer) in self._step.optimizers:
            self._begin("TRAIN", None)
        assert self._step
        # GradScaler leaves a fused optimiser to unscale its gradients, and to skip those that overflowed.
        if not getattr(optimizer, "found_inf", False):
            self._offer_parameters(self._step, optimizer, getattr(optimizer, "grad_scale", None))

    def after_update(self, optimizer: Any, skipped: bool = False) -> None:
        step = self._step
        if step is None or id(optimizer) in step.optimizers:
            return
        if not skipped:
            self.optimizers.after_step(optimizer, self.names, list(step.models))
        step.optimizers.add(id(optimizer))
        step.accumulated, step.witness, self._without_optimizer = 0, None, False
        recent = self._recent_optimizers
        recent.append(id(optimizer))
        # Two optimisers that take turns, as a GAN's do, share a step.
        step.complete = not (len(recent) == 3 and recent[0] == recent[2] and recent[1] not in step.optimizers)
        if step.complete:
            self.operators.stop()
        stream.flush()

    def finish(self) -> None:
        if self.batch and self.batch.expected_mode != "TRAIN":
            self._end_evaluation()
        self.operators.stop()

    def _held_batch(self) -> Batch:
        if self.batch is None:
            self.batch = Batch(self._dataset)
        self.batch.phases.extend(self._fetches)
        self._fetches.clear()
        self._dataset = None
        return self.batch

    def _learns(self, model: Any) -> bool:
        if model in self._learners:
            return True
        trainable = [id(weight) for weight in model.parameters() if weight.requires_grad]
        return bool(trainable) and not self.optimizers.parameter_ids().isdisjoint(trainable)

    def _ends_batch(self, batch: Batch, model: Any, differentiable: bool) -> bool:
        """Whether the held batch was an evaluation that ended before this pass."""
        if batch.expected_mode == "TRAIN":
            return False
        if not differentiable:
            if batch.differentiable and self._trains_in_eval_mode:
                return False
            return model in batch.modules and (bool(batch.losses) or batch.dataset is None)
        if batch.dataset is not None or batch.model is None:
            return False
        if batch.differentiable:
            return model in batch.modules and (bool(batch.losses) or model.training != batch.in_training_mode)
        return model in batch.modules or bool(batch.losses) or not batch.in_training_mode

    def _expect(self, batch: Batch) -> None:
        """Begins the step before its pass when the mode is all but sure, so that activations can be sent."""
        if batch.differentiable:
            familiar = batch.dataset in self._training_sets
            unknown = batch.dataset is None or not self._has_trained
            if (familiar or unknown) if batch.in_training_mode else (familiar and self._trains_in_eval_mode):
                batch.expected_mode = "TRAIN"
                self._join_training_step(batch)
        elif not batch.in_training_mode and not (
            self._step and self._step.accumulated and not self._step.complete
        ):
            batch.expected_mode = "EVAL"
            self._begin("EVAL", batch)

    def _join_training_step(self, batch: Batch) -> TrainingStep:
        step = self._step
        if (
            step
            and step.witness is not None
            and self.closure_owner is None
            and not has_gradient(step.witness)
        ):
            # The gradients were cleared, and no optimiser had used them.
            self._without_optimizer = step.complete = True
        if step is None or step.complete:
            self._begin("TRAIN", batch)
        assert self._step
        return self._step

    def _begin(self, mode: str, batch: Batch | None) -> None:
        self.operators.stop()
        self._step = TrainingStep() if mode == "TRAIN" else None
        distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
        if torch.utils.data.get_worker_info() or (distributed and torch.distributed.get_rank()):
            stream.stop()
        if stream.step(mode, batch.phases[0][1] if batch and batch.phases else now()):
            self.operators.start()
        if self.workers is not None and mode == "TRAIN" and stream.reads.get("timeline"):
            stream.send("loader", workers=self.workers)
        self.workers = None

    def _end_training_batch(self, batch: Batch, loss: Loss | None) -> None:
        self.batch = None
        step = self._join_training_step(batch)
        for model in batch.modules if batch.differentiable else ():
            step.models[model] = None
        if batch.differentiable:
            self._learners.add(batch.model)
            self._trains_in_eval_mode = not batch.in_training_mode
        if batch.dataset is not None and batch.dataset not in self._training_sets:
            self._training_sets.append(batch.dataset)
        if batch.inputs:
            self._training_input = weakref.ref(batch.inputs[0])
        self._has_trained = True
        self._training_loss = loss.name if loss else ""
        batch.send(loss)

    def _end_evaluation(self) -> None:
        batch, self.batch = self.batch, None
        assert batch
        repeated = bool(batch.inputs) and batch.inputs[0] is self._training_input()
        if batch.expected_mode is None:
            if (batch.model is None and not batch.losses) or (repeated and batch.in_training_mode):
                return
            self._begin("EVAL", batch)
        losses = [loss for loss in batch.losses if loss.name == self._training_loss] or batch.losses
        batch.send(losses[0] if losses else None)
        if batch.model is not None and self._has_trained:
            if batch.random_layers:
                self._random_batches += 1
                self._random_layers = batch.random_layers
            stream.fact("training_mode", {"batches": self._random_batches, "layers": self._random_layers})
        self.operators.stop()
        stream.flush()

    def _offer_parameters(self, step: TrainingStep, optimizer: Any, gradient_scale: Any = None) -> None:
        if stream.roles.isdisjoint(("weight", "bias", "gradient")):
            return
        named = self.names.of_parameters(step.models)
        if optimizer is not None:
            own = {id(weight): (number, weight) for number, weight in enumerate(parameters_of(optimizer))}
            others = self.optimizers.parameter_ids() - own.keys()
            named = [(name, weight) for name, weight in named if id(weight) not in others]
            for _, weight in named:
                own.pop(id(weight), None)
            loose = [(number, weight) for number, weight in own.values() if weight.grad is not None]
            named += [(f"{type(optimizer).__name__}_parameter_{number}", weight) for number, weight in loose]
        offer_parameters(named, gradient_scale)
