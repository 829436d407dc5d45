"""Tokens per second of processor time: `clary tokenize` beside Hugging Face tokenizers.

    python bench/tokenizer_speed.py FILE [MODEL...]

FILE holds one text a line. Clary's time includes reading the file and printing JSON, and the peer's is
`encode_batch` alone, so the ratio understates the difference. Loading is timed apart.
"""

import argparse
import json
import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import common

os.environ["TOKENIZERS_PARALLELISM"] = "false"

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

MODELS = ["google-bert/bert-base-uncased", "FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"]
REPEATS = 3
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
    path = (
        Path(model, "tokenizer.json")
        if Path(model).is_dir()
        else Path(hf_hub_download(model, "tokenizer.json"))
    )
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
    print(f"{model:40}{rate:12,.0f}{peer_rate:12,.0f}{rate / peer_rate:7.1f}x{1000 * loading:9.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file", type=Path)
    parser.add_argument("models", nargs="*", default=MODELS)
    arguments = parser.parse_args()
    texts = arguments.file.read_text().splitlines()
    print(f"{'tokens/s':40}{'clary':>12}{'tokenizers':>12}{'ratio':>8}{'start-up':>12}")
    with tempfile.TemporaryDirectory() as folder:
        rows_path = Path(folder, "rows.jsonl")
        rows_path.write_text("".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts))
        for model in arguments.models:
            compare(model, texts, rows_path)


if __name__ == "__main__":
    main()
