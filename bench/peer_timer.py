"""`python peer_timer.py NAME MODEL` does for another engine what time_engine does for Clary's.

It also takes the line "answers FILE", and prints the answers to that file's texts.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import engines
from pipeline import Pipeline

# isort: split
import numpy as np


@lru_cache(1)
def loaded(shape: engines.Shape) -> Any:
    """Only OpenVINO gains from knowing the shape."""
    name, model = sys.argv[1:]
    return engines.load(name, model, shape=shape) if shape else Pipeline(name, model)


def median_milliseconds(action: Callable[[], object], seconds: float) -> float:
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def texts_of(file: str) -> list[str]:
    return [json.loads(line)["text"] for line in Path(file).read_text().splitlines()]


def time_shape(seconds: float, batch: int, tokens: int) -> float:
    engine = loaded((batch, tokens)) if sys.argv[1].startswith("OpenVINO") else loaded(None).engine
    ids = np.random.default_rng(0).integers(1000, 20000, (batch, tokens))
    return median_milliseconds(partial(engine, ids, np.ones_like(ids)), seconds)


def time_texts(seconds: float, at_a_time: int, file: str) -> float:
    pipeline, inputs = loaded(None), texts_of(file)

    def answer_all() -> None:
        for first in range(0, len(inputs), at_a_time):
            pipeline(inputs[first : first + at_a_time])

    return median_milliseconds(answer_all, seconds)


if __name__ == "__main__":
    for line in sys.stdin:
        result: object
        match line.split(maxsplit=3):
            case ["shape", seconds, batch, tokens]:
                result = time_shape(float(seconds), int(batch), int(tokens))
            case ["texts", seconds, at_a_time, file]:
                result = time_texts(float(seconds), int(at_a_time), file.strip())
            case _:
                result = loaded(None)(texts_of(line.removeprefix("answers").strip()))
        print(json.dumps(result, default=np.ndarray.tolist), flush=True)
