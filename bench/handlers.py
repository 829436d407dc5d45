"""A trivial Python handler's requests per second on Clary and on TorchServe 0.12, and Clary's memory.

Both serve the same .mar with a worker for each core, under the same wrk load on the same cores, in turns,
after a warm-up for Java's compiler. TorchServe runs with its usual logs, and again with none; its
token check and system metrics are off.
Then Clary answers a million requests, and ten times as many clients as its queue holds.
"""

import contextlib
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import common

sys.path.insert(0, str(common.ROOT / "tests/e2e"))

from serving import Server, wait_for, with_script
from torchserve_peer import TorchServe, write_archive

ROUNDS, SECONDS, WARM_UP_SECONDS = 5, 3, 30
CONNECTIONS = 16
ARCHIVE_HANDLER = """
import json
def handle(data, context):
    return data and [json.dumps({"sum": sum(row["body"]["inputs"])}) for row in data]
"""
SCRIPT = """
import json
def model_fn(model_dir): return sum
def input_fn(body, content_type): return json.loads(body)["inputs"]
def predict_fn(data, model): return model(data)
def output_fn(prediction, accept): return json.dumps({"sum": prediction})
"""
MODELS = ["--models", "sum.mar"]
BODY = '{"inputs": [1, 2, 3]}'
NO_LOGS = '<Configuration><Loggers><Root level="off"/></Loggers></Configuration>'


def load(server: Any, seconds: int, connections: int = CONNECTIONS) -> tuple[float, int, int]:
    """Requests a second, how many were answered, and how many of those were refusals."""
    with tempfile.NamedTemporaryFile("w") as script:
        script.write(
            f"wrk.method = 'POST'\nwrk.body = '{BODY}'\nwrk.headers['Content-Type'] = 'application/json'"
        )
        script.flush()
        url = f"http://127.0.0.1:{server.port}/predictions/sum"
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", script.name, url]
        report = subprocess.check_output(command, text=True)
    assert "Socket errors" not in report, report
    refused = re.findall(r"Non-2xx or 3xx responses: (\d+)", report)
    answered = int(re.findall(r"(\d+) requests in", report)[0])
    return float(report.split("Requests/sec:")[1].split()[0]), answered, sum(map(int, refused))


def start_torchserve(folder: Path, store: Path, quiet: bool, *models: str) -> Any:
    folder.mkdir()
    arguments = ["--disable-token-auth", *models]
    if quiet:
        (folder / "log4j2.xml").write_text(NO_LOGS)
        arguments += ["--log-config", "log4j2.xml"]
    settings = {"default_workers_per_model": common.CORES, "disable_system_metrics": "true"}
    return TorchServe(folder, store, *arguments, settings=settings)


def compare(folder: Path) -> None:
    archive = write_archive(folder / "sum.mar", "sum", files={"handler.py": ARCHIVE_HANDLER})
    with contextlib.ExitStack() as running:
        servers = {
            "Clary, the same .mar": running.enter_context(Server(archive, "--workers", common.CORES)),
            "Clary, inference.py": running.enter_context(Server(folder / "sum", "--workers", common.CORES)),
            "TorchServe": running.enter_context(start_torchserve(folder / "usual", folder, False, *MODELS)),
            "TorchServe, logs off": running.enter_context(
                start_torchserve(folder / "quiet", folder, True, *MODELS)
            ),
        }
        for name, server in servers.items():
            answer = server.request("POST", "/predictions/sum", BODY, {"Content-Type": "application/json"})
            assert answer.json() == {"sum": 6}
            load(server, WARM_UP_SECONDS if "TorchServe" in name else 1)
        rates: dict[str, list[float]] = {name: [] for name in servers}
        for _ in range(ROUNDS):
            for name, server in servers.items():
                rate, _, refused = load(server, SECONDS)
                assert refused == 0
                rates[name].append(rate)
    ours = statistics.median(rates["Clary, the same .mar"])
    common.print_header(f"{common.CORES} workers, {CONNECTIONS} connections", "Requests/s", "Clary's lead")
    for name, values in rates.items():
        lead = f"{ours / statistics.median(values):.1f}x" if "TorchServe" in name else ""
        common.print_row(name, common.median_and_range(values), lead)


def megabytes(server: Any) -> str:
    workers = sum(map(server.resident_megabytes, server.workers()))
    return f"server {server.resident_megabytes():.1f} MB, workers {workers:.1f} MB"


def memory(folder: Path) -> None:
    queue = 64
    with Server(folder / "sum", "--workers", common.CORES, "--max-queue", queue) as server:
        total = load(server, 1)[1]
        common.print_row(f"After {total:,} requests", megabytes(server))
        while total < 1_000_000:
            total += load(server, SECONDS)[1]
        common.print_row(f"After {total:,} requests", megabytes(server))
        for _ in range(2):
            _, answered, refused = load(server, SECONDS, 10 * queue)
            wait_for(lambda: server.metric("clary_queued_requests") == 0)
            common.print_row(f"{10 * queue} clients: {refused:,} of {answered:,} refused", megabytes(server))


def main() -> None:
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as scratch:
        with_script(Path(scratch) / "sum", SCRIPT)
        compare(Path(scratch))
        memory(Path(scratch))


if __name__ == "__main__":
    main()
