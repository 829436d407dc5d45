"""What the default rules and profiling cost a BERT-base run, and their memory and report at 100,000 steps.

Each side trains roberta-base for 100 steps of 16 reviews, cut to 64 tokens, with and without `clary debug`,
in turns. The time is that of the training steps, as the trainer itself reports it.
"""

import csv
import gzip
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import common

MODEL = "FacebookAI/roberta-base"
STEPS = 100
ROUNDS = 2

LONG_RUN = """
import os, pathlib, re, sys, torch
torch.set_num_threads(1)
model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU(), torch.nn.Linear(8, 2))
optimizer = torch.optim.SGD(model.parameters(), 0.01)
for step in range(int(sys.argv[1])):
    features = torch.randn(4, 8)
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(features), (features[:, 0] > 0).long()).backward()
    optimizer.step()
writer = "".join(path.read_text() for path in pathlib.Path("/proc/self/task").glob("*/children"))
for process in [os.getpid(), *writer.split(), os.getppid()]:
    print("peak", re.findall(r"VmHWM:\\s*(\\d+)", pathlib.Path(f"/proc/{process}/status").read_text())[0])
"""


def train_in_pytorch(rows_file: str) -> None:
    import torch
    from pytorch_recipe import Recipe
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    rows = [json.loads(line) for line in Path(rows_file).read_text().splitlines()]
    recipe = Recipe(
        AutoModelForSequenceClassification.from_pretrained(MODEL, num_labels=3).train(),
        STEPS,
        2e-5,
        bf16=True,
    )
    start = time.perf_counter()
    for first in range(0, len(rows), 16):
        part = rows[first : first + 16]
        inputs = tokenizer(
            [row["text"] for row in part], padding=True, truncation=True, max_length=64, return_tensors="pt"
        )
        recipe.step(inputs | {"labels": torch.tensor([row["label"] for row in part])})
    print(f"trained at {len(rows) / (time.perf_counter() - start)} examples/s")


def output_of(command: list[object]) -> str:
    return subprocess.check_output(list(map(str, command)), stderr=subprocess.STDOUT, text=True)


def debugged(folder: Path, command: list[object]) -> list[object]:
    return [common.BUILD / "clary", "debug", "--output", folder, "--", *command]


def overhead(name: str, training: list[object], folder: Path) -> None:
    def rate(command: list[object]) -> float:
        return float(re.findall(r"trained .*at (\S+) examples/s", output_of(command))[0])

    rounds = [(rate(training), rate(debugged(folder / f"{name}-{turn}", training))) for turn in range(ROUNDS)]
    costs = [100 * (alone / beside - 1) for alone, beside in rounds]
    common.print_row(
        f"{name}, at {statistics.median(alone for alone, _ in rounds):.1f} examples/s: time added, %",
        common.median_and_range(costs),
    )


def long_run(steps: int, folder: Path) -> None:
    printed = output_of(debugged(folder, [sys.executable, "-c", LONG_RUN, steps]))
    script, writer, monitor = (int(peak) / 1000 for peak in re.findall(r"peak (\d+)", printed))
    report = (folder / "profiler-report.html").stat().st_size / 1000
    common.print_row(
        f"{steps:,} steps of a tiny model",
        f"script {script:.0f} MB, writer {writer:.0f} MB, rules {monitor:.0f} MB; report {report:.0f} kB",
    )


def main() -> None:
    common.print_header("Work", "Result")
    with (
        tempfile.TemporaryDirectory() as name,
        gzip.open(common.DATA / "reviews/sentiment-train.tsv.gz", "rt", newline="") as file,
    ):
        folder = Path(name)
        rows = list(csv.DictReader(file, delimiter="\t"))[: 16 * STEPS]
        (folder / "rows.jsonl").write_text(
            "".join(
                json.dumps({"text": row["review_body"], "label": int(row["label_id"])}) + "\n" for row in rows
            )
        )
        options = f"train --model {MODEL} --epochs 1 --max-length 64 --validation-fraction 0"
        options += " --overwrite --checkpoint-steps 1000 --no-checks"
        engine: list[object] = [
            common.BUILD / "clary",
            *options.split(),
            "--train",
            folder / "rows.jsonl",
            "--output",
            folder / "model",
        ]
        overhead("The engine", engine, folder)
        overhead("PyTorch", [sys.executable, __file__, folder / "rows.jsonl"], folder)
        for steps in [10_000, 100_000]:
            long_run(steps, folder / str(steps))


if __name__ == "__main__":
    train_in_pytorch(sys.argv[1]) if len(sys.argv) > 1 else main()
