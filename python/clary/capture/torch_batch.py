"""What is seen of one batch. It is held until a backward pass, or the lack of one, tells its mode."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch

from . import examples
from .stream import stream
from .torch_tensors import array_of, is_readable, offer, tensors_in


class Criterion(NamedTuple):
    name: str
    # Where the operator takes its reduction; the label to ignore, if any, comes next.
    reduction_at: int
    classes: str = ""
    threshold: float = 0


# The operators under torch.nn.functional's losses, which modules and functions both reach.
CRITERIA = [
    (torch._C._nn, "cross_entropy_loss", Criterion("CrossEntropyLoss", 3, "many")),
    (torch._C._nn, "nll_loss_nd", Criterion("NLLLoss", 3, "many")),
    (torch._C._nn, "binary_cross_entropy", Criterion("BCELoss", 3, "two", 0.5)),
    (torch, "binary_cross_entropy_with_logits", Criterion("BCEWithLogitsLoss", 4, "two")),
    (torch._C._nn, "mse_loss", Criterion("MSELoss", 2)),
    (torch._C._nn, "l1_loss", Criterion("L1Loss", 2)),
    (torch._C._nn, "smooth_l1_loss", Criterion("SmoothL1Loss", 2)),
    (torch._C._nn, "huber_loss", Criterion("HuberLoss", 2)),
]
MEAN, SUM = 1, 2
RESCALINGS = ("MulBackward", "DivBackward", "MeanBackward", "SumBackward", "ToCopyBackward", "CloneBackward")
MOST_HELD = 64


class Loss(NamedTuple):
    name: str
    value: Any
    mark: Any
    examples: Any = None
    summed: bool = False


def is_scalar(value: Any) -> bool:
    return is_readable(value) and value.numel() == 1 and value.is_floating_point()


def mark_of(tensor: Any) -> Any:
    """Tells a node of the graph later on. Holding the node itself would keep a whole pass in memory."""
    return None if tensor.grad_fn is None else tensor.grad_fn.metadata.setdefault("clary", object())


def rescaled_from(tensor: Any, losses: list[Loss]) -> Loss | None:
    """The loss that `tensor` is a multiple of, as after a division for gradient accumulation."""
    node = tensor.grad_fn
    while node is not None:
        for loss in losses:
            if loss.mark is not None and loss.mark is node.metadata.get("clary"):
                return loss
        sources = [source for source, _ in node.next_functions if source is not None]
        is_wrapper = "DDPSink" in node.name() or "GatherBackward" in node.name()
        if not (is_wrapper or (len(sources) == 1 and node.name().startswith(RESCALINGS))):
            break
        node = sources[0] if sources else None
    return None


class Batch:
    def __init__(self, dataset: int | None) -> None:
        # The identity of the data set that a DataLoader has just taken it from.
        self.dataset = dataset
        self.modules: list[Any] = []
        # The first of them that learns, and its name and inputs.
        self.model: Any = None
        self.model_name = ""
        self.inputs: list[Any] = []
        self.mask: Any = None
        self.differentiable = False
        self.in_training_mode = False
        self.random_layers: list[str] = []
        self.expected_mode: str | None = None
        self.losses: list[Loss] = []
        self.phases: deque[tuple[str, int, int]] = deque(maxlen=4 * MOST_HELD)
        self._answers: tuple[Criterion, Any, Any, int] | None = None

    def set_inputs(self, arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
        named = arguments[0] if arguments and isinstance(arguments[0], Mapping) else options
        if is_readable(named.get("input_ids")):
            inputs = [named["input_ids"]]
        else:
            inputs = tensors_in(
                [arguments, [options[key] for key in options if "label" not in key and "mask" not in key]]
            )
        self.inputs = [
            tensor for tensor in inputs if tensor.dim() and tensor.numel() and not tensor.is_sparse
        ]
        self.mask = named.get("attention_mask")

    def add_criterion(self, criterion: Criterion, arguments: tuple[Any, ...], result: Any) -> None:
        scores, targets = arguments[0].detach(), arguments[1].detach()
        reduction, ignored = (*arguments[criterion.reduction_at :], -100)[:2]
        count: Any = targets.numel()
        if criterion.classes == "many":
            count = (
                count // scores.shape[scores.dim() > 1]
                if targets.is_floating_point()
                else (targets != ignored).sum()
            )
        if self._answers is None or (criterion.classes and not self._answers[0].classes):
            self._answers = criterion, scores, targets, ignored
        if reduction in (MEAN, SUM) and len(self.losses) < MOST_HELD:
            # A copy, because scripts divide their loss in place. Sums become means, so that modes compare.
            value = result.detach().float() / count if reduction == SUM else result.detach().clone()
            self.losses.append(Loss(criterion.name, value, mark_of(result), count, reduction == SUM))

    def add_module_loss(self, name: str, result: Any, first: int) -> None:
        """A module's own loss replaces its criteria, those from `first` on, unless it is one of them."""
        inner = self.losses[first:]
        if len(inner) == 1 and (
            rescaled_from(result, inner)
            if result.grad_fn
            else inner[0].summed or float(inner[0].value) == float(result)
        ):
            return
        if first < MOST_HELD:
            self.losses[first:] = [Loss(name, result.detach().clone(), mark_of(result))]

    def send(self, loss: Loss | None) -> None:
        for phase in self.phases:
            stream.phase(*phase)
        count = len(self.inputs[0]) if self.inputs else None
        if loss:
            count = count if loss.examples is None else int(loss.examples)
            # The mean over no labels is NaN, which says nothing about the model.
            if count != 0:
                stream.loss(f"{loss.name}_output_0" if loss.name else "loss", float(loss.value), count)
        offer(
            [
                (f"{self.model_name}_input_{number}", "input", tensor)
                for number, tensor in enumerate(self.inputs)
            ]
        )
        if self.inputs and stream.reads.get("rows"):
            self._send_rows()
        if self._answers:
            criterion, scores, targets, ignored = self._answers
            name = criterion.name
            offer([(f"{name}_input_0", "prediction", scores), (f"{name}_input_1", "label", targets)])
            if criterion.classes and scores.dim() and scores.numel() and stream.reads.get("classes"):
                send_classes(criterion, scores, targets, ignored)

    def _send_rows(self) -> None:
        first = self.inputs[0]
        inputs = [first] + [x for x in self.inputs[1:] if len(x) == len(first) and x.dtype != torch.bool]
        mask = (
            array_of(examples.thinned(self.mask)) if is_readable(self.mask) and self.mask.dim() == 2 else None
        )
        examples.send_rows([array_of(examples.thinned(x.detach())) for x in inputs], mask)


def send_classes(criterion: Criterion, scores: Any, targets: Any, ignored: int) -> None:
    if criterion.classes == "two":
        if targets.numel() == len(targets):
            examples.send_binary_classes(array_of(targets), array_of(scores > criterion.threshold))
    elif scores.dim() > 1 and scores.shape[1] <= examples.MOST_CLASSES:
        true = (
            targets.argmax(1)
            if targets.is_floating_point()
            else targets.long().masked_fill(targets == ignored, -1)
        )
        # Evenly spread over the tokens or pixels, before the costly argmax.
        stride = true.numel() // (4 * examples.MOST_EXAMPLES) | 1
        predicted = scores.movedim(1, -1).reshape(-1, scores.shape[1])[::stride].argmax(1)
        examples.send_classes(array_of(true.reshape(-1)[::stride]), array_of(predicted))
