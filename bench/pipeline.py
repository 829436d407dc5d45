"""From texts to entities or vectors on another engine: Rust's tokenizer, batches by length, NumPy."""

import json
from pathlib import Path
from typing import Any

import common
import engines
import texts

# isort: split
import numpy as np
from huggingface_hub import hf_hub_download

# A pass costs about as much as this many more tokens would.
PASS_COST = 16
BATCH_TOKENS = 1024


def groups_of(lengths: list[int]) -> list[list[int]]:
    """Starts a new batch where padding would cost more than another pass."""
    groups: list[list[int]] = [[]]
    padding = 0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        group = groups[-1]
        padding += len(group) * (lengths[index] - lengths[group[-1]]) if group else 0
        if group and (padding > PASS_COST or (len(group) + 1) * lengths[index] > BATCH_TOKENS):
            groups.append([])
            padding = 0
        groups[-1].append(index)
    return groups


class Pipeline:
    def __init__(self, name: str, model: str, threads: int = common.CORES) -> None:
        self.engine = engines.load(name, model, threads)
        self.tokenizer = texts.tokenizer_of(model)
        self.tokenizer.enable_truncation(512)
        self.finish = self.entities if model == texts.NER else self.vector
        self.labels = json.loads(Path(hf_hub_download(model, "config.json")).read_text()).get("id2label")

    def __call__(self, inputs: list[str]) -> list[Any]:
        encoded = (
            self.tokenizer.encode_batch(inputs) if len(inputs) > 1 else [self.tokenizer.encode(inputs[0])]
        )
        lengths = list(map(len, encoded))
        answers: list[Any] = [None] * len(inputs)
        for group in groups_of(lengths):
            ids = np.zeros((len(group), lengths[group[-1]]), np.int64)
            mask = np.zeros_like(ids)
            for row, index in enumerate(group):
                ids[row, : lengths[index]] = encoded[index].ids
                mask[row, : lengths[index]] = 1
            for index, rows in zip(group, self.engine(ids, mask), strict=True):
                answers[index] = self.finish(inputs[index], encoded[index], rows[: lengths[index]])
        return answers

    def vector(self, text: str, encoded: Any, states: Any) -> Any:
        total = states.sum(0)
        return total / np.sqrt(total @ total)

    def entities(self, text: str, encoded: Any, logits: Any) -> list[dict[str, Any]]:
        """Each word has the label of its first token."""
        scores = (1 / np.exp(logits - logits.max(1, keepdims=True)).sum(1)).tolist()
        found: list[dict[str, Any]] = []
        last_word, kind = None, ""
        for word, label, score, (start, end) in zip(
            encoded.word_ids, logits.argmax(1).tolist(), scores, encoded.offsets, strict=True
        ):
            if word is None:
                continue
            tag = self.labels[str(label)]
            if word != last_word and tag != f"I-{kind}" and (kind := tag[2:]):
                found.append({"entity_group": kind, "score": score, "start": start})
            if kind:
                found[-1] |= {"end": end, "word": text[found[-1]["start"] : end]}
            last_word = word
        return found
