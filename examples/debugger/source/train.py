"""A Keras classifier of reviews, with far too many sigmoid layers for its gradient to get through."""

import argparse
import csv
import os
import zlib

import numpy as np
import tensorflow as tf

parser = argparse.ArgumentParser()
parser.add_argument("--layers", type=int)
options = parser.parse_known_args()[0]

with open(
    os.path.join(os.environ["SM_CHANNEL_TRAINING"], "reviews.csv"), newline="", encoding="utf-8"
) as file:
    rows = list(csv.DictReader(file))
features = np.zeros((len(rows), 512), np.float32)
for index, row in enumerate(rows):
    features[index, [zlib.crc32(word.encode()) % 512 for word in row["review"].lower().split()]] = 1
labels = np.array([["negative", "neutral", "positive"].index(row["sentiment"]) for row in rows])

hidden = [tf.keras.layers.Dense(16, activation="sigmoid") for _ in range(options.layers)]
model = tf.keras.Sequential([*hidden, tf.keras.layers.Dense(3, activation="softmax")])
model.compile(tf.keras.optimizers.SGD(0.05), "sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(features, labels, batch_size=16, epochs=5, validation_split=0.1, verbose=2)
