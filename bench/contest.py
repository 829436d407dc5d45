"""What the comparisons of engines share: the contestants' processes, taking turns, and scoring answers."""

import contextlib
import json
import os
import re
import signal
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import common
import texts

HERE = Path(__file__).parent
ROUNDS = 3 if common.QUICK else 5
Result = TypeVar("Result")


def compiled(model: str, name: str, data: list[str], *options: object) -> Path:
    """Kept for later runs; delete the work folder to make it afresh."""
    folder = common.WORK / name
    if not (folder / "config.json").exists():
        file = texts.write_texts(f"{name}.jsonl", data)
        print(common.clary("compile", model, "--data", file, "--output", folder, *options), file=sys.stderr)
    return folder


def in_int8(model: str) -> Path:
    return compiled(model, f"{model.split('/')[1]}-int8", texts.calibration(model))


def convert(name: str, model: str) -> None:
    """In a process of its own, so that converting does not count as the engine's memory."""
    name = name.replace(" in buckets", "")
    done = common.WORK / "peers" / f"{model.split('/')[1]} {name}.done"
    if not done.exists():
        subprocess.run([sys.executable, HERE / "engines.py", name, model], check=True, stdout=sys.stderr)
        done.parent.mkdir(parents=True, exist_ok=True)
        done.touch()


def peak_megabytes(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


@contextlib.contextmanager
def running(command: list[object], env: Mapping[str, str] | None = None) -> Iterator[Any]:
    pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(list(map(str, command)), env={**os.environ, **(env or {})}, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


class Timer:
    """An engine in its own process. `name` is as in "Clary int8" or "OpenVINO fp32"."""

    def __init__(
        self, stack: contextlib.ExitStack, name: str, model: str, env: Mapping[str, str] | None = None
    ) -> None:
        self.is_ours, self.env = name.startswith("Clary"), env
        self.model = in_int8(model) if name == "Clary int8" else model
        self.options = ["fp32"] if name == "Clary fp32" else []
        if self.is_ours:
            command: list[object] = [common.BUILD / "time_engine", self.model, *self.options]
        else:
            convert(name, model)
            command = [sys.executable, HERE / "peer_timer.py", name, model]
        self.process = stack.enter_context(running(command, env))

    def ask(self, *words: object) -> Any:
        self.process.send_signal(signal.SIGCONT)
        print(*words, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        # Its idle threads would spin into the next engine's turn.
        self.process.send_signal(signal.SIGSTOP)
        return json.loads(answer)

    def answers(self, inputs: list[str], *our_options: str) -> list[Any]:
        file = texts.write_texts("scored.jsonl", inputs)
        if not self.is_ours:
            return list(self.ask("answers", file))
        options = [*our_options, *(f"--precision={precision}" for precision in self.options)]
        printed = common.clary("predict", self.model, "--input", file, *options, env=self.env)
        return list(map(json.loads, printed.splitlines()))


def take_turns(contestants: Mapping[str, Any], measure: Callable[[Any], Result]) -> dict[str, list[Result]]:
    """The first round warms up, and is left out."""
    rounds = [
        {name: measure(contestant) for name, contestant in contestants.items()} for _ in range(1 + ROUNDS)
    ]
    return {name: [results[name] for results in rounds[1:]] for name in contestants}


def lead_in_time(times: Mapping[str, list[float]]) -> float:
    """Of the first over the fastest other."""
    ours, *theirs = map(statistics.median, times.values())
    return min(theirs) / ours


def scored_sentences() -> list[tuple[str, set[texts.Entity]]]:
    return texts.wikigold_halves()[1][:: 8 if common.QUICK else 1]


def entity_f1(answers: list[Any]) -> str:
    right = total = 0
    for (_, expected), answer in zip(scored_sentences(), answers, strict=True):
        found = {(entity["entity_group"], entity["start"], entity["end"]) for entity in answer}
        right += 2 * len(found & expected)
        total += len(found) + len(expected)
    return f"{100 * right / total:.1f}"
