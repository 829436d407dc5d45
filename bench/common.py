"""What the benchmarks share. Import it before any peer library."""

import os
import re
import statistics
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", DO_NOT_TRACK="1", NNCF_CI="1", TRANSFORMERS_VERBOSITY="error")
# OpenVINO and NNCF report usage only if this module can be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build/release"
DATA = Path(os.environ.get("CLARY_TEST_DATA", ROOT.parent / "shared/data"))
WORK = ROOT / "build/bench"
CORES = len(os.sched_getaffinity(0))


def clary(*arguments: object) -> str:
    return subprocess.run(
        [BUILD / "clary", *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def describe_machine() -> str:
    cpu = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    instruction_set = clary("--version").split("instruction sets: ")[1].split(",")[0].strip()
    return f"{cpu.get('model name')} (family {cpu.get('cpu family')}), {CORES} cores, {instruction_set}"


def median_and_range(values: Sequence[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)
