"""Puts an observer around a function without changing what the function does.

An observer is a generator. It gets the call's arguments, runs up to its `yield` before the call, and gets
the result there, or FAILED. One that returns without yielding is not told the result. One that yields
(arguments, options) has the call made with those.
"""

from __future__ import annotations

import functools
from typing import Any, Callable, Generator

from .stream import stream

Observation = Generator[Any, Any, Any]
FAILED = object()
UNINTERESTED = object()


def advance(observation: Observation, value: Any) -> Any:
    try:
        return observation.send(value)
    except StopIteration:
        return UNINTERESTED


def before(observer: Callable[..., Observation], arguments: Any, options: Any) -> tuple[Any, Any]:
    try:
        observation = observer(*arguments, **options)
    except TypeError:
        # The function itself will say what is wrong with the call.
        return None, UNINTERESTED
    return observation, stream.guarded(advance, observation, None)


def after(observation: Observation, result: Any) -> None:
    stream.guarded(advance, observation, result)
    observation.close()


def observed(
    original: Any,
    observer: Callable[..., Observation],
    hidden: Callable[[], bool] = bool,
    run: Callable[..., Any] = lambda function, *arguments: function(*arguments),
) -> Any:
    """Calls made while `hidden()` go straight through. The observer is called by way of `run`."""

    @functools.wraps(original)
    def call(*arguments: Any, **options: Any) -> Any:
        if hidden() or not stream.on:
            return original(*arguments, **options)
        observation, request = run(before, observer, arguments, options)
        if request is UNINTERESTED:
            return original(*arguments, **options)
        if request:
            arguments, options = request
        result = FAILED
        try:
            result = original(*arguments, **options)
            return result
        finally:
            run(after, observation, result)

    call.clary_observer = observer  # type: ignore[attr-defined]
    return call


def observe(owner: Any, name: str, observer: Callable[..., Observation]) -> None:
    original = getattr(owner, name)
    if getattr(original, "clary_observer", None) != observer:
        setattr(owner, name, observed(original, observer))
