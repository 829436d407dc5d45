"""Helpers for comparing with the Hugging Face libraries."""

import csv
import gzip

from harness import data_file


def hub_tokenizer_files(model):
    from huggingface_hub import snapshot_download

    return snapshot_download(
        model, allow_patterns=["config.json", "tokenizer*.json", "vocab.*", "merges.txt"]
    )


def without_scores(answer):
    """The answer with its scores taken out, and the scores."""
    if isinstance(answer, dict):
        return {key: value for key, value in answer.items() if key != "score"}, [float(answer["score"])]
    parts = [without_scores(item) for item in answer]
    return [rest for rest, _ in parts], [score for _, scores in parts for score in scores]


def table_rows(name, **dialect):
    path = data_file(name)
    with (gzip.open if name.endswith(".gz") else open)(path, "rt", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t" if ".tsv" in name else ",", **dialect))
