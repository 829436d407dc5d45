"""Counts the texts that Hugging Face's fast tokenizers cut."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from .patching import Observation, observe
from .stream import stream

counts = {"cut": 0, "rows": 0, "limit": 0}


def count_text(tokenizer: Any, encoding: Any, *_: Any, **options: Any) -> Observation:
    yield
    limit = tokenizer.backend_tokenizer.truncation
    counts["rows"] += 1
    # A script that asks for the overflow loses nothing.
    if limit and not options.get("return_overflowing_tokens") and encoding.overflowing:
        counts["cut"] += 1
        counts["limit"] = limit["max_length"]
    elif limit and not counts["cut"]:
        counts["limit"] = limit["max_length"]
    stream.fact_for_next_step("truncation", dict(counts))


def install(module: ModuleType) -> None:
    for member in list(vars(module).values()):
        if isinstance(member, type) and "_convert_encoding" in vars(member):
            observe(member, "_convert_encoding", count_text)
