"""Fine-tuning roberta-base on the reviews beside PyTorch in bf16, with fused AdamW.

Both sides train on the same examples, 16 a step, cut to 128 tokens. PyTorch's batches are sorted by
length, which leaves it almost no padding. Two first steps of each are not timed, nor is a checkpoint.
"""

import csv
import gzip
import json
import os
import statistics
import subprocess
import sys
import time

import common

MODEL = "FacebookAI/roberta-base"
BATCH = 16
STEPS = 8 if common.QUICK else 32
UNTIMED_STEPS = 2
ROUNDS = 1 if common.QUICK else 3
ROWS = common.WORK / "training-rows.jsonl"


def train_in_pytorch() -> None:
    import torch
    from pytorch_recipe import Recipe
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    rows = [json.loads(line) for line in ROWS.read_text().splitlines()]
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
    for step, batch in enumerate(batches[:UNTIMED_STEPS] + batches, 1):
        print(f"step: {step} loss: {recipe.step(batch)[0]}", file=sys.stderr, flush=True)


def rate_and_gigabytes(command: list[object]) -> tuple[float, float]:
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        ends = [time.perf_counter() for line in process.stderr if line.startswith("step: ")]
        usage = os.wait4(process.pid, 0)[2]
    assert len(ends) == UNTIMED_STEPS + STEPS, f"{command} failed"
    return BATCH * STEPS / (ends[-1] - ends[-1 - STEPS]), usage.ru_maxrss * 1024 / 1e9


def main() -> None:
    common.WORK.mkdir(parents=True, exist_ok=True)
    with gzip.open(common.DATA / "reviews/sentiment-train.tsv.gz", "rt", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))[: BATCH * STEPS]
    ROWS.write_text(
        "".join(
            json.dumps({"text": row["review_body"], "label": int(row["label_id"])}) + "\n" for row in rows
        )
    )
    options = (
        f"train --model {MODEL} --max-steps {UNTIMED_STEPS + STEPS} --batch-size {BATCH} --max-length 128"
    )
    options += " --validation-fraction 0 --no-shuffle --log-steps 1 --checkpoint-steps 1000 --overwrite"
    commands: dict[str, list[object]] = {
        "Clary": [
            common.BUILD / "clary",
            *options.split(),
            "--train",
            ROWS,
            "--output",
            common.WORK / "trained",
        ],
        "PyTorch, sorted by length": [sys.executable, __file__, "--pytorch"],
    }
    rounds = [
        {name: rate_and_gigabytes(command) for name, command in commands.items()} for _ in range(ROUNDS)
    ]
    common.print_header("", "Examples/s", "Peak memory, GB", "Clary's lead")
    ours = statistics.median(results["Clary"][0] for results in rounds)
    for name in commands:
        rates, memory = zip(*(results[name] for results in rounds), strict=True)
        lead = ours / statistics.median(rates)
        common.print_row(
            name,
            common.median_and_range(rates),
            f"{max(memory):.2f}",
            "" if name == "Clary" else f"{lead:.2f}x",
        )


if __name__ == "__main__":
    train_in_pytorch() if "--pytorch" in sys.argv else main()
