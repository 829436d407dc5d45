"""TabBERT at its default size: pre-training beside PyTorch, a request's time, and preparing long files."""

import http.client
import json
import os
import random
import re
import statistics
import subprocess
import time
from datetime import datetime, timedelta
from pathlib import Path

import common

WORK = common.WORK / "tables"
STEPS = 200
BATCH = 128
WINDOW = 10
ROUNDS = 3
NAMING = ["--entity-column", "card", "--time-column", "at", "--label-column", "fraud"]


def transactions(rows: int) -> Path:
    """Generated, in the order of time, with 200 rows for each card."""
    path = WORK / f"transactions-{rows}.csv"
    if not path.exists():
        pick = random.Random(0).randrange
        with open(path, "w") as file:
            file.write("card,at,amount,balance,method,merchant,city,state,category,error,fraud\n")
            for row in range(rows):
                file.write(
                    f"c{pick(rows // 200)},{datetime(2020, 1, 1) + timedelta(seconds=9 * row)},"
                    f"{pick(10**5) / 100},{pick(10**7) / 100},w{pick(3)},shop {pick(500)},city {pick(200)},"
                    f"S{pick(50)},kind {pick(100)},{'' if pick(50) else 'bad pin'},{pick(100) == 0}\n"
                )
    return path


def train(file: Path, output: Path, *options: object) -> tuple[str, float, float]:
    """The log, the seconds and the peak memory in GB."""
    command = [common.BUILD / "clary", "train", "--train", file, "--output", output, "--overwrite", *NAMING]
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, [*command, *options])), stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        log = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, log
    return log, time.perf_counter() - start, usage.ru_maxrss / 1e6


def pytorch_rate(folder: Path, bf16: bool) -> float:
    """On batches that are ready, which Clary's are not."""
    import torch
    from pytorch_recipe import Recipe
    from pytorch_tabbert import TabBert, classes_of

    model = TabBert(folder, dropout=0.1)
    sizes = torch.tensor([classes_of(field) for field in model.fields])
    recipe = Recipe(model, STEPS, 1e-3, bf16=bf16)
    batches = []
    for _ in range(STEPS // 4):
        classes = (torch.rand(BATCH, WINDOW, len(sizes)) * sizes).long()
        ids = classes + (sizes + 1).cumsum(0) - (sizes + 1)
        labels = classes.where(torch.rand(classes.shape) < 0.15, -1)
        batches.append({"ids": ids, "values": torch.randn(classes.shape), "labels": labels})
    recipe.step(batches[0])
    start = time.perf_counter()
    for batch in batches:
        recipe.step(batch)
    return BATCH * len(batches) / (time.perf_counter() - start)


def pretraining() -> None:
    options = ["--task", "table-pretraining", "--max-steps", STEPS, "--validation-fraction", 0]
    rounds = []
    for _ in range(ROUNDS):
        log = train(transactions(200_000), WORK / "speed", *options, "--batch-size", BATCH)[0]
        own = float(re.findall(r"trained .*at (\S+) examples/s", log)[0])
        rounds.append((own, max(pytorch_rate(WORK / "speed", bf16) for bf16 in [False, True])))
    own, peer = map(statistics.median, zip(*rounds, strict=True))
    ratios = common.median_and_range([ours / theirs for ours, theirs in rounds])
    common.print_row("Pre-training, windows/s", f"{own:,.0f}; PyTorch {peer:,.0f}; ratio {ratios}")


def request_time() -> None:
    file = transactions(200_000)
    train(file, WORK / "speed", "--max-steps", 10)
    header, *rows = (line.split(",")[1:-1] for line in file.read_text().splitlines()[: WINDOW + 1])
    body = json.dumps({"records": [dict(zip(header, row, strict=True)) for row in rows]}).encode()
    command = [str(common.BUILD / "clary"), "serve", str(WORK / "speed"), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        assert server.stderr
        address = next(line for line in server.stderr if line.startswith("listening on"))
        connection = http.client.HTTPConnection("127.0.0.1", int(re.findall(r":(\d+)", address)[0]))
        times = []
        for _ in range(2000):
            start = time.perf_counter()
            connection.request("POST", "/invocations", body, {"Content-Type": "application/json"})
            assert b"predicted_label" in connection.getresponse().read()
            times.append(1000 * (time.perf_counter() - start))
        server.terminate()
    middle, slow = statistics.median(times), statistics.quantiles(times, n=100)[98]
    common.print_row("A request of ten rows over HTTP", f"{middle:.2f} ms; p99 {slow:.2f} ms")


def preparation() -> None:
    for rows in [1_000_000, 10_000_000]:
        _, seconds, peak = train(
            transactions(rows), WORK / "speed", "--max-steps", 1, "--validation-fraction", 0
        )
        common.print_row(
            f"{rows:,} rows, from the file to a model of one step", f"{seconds:.1f} s, {peak:.2f} GB"
        )


if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    common.print_header("Work", "Result")
    # Before PyTorch is loaded, because a child's peak memory starts at its parent's.
    preparation()
    pretraining()
    request_time()
