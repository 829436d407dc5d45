"""Keras's fit on scikit-learn's digits. Model-written."""

from cases import faulty, healthy


def fit(
    depth: int = 2,
    activation: str = "relu",
    optimizer: str = "Adam",
    rate: float = 3e-3,
    norm: bool = False,
    bias: float = 0,
) -> None:
    from sklearn.datasets import load_digits
    from tensorflow import keras

    keras.utils.set_random_seed(0)
    x, y = load_digits(return_X_y=True)
    model = keras.Sequential([keras.Input((64,))])
    for _ in range(depth):
        model.add(keras.layers.Dense(32, activation, bias_initializer=keras.initializers.Constant(bias)))
        if norm:
            model.add(keras.layers.BatchNormalization())
    model.add(keras.layers.Dense(10, "softmax"))
    model.compile(getattr(keras.optimizers, optimizer)(rate), "sparse_categorical_crossentropy")
    model.fit(x / 16, y, epochs=4, validation_split=0.2, verbose=0)


healthy("keras_mlp", fit, keras=True)
healthy("keras_batch_norm", lambda: fit(norm=True, optimizer="SGD", rate=0.1), keras=True)
faulty("keras_deep_sigmoid", "VanishingGradient", lambda: fit(12, "sigmoid", "SGD", 0.01), keras=True)
faulty("keras_negative_biases", "DeadRelu", lambda: fit(bias=-3), keras=True)
