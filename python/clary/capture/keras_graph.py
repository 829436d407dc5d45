"""Gets gradients, activations and examples out of the graph that Keras runs for a batch."""

from __future__ import annotations

import functools
from collections import Counter
from typing import Any, Callable

import numpy as np

from . import examples
from .patching import Observation, observe
from .stream import stream

LARGEST_INPUT = 16384


def weight_names(model: Any) -> list[tuple[str, str, Any]]:
    """smdebug's names for each trainable weight and for its gradient, and the weight."""
    named = []
    seen: Counter[str] = Counter()
    for weight in model.trainable_weights if model.built else ():
        path, colon, output = getattr(weight, "path", weight.name).partition(":")
        seen[path] += 1
        path += f"_{seen[path]}" if seen[path] > 1 else ""
        layer = path.split("/")[-2:][0]
        named.append((f"{layer}/weights/{path}{colon}{output}", f"gradients/{path}Grad", weight))
    return named


def observe_keras(instance: Any, method: str, observer: Callable[..., Observation]) -> None:
    """Observes a method in the most basic of Keras's own classes that has it."""
    for owner in reversed(type(instance).__mro__):
        if method in vars(owner) and "keras" in owner.__module__:
            observe(owner, method, observer)
            # AutoGraph is to call the observer as it is, not convert it.
            vars(owner)[method].autograph_info__ = None
            return


class SessionTaps:
    """TensorFlow 1 seeds an operator by its place in the graph, so nothing is added: more is fetched."""

    gradients: dict[int, Any] = {}

    def __init__(self, model: Any) -> None:
        self.model = model
        self.fetched: list[tuple[str, Any]] = []
        self.values: dict[Any, np.ndarray] = {}
        if getattr(model, "optimizer", None) is not None:
            observe_keras(model.optimizer, "get_gradients", self.note_gradients)

    @classmethod
    def note_gradients(cls, optimizer: Any, loss: Any, params: Any) -> Observation:
        gradients = yield
        if isinstance(gradients, list):
            cls.gradients.update(zip(map(id, params), gradients))

    def begin(self, mode: str) -> None:
        import tensorflow as tf

        function = getattr(self.model, "train_function", None)
        if mode == "TRAIN" and "gradient" in stream.roles and hasattr(function, "fetch_callbacks"):
            named = [
                (name, "gradient", self.gradients.get(id(weight)))
                for _, name, weight in weight_names(self.model)
            ]
            dense = [
                entry
                for entry in named
                if isinstance(entry[2], tf.Tensor) and entry[2].graph is self.model.total_loss.graph
            ]
            for name, _, gradient in stream.wanted(dense):
                self.fetched.append((name, gradient))
                self.model.train_function.fetches.append(gradient)
                self.model.train_function.fetch_callbacks[gradient] = functools.partial(
                    self.values.__setitem__, name
                )

    def end(self, with_rows: bool) -> None:
        for name, value in self.values.items():
            stream.tensor(name, "gradient", np.asarray(value))
        self.close()

    def close(self) -> None:
        for _, gradient in self.fetched:
            self.model.train_function.fetches.remove(gradient)
            self.model.train_function.fetch_callbacks.pop(gradient, None)
        self.fetched.clear()
        self.values.clear()


class FunctionTaps:
    """Adds calls back to Python as TensorFlow 2 traces a step. Those for large tensors run only if wanted."""

    # One for the process, because a traced function outlives the call of fit that made it.
    shared: FunctionTaps | None = None

    def __init__(self) -> None:
        self.models: list[Any] = []
        self.with_rows = True
        self.mode: str | None = None
        self.relu_outputs: list[tuple[str, int, Any]] = []
        self.arrived: list[Callable[[], None]] = []

    @classmethod
    def of(cls, model: Any) -> FunctionTaps:
        taps = cls.shared = cls.shared or cls()
        taps.models.append(model)
        observe_keras(model, "compute_loss", taps.tap_examples)
        layer = next(base for base in type(model).__mro__ if base.__name__ == "Layer")
        observe(layer, "__call__", taps.note_layer)
        vars(layer)["__call__"].autograph_info__ = None
        # The optimiser inside a LossScaleOptimizer gets unscaled gradients, and none that overflowed.
        optimizer = getattr(model, "optimizer", None)
        optimizer = getattr(optimizer, "inner_optimizer", optimizer)
        if hasattr(optimizer, "apply"):
            observe_keras(optimizer, "apply", taps.tap_lists)
        else:
            observe_keras(optimizer, "apply_gradients", taps.tap_pairs)
        return taps

    def begin(self, mode: str) -> None:
        self.mode = mode

    def end(self, with_rows: bool) -> None:
        arrived, self.arrived, self.mode, self.relu_outputs = self.arrived, [], None, []
        self.with_rows = with_rows
        for send in arrived:
            send()

    def close(self) -> None:
        self.models.pop()
        self.mode, self.arrived, self.relu_outputs = None, [], []

    def can_tap(self) -> bool:
        """XLA cannot call Python, and a replica sees only its share."""
        import tensorflow as tf
        from tensorflow.python.ops.control_flow_util import GraphOrParentsInXlaContext

        return not (
            self.mode is None
            or tf.distribute.has_strategy()
            or getattr(self.models[-1], "jit_compile", getattr(self.models[-1], "_jit_compile", False))
            or (not tf.executing_eagerly() and GraphOrParentsInXlaContext(tf.compat.v1.get_default_graph()))
        )

    def call_back(self, send: Callable[..., None], tensors: list[Any]) -> Any:
        import tensorflow as tf

        def receive(*arrays: np.ndarray) -> bool:
            # This is one of TensorFlow's threads, so the sending waits for the end of the batch.
            if self.mode and stream.on and len(self.arrived) < 64:
                self.arrived.append(functools.partial(send, *map(np.array, arrays)))
            return True

        dense = [tf.stop_gradient(tf.convert_to_tensor(tensor)) for tensor in tensors]
        return tf.numpy_function(
            receive, [tf.cast(x, tf.float32) if x.dtype == tf.bfloat16 else x for x in dense], tf.bool
        )

    def note_layer(*arguments: Any, **_: Any) -> Observation:
        self, layer = arguments[:2]
        activation = getattr(getattr(layer, "activation", None), "__name__", "")
        if self.mode == "TRAIN" and (activation == "relu" or type(layer).__name__ == "ReLU"):
            output = yield
            if is_dense(output) and output.shape.rank > 1:
                first = getattr(layer, "data_format", "") == "channels_first"
                self.relu_outputs.append(
                    (f"{layer.name}/outputs/relu_output", 1 if first else output.shape.rank - 1, output)
                )

    def tap_pairs(self, optimizer: Any, grads_and_vars: Any, *rest: Any, **options: Any) -> Observation:
        if self.can_tap():
            pairs = list(grads_and_vars)
            # The iterator is spent, so the call must go on with the list whatever happens here.
            stream.guarded(self.tap_gradients, pairs)
            yield (optimizer, pairs, *rest), options

    def tap_lists(self, optimizer: Any, grads: Any, trainable_variables: Any = None) -> Observation:
        if self.can_tap() and isinstance(grads, (list, tuple)) and not optimizer.loss_scale_factor:
            self.tap_gradients(list(zip(grads, trainable_variables or optimizer._trainable_variables)))
            yield

    def tap_gradients(self, pairs: list[tuple[Any, Any]]) -> None:
        import tensorflow as tf

        names = {id(weight): name for _, name, weight in weight_names(self.models[-1])}
        outputs, self.relu_outputs = self.relu_outputs, []
        tapped = [
            (name, "relu_output", {"unit_axis": axis}, x) for name, axis, x in outputs if is_in_reach(x)
        ]
        tapped += [
            (names[id(weight)], "gradient", {}, x)
            for x, weight in pairs
            if x is not None and id(weight) in names
        ]
        labels = [entry[:3] for entry in tapped]

        def send(*arrays: np.ndarray) -> None:
            offers = {
                name: (name, role, (array, members)) for (name, role, members), array in zip(labels, arrays)
            }
            for name, role, (array, members) in stream.wanted(list(offers.values())):
                stream.tensor(name, role, array, **members)

        def is_wanted() -> bool:
            return self.mode == "TRAIN" and not stream.roles.isdisjoint(("gradient", "relu_output"))

        if tapped:
            wanted = tf.reshape(tf.numpy_function(is_wanted, [], tf.bool), [])
            tf.cond(
                wanted,
                lambda: self.call_back(send, [entry[3] for entry in tapped]),
                lambda: tf.constant(False),
            )

    def tap_examples(
        self, model: Any, x: Any = None, y: Any = None, y_pred: Any = None, *_: Any, **__: Any
    ) -> Observation:
        import tensorflow as tf

        if self.can_tap():
            inputs = [tensor for tensor in tf.nest.flatten(x) if is_dense(tensor)]
            if inputs and all(row_size(tensor) <= LARGEST_INPUT for tensor in inputs):
                self.call_back(self.send_inputs, inputs)
            if is_dense(y) and is_dense(y_pred) and row_size(y_pred) <= LARGEST_INPUT:
                self.call_back(functools.partial(send_answers, getattr(model, "loss", None)), [y, y_pred])
            yield

    def send_inputs(self, *inputs: np.ndarray) -> None:
        for entry in stream.wanted([(f"inputs_{number}", "input", x) for number, x in enumerate(inputs)]):
            stream.tensor(*entry)
        if (
            self.with_rows
            and stream.reads.get("rows")
            and all(x.size and len(x) == len(inputs[0]) for x in inputs)
        ):
            examples.send_rows([examples.thinned(x) for x in inputs])


def is_dense(value: Any) -> bool:
    import tensorflow as tf

    is_number = isinstance(value, tf.Tensor) and (value.dtype.is_floating or value.dtype.is_integer)
    return is_number and bool(value.shape.rank)


def row_size(tensor: Any) -> int:
    return int(np.prod([size or 1 for size in tensor.shape.as_list()[1:]]))


def is_in_reach(tensor: Any) -> bool:
    """False of a tensor that was made inside a loop, a branch or another function."""
    import tensorflow as tf

    if tf.executing_eagerly():
        return hasattr(tensor, "_numpy")
    graph = tf.compat.v1.get_default_graph()
    while graph is not None and graph is not getattr(tensor, "graph", None):
        graph = getattr(graph, "outer_graph", None)
    return graph is not None


def send_answers(loss: Any, labels: np.ndarray, scores: np.ndarray) -> None:
    for entry in stream.wanted([("labels", "label", labels), ("predictions", "prediction", scores)]):
        stream.tensor(*entry)
    name = (loss if isinstance(loss, str) else getattr(loss, "__name__", type(loss).__name__)).lower()
    if not stream.reads.get("classes") or "crossentropy" not in name or not scores.size:
        return
    if "binary" in name:
        examples.send_binary_classes(labels, scores > (0 if loss_takes_logits(loss) else 0.5))
    elif scores.shape[-1] <= examples.MOST_CLASSES:
        true = labels if "sparse" in name else labels.argmax(-1)
        if true.size * scores.shape[-1] == scores.size:
            examples.send_classes(true, scores.argmax(-1))


def loss_takes_logits(loss: Any) -> bool:
    return bool(getattr(loss, "_fn_kwargs", {}).get("from_logits"))
