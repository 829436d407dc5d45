"""Tokens per second of processor time: `clary tokenize` beside Hugging Face tokenizers.

The texts are the training reviews. Clary's time includes reading the file and printing JSON, and the peer's
is `encode_batch` alone, so the ratio understates the difference. Loading is left out.
"""

import csv
import gzip
import os
import resource
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import common

os.environ["TOKENIZERS_PARALLELISM"] = "false"

from huggingface_hub import hf_hub_download
from texts import write_texts
from tokenizers import Tokenizer

MODELS = ["google-bert/bert-base-uncased", "FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"]
REPEATS = 1 if common.QUICK else 3
BATCH_SIZE = 256


def children_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def best_time(action: Callable[[], object], clock: Callable[[], float]) -> float:
    times = []
    for _ in range(REPEATS):
        start = clock()
        action()
        times.append(clock() - start)
    return min(times)


def clary_time(*arguments: str | Path) -> float:
    command: list[str | Path] = [common.BUILD / "clary", "tokenize", *arguments]
    return best_time(lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True), children_time)


def compare(model: str, texts: list[str], rows_path: Path) -> None:
    path = Path(hf_hub_download(model, "tokenizer.json"))
    peer: Any = Tokenizer.from_file(str(path))
    peer.no_truncation()
    peer.no_padding()

    def count_tokens() -> int:
        batches = (texts[start : start + BATCH_SIZE] for start in range(0, len(texts), BATCH_SIZE))
        return sum(len(encoding) for batch in batches for encoding in peer.encode_batch(batch))

    tokens = count_tokens()
    peer_rate = tokens / best_time(count_tokens, time.process_time)
    loading = clary_time(path.parent, "a")
    rate = tokens / (clary_time(path.parent, "--input", rows_path) - loading)
    common.print_row(model.split("/")[1], f"{rate:,.0f}", f"{peer_rate:,.0f}", f"{rate / peer_rate:.1f}x")


def main() -> None:
    with gzip.open(common.DATA / "reviews/sentiment-train.tsv.gz", "rt", newline="") as file:
        texts = [row["review_body"] for row in csv.DictReader(file, delimiter="\t")]
    common.print_header("Tokens/s", "Clary", "`tokenizers`", "Clary's lead")
    for model in MODELS:
        compare(model, texts, write_texts("reviews.jsonl", texts))


if __name__ == "__main__":
    main()
