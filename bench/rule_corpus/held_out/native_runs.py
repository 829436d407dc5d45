"""Fine-tuning with `clary train`."""

import csv
from collections.abc import Callable
from functools import partial

from cases import become_clary, faulty, healthy
from real_data import phrases, reviews


def fit(load: Callable[[int], list[tuple[str, int]]], count: int, *options: str, leaked: int = 0) -> None:
    rows = load(count + 80)
    for name, part in {"train.csv": rows[:count], "validation.csv": rows[count - leaked :][:80]}.items():
        with open(name, "w", newline="") as file:
            csv.writer(file).writerows([("text", "label"), *part])
    become_clary(
        "train",
        "--model=sentence-transformers/all-MiniLM-L6-v2",
        "--train=train.csv",
        "--validation=validation.csv",
        "--output=model",
        *options,
    )


healthy("native_phrases", partial(fit, phrases, 400, "--epochs=2", "--seed=81"))
healthy(
    "native_small_batches",
    partial(fit, phrases, 480, "--epochs=2", "--batch-size=8", "--learning-rate=5e-5", "--seed=82"),
)
healthy(
    "native_frozen",
    partial(fit, phrases, 400, "--epochs=3", "--freeze-encoder", "--learning-rate=1e-2", "--seed=83"),
)
faulty(
    "native_short_limit",
    "HeavyTruncation",
    partial(fit, reviews, 240, "--epochs=2", "--max-length=12", "--seed=84"),
)
faulty("native_overlap", "ValidationLeak", partial(fit, phrases, 240, "--epochs=2", "--seed=85", leaked=24))
faulty(
    "native_huge_rate",
    "CollapsedPredictions WeightUpdateRatio",
    partial(fit, phrases, 320, "--epochs=3", "--learning-rate=2e-2", "--seed=86"),
)
