"""Runs the built `clary` and finds the data that the tests read."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CLARY = Path(os.environ.get("CLARY_BINARY", ROOT / "build/release/clary"))
DATA = Path(os.environ.get("CLARY_TEST_DATA", ROOT.parent / "shared/data"))


def clary(*arguments, env=None, check=True, **options):
    result = subprocess.run(
        [CLARY, *map(str, arguments)],
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        **options,
    )
    assert not check or result.returncode == 0, result.stderr
    return result


def json_lines(*arguments, **options):
    return [json.loads(line) for line in clary(*arguments, **options).stdout.split("\n") if line]


def refusal(*arguments, **options):
    """The message of a command that must fail on its input."""
    result = clary(*arguments, check=False, **options)
    assert result.returncode == 2, result.stderr
    return result.stderr


def write_json_lines(path, rows):
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    return path


def data_file(name):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not in {DATA}; set CLARY_TEST_DATA")
    return DATA / name


def instruction_sets():
    """The values of CLARY_ISA that this CPU runs."""
    return clary("--version").stdout.split("instruction sets: ")[1].strip().split(", ")


def evaluate(*arguments, **options):
    return json_lines("evaluate", *arguments, "--json", **options)[0]


def private_mounts(folder):
    """Goes before a command that mounts a small file system on the folder, for itself alone."""
    command = ["unshare", "--map-root-user", "--mount"]
    if (
        subprocess.run([*command, "mount", "-t", "tmpfs", "none", folder], capture_output=True).returncode
        != 0
    ):
        pytest.skip("cannot mount a small file system here")
    return command
