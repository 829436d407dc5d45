"""Fine-tuning roberta-base on the reviews beside PyTorch in bf16, with fused AdamW.

Both sides train on the same examples, 16 a step, cut to 128 tokens. PyTorch runs twice: in the file's order,
and with batches sorted by length, which leaves it almost no padding. Its first steps are not timed.
"""

import argparse
import csv
import gzip
import json
import os
import re
import statistics
import subprocess
import sys
import time

import common

MODEL = "FacebookAI/roberta-base"
BATCH = 16
STEPS = 32
UNTIMED_STEPS = 2
ROUNDS = 2
ROWS = common.WORK / "training-rows.jsonl"


def train_in_pytorch(sort: bool) -> None:
    import torch
    from pytorch_recipe import Recipe
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    rows = [json.loads(line) for line in ROWS.read_text().splitlines()]
    if sort:
        rows.sort(key=lambda row: -len(tokenizer(row["text"]).input_ids))
    batches = []
    for first in range(0, len(rows), BATCH):
        part = rows[first : first + BATCH]
        inputs = tokenizer(
            [row["text"] for row in part], padding=True, truncation=True, max_length=128, return_tensors="pt"
        )
        batches.append(inputs | {"labels": torch.tensor([row["label"] for row in part])})
    model = AutoModelForSequenceClassification.from_pretrained(MODEL, num_labels=3).train()
    recipe = Recipe(model, STEPS + UNTIMED_STEPS, 2e-5, bf16=True)
    for batch in batches[:UNTIMED_STEPS]:
        recipe.step(batch)
    start = time.perf_counter()
    for batch in batches:
        recipe.step(batch)
    print(f"trained at {len(rows) / (time.perf_counter() - start)} examples/s", file=sys.stderr)


def rate_and_gigabytes(command: list[object]) -> tuple[float, float]:
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        log = process.stderr.read()
        usage = os.wait4(process.pid, 0)[2]
    rate = re.search(r"trained .*at (\S+) examples/s", log)
    assert rate, log
    return float(rate[1]), usage.ru_maxrss * 1024 / 1e9


def main() -> None:
    common.WORK.mkdir(parents=True, exist_ok=True)
    with gzip.open(common.DATA / "reviews/sentiment-train.tsv.gz", "rt", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))[: BATCH * STEPS]
    ROWS.write_text(
        "".join(
            json.dumps({"text": row["review_body"], "label": int(row["label_id"])}) + "\n" for row in rows
        )
    )
    options = f"train --model {MODEL} --epochs 1 --batch-size {BATCH} --max-length 128"
    options += " --validation-fraction 0 --overwrite"
    commands: dict[str, list[object]] = {
        "Clary": [
            common.BUILD / "clary",
            *options.split(),
            "--train",
            ROWS,
            "--output",
            common.WORK / "trained",
        ],
        "PyTorch, sorted by length": [sys.executable, __file__, "--pytorch", "sorted"],
        "PyTorch, file order": [sys.executable, __file__, "--pytorch", "unsorted"],
    }
    rounds = [
        {name: rate_and_gigabytes(command) for name, command in commands.items()} for _ in range(ROUNDS)
    ]
    print(
        f"{common.describe_machine()}\n\n| | Examples/s | Peak memory, GB | Clary's lead |\n|---|---|---|---|"
    )
    ours = statistics.median(results["Clary"][0] for results in rounds)
    for name in commands:
        rates, memory = zip(*(results[name] for results in rounds), strict=True)
        lead = ours / statistics.median(rates)
        common.print_row(name, common.median_and_range(rates), f"{max(memory):.2f}", f"{lead:.2f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pytorch", choices=["sorted", "unsorted"], help="run only that side, once")
    side = parser.parse_args().pytorch
    if side:
        train_in_pytorch(side == "sorted")
    else:
        main()
