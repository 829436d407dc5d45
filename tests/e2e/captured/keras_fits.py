"""Keras as people use it, for TensorFlow 1.15 and later."""

import hashlib
import random

import cases
import numpy as np
import tensorflow as tf

keras = tf.keras
layers = keras.layers


def seed():
    random.seed(0)
    np.random.seed(0)
    if hasattr(keras.utils, "set_random_seed"):
        keras.utils.set_random_seed(0)
    else:
        tf.set_random_seed(0)


def outcome(model, **seen):
    return dict(seen, digest=hashlib.sha256(b"".join(w.tobytes() for w in model.get_weights())).hexdigest())


def plain():
    x, y = np.random.randn(24, 6).astype("float32"), np.random.randint(3, size=24)
    hidden = layers.Dense(8, activation="relu", name="hidden")
    model = keras.Sequential(
        [keras.Input((6,)), hidden, layers.Dropout(0.2), layers.Dense(3, activation="softmax")]
    )
    model.compile(
        optimizer=keras.optimizers.SGD(0.5), loss="sparse_categorical_crossentropy", metrics=["accuracy"]
    )
    weights = []

    class Watcher(keras.callbacks.Callback):
        def on_train_batch_begin(self, batch, logs=None):
            weights.append(hidden.get_weights()[0].tolist())

    history = model.fit(
        x[:16], y[:16], 4, 2, 0, [Watcher()], validation_data=(x[16:], y[16:]), shuffle=False
    ).history
    last = -np.log(model.predict(x[16:], verbose=0)[np.arange(8), y[16:]]).reshape(2, 4).mean(1)
    epochs = [float(loss) for loss in history["loss"]]
    return outcome(
        model, epochs=epochs, weights=weights, last_evaluation=last.tolist(), labels=y[:16].tolist()
    )


def embedding():
    x, y = np.random.randint(20, size=(16, 5)), np.random.randint(2, size=(16, 1)).astype("float32")
    stack = [layers.Embedding(20, 4), layers.Flatten(), layers.Dense(4, trainable=False), layers.Dense(1)]
    model = keras.Sequential([keras.Input((5,)), *stack])
    model.compile(optimizer="adam", loss=keras.losses.BinaryCrossentropy(from_logits=True))
    model.fit(x, y, batch_size=4, verbose=0, shuffle=False)
    return outcome(model, evaluation=float(model.evaluate(x, y, batch_size=16, verbose=0)))


if __name__ == "__main__":
    cases.run([plain, embedding], seed)
