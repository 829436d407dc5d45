"""The models and the real text that the engines are compared on. No scored text calibrates or trains."""

import csv
import json
import random
from functools import cache
from pathlib import Path
from typing import Any

import common

# isort: split
from huggingface_hub import hf_hub_download
from tokenizers import BertWordPieceTokenizer

NER = "dslim/bert-base-NER"
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
Entity = tuple[str, int, int]


def tokenizer_of(model: str) -> Any:
    return BertWordPieceTokenizer(hf_hub_download(model, "vocab.txt"), lowercase=model == EMBEDDER)


def tagged_sentences(name: str) -> list[tuple[str, set[Entity]]]:
    sentences = []
    for block in (common.DATA / name).read_text().strip().split("\n\n"):
        text = ""
        entities: list[Entity] = []
        for word, tag in (line.split("\t") for line in block.splitlines() if line.strip()):
            start, end = len(text), len(text) + len(word)
            if tag[0] == "I" and entities and entities[-1][::2] == (tag[2:], start - 1):
                start = entities.pop()[1]
            if tag != "O":
                entities.append((tag[2:], start, end))
            text += word + " "
        sentences.append((text.strip(), set(entities)))
    return sentences


@cache
def wikigold_halves() -> list[list[tuple[str, set[Entity]]]]:
    """The file is in the order of its articles, so the halves share few names. The second is scored."""
    sentences = tagged_sentences("ner/wikigold/wikigold.conll")
    return [sentences[: len(sentences) // 2], sentences[len(sentences) // 2 :]]


def similar_pairs(part: str) -> list[tuple[str, str, float]]:
    with open(common.DATA / f"sts/{part}.csv", newline="") as file:
        return [(row["sentence1"], row["sentence2"], float(row["score"])) for row in csv.DictReader(file)]


def calibration(model: str) -> list[str]:
    chosen = (
        [pair[0] for pair in similar_pairs("train")]
        if model == EMBEDDER
        else [text for text, _ in wikigold_halves()[0]]
    )
    return random.Random(0).sample(chosen, len(chosen))


def timed(model: str) -> list[str]:
    """In an order whose every stretch has about the same mean length, however few an engine gets to."""
    chosen = (
        [pair[0] for pair in similar_pairs("dev")]
        if model == EMBEDDER
        else [text for text, _ in wikigold_halves()[1]]
    )
    ranked = list(enumerate(sorted(chosen, key=len)))
    return [text for _, text in sorted(ranked, key=lambda entry: spread_out(entry[0], len(ranked)))]


def spread_out(rank: int, count: int) -> str:
    return f"{rank * 4096 // count:012b}"[::-1]


def write_texts(name: str, chosen: list[str], key: str = "text", **beside: object) -> Path:
    common.WORK.mkdir(parents=True, exist_ok=True)
    (common.WORK / name).write_text("".join(json.dumps({key: text} | beside) + "\n" for text in chosen))
    return common.WORK / name
