"""The data of the held-out runs. Each split is training inputs, validation inputs, then their targets."""

import csv
import gzip
import os
import random
from pathlib import Path
from typing import Any

import numpy as np

Split = list[Any]


def rows(name: str, delimiter: str) -> list[dict[str, str]]:
    quoting: Any = csv.QUOTE_NONE if name.startswith("sst2") else csv.QUOTE_MINIMAL
    with gzip.open(Path(os.environ["CLARY_TEST_DATA"]) / name, "rt", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter, quoting=quoting))


def split(x: Any, y: Any, scale: bool = False) -> Split:
    order = np.random.RandomState(7).permutation(len(x))
    validation, train = np.split(order, [len(x) // 5])
    if scale:
        x = (x - x[train].mean(0)) / x[train].std(0)
    x = x.astype("float32") if x.dtype.kind == "f" else x
    return [x[train], x[validation], y[train], y[validation]]


def bundled(name: str, scale: bool = True) -> Split:
    from sklearn import datasets

    x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    if name == "digits":
        return split(x / 16 if scale else x, y)
    return split(x, y.astype("float32")[:, None] if name == "diabetes" else y, scale)


def air(scale: bool = True, drop_missing: bool = True) -> Split:
    """Fine particles from the other readings of the hour."""
    columns = ["PM2.5", "PM10", "SO2", "NO2", "CO", "O3", "TEMP", "PRES", "DEWP", "WSPM"]
    hours = rows("prsa/PRSA_Data_Dongsi_20130301-20170228.csv.gz", ",")[::12]
    table = np.array([[float(hour[column].replace("NA", "nan")) for column in columns] for hour in hours])
    table = table[~np.isnan(table if drop_missing else table[:, :1]).any(1)]
    if scale:
        table = (table - np.nanmean(table, 0)) / np.nanstd(table, 0)
    return split(table[:, 1:], table[:, :1].astype("float32"))


def reviews(count: int) -> list[tuple[str, int]]:
    """Distinct clothing reviews, 1 for good and 0 for bad."""
    found = {
        row["review_body"]: int(row["sentiment"] == "1")
        for row in rows("reviews/sentiment-train.tsv.gz", "\t")
        if row["sentiment"] != "0"
    }
    return random.Random(3).sample(list(found.items()), count)


def phrases(count: int) -> list[tuple[str, int]]:
    found = {row["sentence"].strip(): int(row["label"]) for row in rows("sst2/train.tsv.gz", "\t")}
    return random.Random(5).sample([item for item in found.items() if 4 < len(item[0].split()) < 13], count)


def review_tokens(count: int = 3500, length: int = 40) -> Split:
    """Ids below 1,000, with 0 for padding and 1 for a rare word."""
    from collections import Counter

    texts, labels = zip(*reviews(count), strict=True)
    words = [text.lower().replace(".", " ").replace("!", " ").split()[:length] for text in texts]
    common = Counter(word for text in words for word in text).most_common(998)
    ids = {word: index + 2 for index, (word, _) in enumerate(common)}
    tokens = [[ids.get(word, 1) for word in text] + [0] * (length - len(text)) for text in words]
    return split(np.array(tokens), np.array(labels))
