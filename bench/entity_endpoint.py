"""dslim/bert-base-NER over HTTP on WikiGold's sentences, under wrk with 1 and 16 clients.

The servers take turns on the same cores, which wrk shares. peer_server.py is the peers' server; TorchServe
runs the same pipeline, with its logs off, and with batches for 16 clients. F1 is from each server's own
answers. The distilled model learns from the other half of WikiGold, WNUT 17 and the STS Benchmark, without
their labels.
"""

import contextlib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import common
import contest
import texts

sys.path.insert(0, str(common.ROOT / "tests/e2e"))

from handlers import start_torchserve
from serving import Server
from torchserve_peer import write_archive

SECONDS = 1 if common.QUICK else 2
DISTILLED_LAYERS = 6
BUCKETS = "OpenVINO in buckets int8"
PARAMETERS = {"aggregation_strategy": "first"}
REQUESTS = """
local requests, sent = {}, 0
function init(arguments)
  for body in io.lines(arguments[1]) do
    table.insert(requests, wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body))
  end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
function done(summary, latency)
  print("result", summary.requests / summary.duration * 1e6, latency:percentile(99) / 1000)
end
"""


class Stack(NamedTuple):
    url: str
    pid: int | None = None
    batching_url: str | None = None


def load(stack: Stack, clients: int) -> tuple[float, float]:
    """Requests a second, and the 99th percentile in milliseconds."""
    url = stack.batching_url if clients > 1 and stack.batching_url else stack.url
    command = [
        "wrk",
        "-t1",
        f"-c{clients}",
        f"-d{SECONDS}s",
        "--timeout=60s",
        "-s",
        common.WORK / "requests.lua",
        url,
    ]
    report = subprocess.check_output([*map(str, command), "--", common.WORK / "bodies.jsonl"], text=True)
    assert "Non-2xx" not in report and "Socket errors" not in report, report
    # Waits for the requests that wrk left behind.
    ask(url, "Done.")
    rate, slowest = re.findall(r"result\s+(\S+)\s+(\S+)", report)[0]
    return float(rate), float(slowest)


def ask(url: str, text: str) -> Any:
    body = json.dumps({"inputs": text, "parameters": PARAMETERS}).encode()
    with urllib.request.urlopen(
        urllib.request.Request(url, body, {"Content-Type": "application/json"})
    ) as answer:
        return json.load(answer)


def f1_of(stack: Stack) -> str:
    with ThreadPoolExecutor(16) as pool:
        url = stack.batching_url or stack.url
        return contest.entity_f1(
            list(pool.map(lambda scored: ask(url, scored[0]), contest.scored_sentences()))
        )


def clary_stack(running: contextlib.ExitStack, model: Path) -> Stack:
    server = running.enter_context(Server(model))
    return Stack(f"http://127.0.0.1:{server.port}/invocations", server.process.pid)


def peer_stack(running: contextlib.ExitStack, name: str, lanes: int = 1) -> Stack:
    contest.convert(name, texts.NER)
    process = running.enter_context(
        contest.running([sys.executable, contest.HERE / "peer_server.py", name, lanes])
    )
    return Stack(f"http://127.0.0.1:{int(process.stdout.readline())}/invocations", process.pid)


def torchserve_stack(running: contextlib.ExitStack) -> Stack:
    folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
    handler = f"import sys\nsys.path.insert(0, {str(contest.HERE)!r})\nfrom peer_server import handle\n"
    write_archive(folder / "ner.mar", "ner", files={"handler.py": handler})
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    server = running.enter_context(start_torchserve(folder / "work", folder, True, "--enable-model-api"))
    for name, batch in [("single", 1), ("batching", 16)]:
        query = f"url=ner.mar&model_name={name}&initial_workers=1&batch_size={batch}&max_batch_delay=5"
        server.request("POST", f"/models?{query}", port=server.ports["management"]).json()
    url = f"http://127.0.0.1:{server.port}/predictions"
    return Stack(f"{url}/single", None, f"{url}/batching")


def distilled() -> Path:
    data = texts.calibration(texts.NER) + [
        text for text, _ in texts.tagged_sentences("ner/wnut17/train.conll")
    ]
    data += [text for pair in texts.similar_pairs("train") for text in pair[:2]]
    return contest.compiled(texts.NER, "distilled", data, "--layers", DISTILLED_LAYERS, "--min-agreement", 0)


def compare() -> None:
    with contextlib.ExitStack() as running:
        stacks = {"Clary int8": clary_stack(running, contest.in_int8(texts.NER))}
        stacks[BUCKETS] = peer_stack(running, BUCKETS)
        if not common.QUICK:
            for name in ["OpenVINO int8", "ONNX Runtime int8", "CTranslate2 int8", "PyTorch int8"]:
                stacks[name] = peer_stack(running, name)
            for name in [BUCKETS, "ONNX Runtime int8"]:
                stacks[f"{name}, two lanes"] = peer_stack(running, name, 2)
            stacks["TorchServe, PyTorch fp32"] = torchserve_stack(running)
            stacks[f"Clary, distilled to {DISTILLED_LAYERS} layers"] = clary_stack(running, distilled())
        scores = {name: f1_of(stack) for name, stack in stacks.items()}
        results = contest.take_turns(stacks, lambda stack: (*load(stack, 1), *load(stack, 16)))
        common.print_header(
            "Requests/s",
            "1 client",
            "Clary's lead",
            "16 clients",
            "Clary's lead",
            "Their p99, ms",
            "Peak MB",
            "F1",
        )
        ours = [statistics.median(column) for column in zip(*results["Clary int8"], strict=True)]
        for name, stack in stacks.items():
            alone, _, together, slowest = zip(*results[name], strict=True)
            cells = []
            for rates, our_rate in [(alone, ours[0]), (together, ours[2])]:
                lead = "" if name.startswith("Clary") else f"{our_rate / statistics.median(rates):.2f}x"
                cells += [common.median_and_range(rates), lead]
            memory = f"{contest.peak_megabytes(stack.pid):.0f}" if stack.pid else ""
            common.print_row(name, *cells, f"{statistics.median(slowest):.0f}", memory, scores[name])


def start_and_neighbours() -> None:
    common.print_header("Clary int8", "Result")
    delays = []
    for _ in range(2 * contest.ROUNDS):
        with contextlib.ExitStack() as running:
            start = time.perf_counter()
            ask(clary_stack(running, contest.in_int8(texts.NER)).url, "Marie Curie left Warsaw.")
            delays.append(1000 * (time.perf_counter() - start))
    common.print_row("Process start to first answer, ms", common.median_and_range(delays))

    def share_kept(stack: Stack, clients: int) -> float:
        alone = load(stack, clients)[0]
        with contextlib.ExitStack() as busy:
            for _ in range(common.CORES):
                busy.enter_context(contest.running(["sh", "-c", "while :; do :; done"]))
            return 100 * load(stack, clients)[0] / alone

    with contextlib.ExitStack() as running:
        stack = clary_stack(running, contest.in_int8(texts.NER))
        for title, clients in [("1 client", 1), ("16 clients", 16)]:
            shares = [share_kept(stack, clients) for _ in range(contest.ROUNDS)]
            common.print_row(
                f"Throughput kept beside a busy process a core, {title}, %", common.median_and_range(shares)
            )


if __name__ == "__main__":
    texts.write_texts("bodies.jsonl", texts.timed(texts.NER), "inputs", parameters=PARAMETERS)
    (common.WORK / "requests.lua").write_text(REQUESTS)
    for part in [compare, start_and_neighbours]:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
