"""Adds a callback to Keras's fit and evaluate."""

from __future__ import annotations

import functools
import inspect
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from .identity import identity_of
from .keras_graph import FunctionTaps, SessionTaps, weight_names
from .patching import Observation, observe
from .stream import now, stream


class Recorder:
    """Makes a step of each batch of one call of fit or evaluate."""

    # The identity of the inputs that fit was last given.
    training_set: int | None = None

    def __init__(self, model: Any, package: str, is_fit: bool, inputs: Any) -> None:
        import tensorflow as tf

        identity = identity_of(*tf.nest.flatten(inputs)[:1])
        if is_fit:
            Recorder.training_set = identity
        # A score on the training set is no leak.
        self.with_rows = is_fit or identity != Recorder.training_set
        self.model = model
        self.eager = tf.executing_eagerly()
        self.backend = import_module(f"{package}.backend")
        self.taps = FunctionTaps.of(model) if self.eager else SessionTaps(model)
        self.tracker: Any = None
        self.sums_before = (0.0, 0.0)

    def begin(self, mode: str) -> None:
        stream.step(mode, now())
        self.sums_before = self.loss_sums()
        if mode == "TRAIN" and {"weight", "bias"} & stream.roles:
            weights = [
                (name, "weight" if len(weight.shape) > 1 else "bias", weight)
                for name, _, weight in weight_names(self.model)
            ]
            for name, role, weight in stream.wanted(weights):
                stream.tensor(
                    name, role, np.asarray(weight.numpy() if self.eager else self.backend.get_value(weight))
                )
        self.taps.begin(mode)

    def end(self, logs: dict[str, Any]) -> None:
        total, count = np.subtract(self.loss_sums(), self.sums_before)
        if count > 0:
            stream.loss("loss", total / count, count)
        elif "loss" in logs:
            stream.loss("loss", float(np.mean(logs["loss"])), int(logs.get("size", 0)))
        metrics = [(name, "metric", logs[name]) for name in logs if name not in ("loss", "batch", "size")]
        for name, role, value in stream.wanted(metrics):
            stream.tensor(name, role, np.atleast_1d(value))
        self.taps.end(self.with_rows)
        stream.flush()

    def loss_sums(self) -> tuple[float, float]:
        """The loss in the logs is the epoch's mean so far; a batch's is what it adds to the mean's sums."""
        if self.tracker is None and self.eager:
            means = (metric for metric in self.model.metrics if hasattr(metric, "total"))
            self.tracker = next((metric for metric in means if metric.name == "loss"), None)
        if self.tracker is None:
            return 0.0, 0.0
        return float(self.tracker.total.numpy()), float(self.tracker.count.numpy())


@functools.lru_cache(maxsize=None)
def callback_class(package: str) -> Any:
    base: Any = import_module(f"{package}.callbacks").Callback

    class ClaryCapture(base):
        def __init__(self, recorder: Recorder) -> None:
            super().__init__()
            self.recorder = recorder
            self._supports_tf_logs = True

        def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
            stream.guarded(self.recorder.begin, "TRAIN")

        def on_test_batch_begin(self, batch: int, logs: Any = None) -> None:
            stream.guarded(self.recorder.begin, "EVAL")

        def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
            stream.guarded(self.recorder.end, logs or {})

        on_test_batch_end = on_train_batch_end

    return ClaryCapture


def add_callback(package: str, method: Any, *arguments: Any, **options: Any) -> Observation:
    try:
        call = inspect.signature(method).bind(*arguments, **options)
    except TypeError:
        return
    callbacks = call.arguments.get("callbacks") or []
    # fit hands evaluate a CallbackList, which has the callback already.
    if not isinstance(callbacks, (list, tuple)) or not stream.start():
        return
    callback = callback_class(package)
    if not any(isinstance(other, callback) for other in callbacks):
        recorder = Recorder(arguments[0], package, method.__name__.startswith("fit"), call.arguments.get("x"))
        # First, so that it sees the logs and weights as the batch left them.
        call.arguments["callbacks"] = [callback(recorder), *callbacks]
        try:
            yield call.args, call.kwargs
        finally:
            recorder.taps.close()


def install(module: ModuleType) -> None:
    model = next(
        getattr(module, name) for name in ("Model", "TensorFlowTrainer", "Trainer") if name in vars(module)
    )
    package = module.__name__.replace(".backend.", ".engine.").split(".engine.")[0]
    for name in ("fit", "evaluate", "fit_generator", "evaluate_generator"):
        if name in vars(model):
            observe(model, name, functools.partial(add_callback, package, vars(model)[name]))
