"""What is sent about a batch's examples, whatever the framework: their fingerprints and their classes."""

from __future__ import annotations

from typing import Any

import numpy as np

from .stream import stream

MOST_CLASSES = 1000
MOST_EXAMPLES = 4096
MOST_PIXELS = 4096


def mixed(values: np.ndarray) -> np.ndarray:
    """Scatters 64-bit values, and leaves zero as it is."""
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        values = values * np.uint64(factor)
        values ^= values >> np.uint64(31)
    return values


def thinned(batch: Any) -> Any:
    """A row for each example of an array or tensor; of an image, evenly spread pixels."""
    rows = batch[:MOST_EXAMPLES]
    rows = rows.reshape(len(rows), -1)
    return rows[:, :: rows.shape[1] // MOST_PIXELS | 1] if len(batch.shape) > 3 else rows


def send_rows(inputs: list[np.ndarray], mask: np.ndarray | None = None) -> None:
    """Takes thinned inputs. Zeros and what is masked add nothing, so that padding does not count."""
    prints = np.zeros(len(inputs[0]), np.uint64)
    for number, rows in enumerate(inputs):
        whole = rows.dtype.kind in "iub"
        bits = (rows if whole else rows.astype(np.float32).view(np.uint32)).astype(np.uint64)
        places = np.arange(1, rows.shape[1] + 1, dtype=np.uint64)
        if mask is not None and mask.shape == rows.shape:
            bits, places = (bits + np.uint64(1)) * (mask != 0), np.cumsum(mask != 0, axis=1, dtype=np.uint64)
        prints += (mixed(bits) * (mixed(places + np.uint64(number << 32)) | np.uint64(1))).sum(axis=1)
    stream.send("rows", prints.tobytes())


def send_classes(true: np.ndarray, predicted: np.ndarray) -> None:
    """Leaves out the examples whose true class is negative."""
    true, predicted = true.ravel(), predicted.ravel()
    kept = np.flatnonzero(true >= 0)[:MOST_EXAMPLES]
    if len(kept):
        stream.send("classes", np.concatenate([true[kept], predicted[kept]]).astype("<i8").tobytes())


def send_binary_classes(targets: np.ndarray, positive: np.ndarray) -> None:
    """Only for one yes-or-no answer an example: several labels, pixels and soft targets are not classes."""
    if targets.size == len(targets) == positive.size and np.isin(targets, (0, 1)).all():
        send_classes(targets, positive)
