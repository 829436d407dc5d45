"""What the benchmarks share. Import it before any peer library."""

import os
import re
import statistics
import subprocess
import sys
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", DO_NOT_TRACK="1", NNCF_CI="1", TRANSFORMERS_VERBOSITY="error")
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_PROGRESS_BARS="1", PYTHONWARNINGS="ignore")
# OpenVINO and NNCF report usage only if this module can be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build/release"
DATA = Path(os.environ.get("CLARY_TEST_DATA", ROOT.parent / "shared/data"))
WORK = ROOT / "build/bench"
CORES = len(os.sched_getaffinity(0))
QUICK = "CLARY_BENCH_QUICK" in os.environ


def clary(*arguments: object, env: Mapping[str, str] | None = None) -> str:
    return subprocess.run(
        [BUILD / "clary", *map(str, arguments)],
        check=True,
        stdout=subprocess.PIPE,
        text=True,
        env={**os.environ, **(env or {})},
    ).stdout


def describe_machine() -> str:
    cpu = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    instruction_set = clary("--version").split("instruction sets: ")[1].split(",")[0].strip()
    return f"{cpu.get('model name')} (family {cpu.get('cpu family')}), {CORES} cores, {instruction_set}"


def median_and_range(values: Sequence[float]) -> str:
    middle = statistics.median(values)
    form = ",.0f" if middle >= 100 else ".1f" if middle >= 10 else ".2f"
    return f"{middle:{form}} ({min(values):{form}} to {max(values):{form}})"


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


if __name__ == "__main__":
    print(describe_machine())
    peers = ["torch", "onnxruntime", "openvino", "nncf", "ctranslate2", "torchserve", "tokenizers"]
    print(", ".join(f"{peer} {version(peer)}" for peer in peers))
