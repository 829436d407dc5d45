"""Tells data sets apart without keeping them alive."""

from __future__ import annotations

import itertools
import weakref
from contextlib import suppress
from typing import Any

_numbers = itertools.count()
_living: dict[int, int] = {}


def identity_of(*candidates: Any) -> int:
    """Like id(), but never given to another object. A list has none, so the next candidate stands for it."""
    for candidate in candidates:
        with suppress(TypeError):
            if id(candidate) not in _living:
                weakref.finalize(candidate, _living.pop, id(candidate))
                _living[id(candidate)] = next(_numbers)
            return _living[id(candidate)]
    return next(_numbers)
