"""Keras's compile and fit."""

from collections.abc import Callable
from functools import partial
from typing import Any

from cases import faulty, healthy
from real_data import Split, air, bundled, review_tokens

digits = partial(bundled, "digits")
CLASSES = "sparse_categorical_crossentropy"


def fit(
    build: Callable[[Any], list[Any]],
    load: Callable[[], Split],
    optimiser: str,
    rate: float,
    loss: str,
    epochs: int,
    seed: int,
) -> None:
    from tensorflow import keras

    keras.utils.set_random_seed(seed)
    x, held_x, y, held_y = load()
    model = keras.Sequential([keras.Input(x.shape[1:]), *build(keras.layers)])
    model.compile(
        getattr(keras.optimizers, optimiser)(rate), loss, metrics=["mae" if loss == "mse" else "accuracy"]
    )
    model.fit(x, y, epochs=epochs, validation_data=(held_x, held_y), verbose=2)


def dense(widths: list[int], activation: str, outputs: int, last: str | None) -> Callable[[Any], list[Any]]:
    return lambda layers: [
        *(layers.Dense(width, activation) for width in widths),
        layers.Dense(outputs, last),
    ]


def cnn(layers: Any) -> list[Any]:
    return [
        layers.Reshape((8, 8, 1)),
        layers.Conv2D(16, 3, activation="relu"),
        layers.MaxPooling2D(),
        layers.Flatten(),
        layers.Dropout(0.25),
        layers.Dense(10, "softmax"),
    ]


def bag(layers: Any) -> list[Any]:
    return [
        layers.Embedding(1000, 16),
        layers.GlobalAveragePooling1D(),
        layers.Dense(16, "relu"),
        layers.Dense(1, "sigmoid"),
    ]


def case(name: str, rules: str, *arguments: Any) -> None:
    run = partial(fit, *arguments)
    if rules:
        faulty(f"keras_{name}", rules, run, keras=True)
    else:
        healthy(f"keras_{name}", run, keras=True)


case("cnn", "", cnn, digits, "Adam", 3e-3, CLASSES, 6, 71)
case("bag", "", bag, review_tokens, "RMSprop", 2e-3, "binary_crossentropy", 4, 72)
case("air", "", dense([32, 32], "relu", 1, None), air, "Adam", 1e-3, "mse", 5, 73)
case(
    "cancer",
    "",
    dense([16], "tanh", 1, "sigmoid"),
    partial(bundled, "breast_cancer"),
    "SGD",
    0.05,
    "binary_crossentropy",
    12,
    74,
)
case(
    "diverging_regression",
    "ExplodingTensor",
    dense([64, 64], "relu", 1, None),
    partial(bundled, "diabetes"),
    "SGD",
    0.1,
    "mse",
    10,
    75,
)
case(
    "sigmoid_unscaled",
    "SaturatedActivation",
    dense([32], "sigmoid", 3, "softmax"),
    partial(bundled, "wine", False),
    "Adam",
    1e-3,
    CLASSES,
    25,
    76,
)
case(
    "deep_sigmoid",
    "VanishingGradient",
    dense([24] * 14, "sigmoid", 10, "softmax"),
    digits,
    "SGD",
    0.01,
    CLASSES,
    4,
    77,
)
case(
    "softmax_of_one",
    "CollapsedPredictions",
    dense([16], "relu", 1, "softmax"),
    partial(bundled, "breast_cancer"),
    "Adam",
    1e-3,
    "binary_crossentropy",
    10,
    78,
)
