"""Reads the tensors that a job saved, while it runs or afterwards, with the calls of smdebug's trials."""

from __future__ import annotations

import json
import logging
import os
import re
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, Callable, Iterable, Iterator

import numpy as np

from . import exceptions
from .modes import ModeKeys, StepState
from .trial_files import LocalFiles, S3Files, tensor_of

modes = ModeKeys
GLOBAL = ModeKeys.GLOBAL
POLL_SECONDS = 0.2
REDUCTION_NAME = re.compile(r"smdebug/reductions/(abs_)?([^/]+)/(.*)", re.DOTALL)
REDUCTIONS: dict[str, Callable[[np.ndarray], Any]] = {
    "min": np.min,
    "max": np.max,
    "mean": np.mean,
    "std": np.std,
    "variance": np.var,
    "sum": np.sum,
    "prod": np.prod,
    # Over all the elements, as when they are saved; smdebug's reader takes a matrix's operator norms.
    "l1": lambda values: np.linalg.norm(values.ravel(), 1),
    "l2": lambda values: np.linalg.norm(values.ravel(), 2),
}


@dataclass
class Collection:
    name: str
    include_regex: list[str]
    tensor_names: set[str]


@dataclass
class Saved:
    """What one step holds of one tensor. A place is a file, an offset and a length."""

    place: tuple[str, int, int] | None = None
    shape: tuple[int, ...] | None = None
    reductions: dict[tuple[str, bool], tuple[str, int, int]] = field(default_factory=dict)


class Tensor:
    def __init__(self, name: str, trial: Trial) -> None:
        self.name, self.trial = name, trial
        self._saved: dict[int, Saved] = {}

    def steps(self, mode: ModeKeys = GLOBAL, show_incomplete_steps: bool = False) -> list[int]:
        self.trial.maybe_refresh()
        return [step for step, overall in self.trial._steps[mode].items() if overall in self._saved]

    def prev_steps(self, step: int, n: int | None = None, mode: ModeKeys = GLOBAL) -> list[int]:
        """The last `n` saved steps up to and including `step`."""
        steps = [saved for saved in self.steps(mode) if saved <= step]
        return steps[-n:] if n else steps

    def value(self, step_num: int, mode: ModeKeys = GLOBAL, worker: str | None = None) -> np.ndarray:
        saved = self._at(step_num, mode)
        if saved.place is None:
            raise exceptions.TensorUnavailableForStep(self.name, step_num, mode, bool(saved.reductions))
        return self._read(saved.place)

    def values(self, mode: ModeKeys = GLOBAL, worker: str | None = None) -> dict[int, np.ndarray]:
        return {step: self.value(step, mode) for step in self.steps(mode)}

    def shape(self, step_num: int, mode: ModeKeys = GLOBAL, worker: str | None = None) -> tuple[int, ...]:
        saved = self._at(step_num, mode)
        if saved.shape is not None:
            return saved.shape
        if saved.place is None:
            raise exceptions.ShapeUnavailableForStep(self.name, step_num, mode)
        return self._read(saved.place).shape

    def reduction_value(
        self,
        step_num: int,
        reduction_name: str,
        mode: ModeKeys = GLOBAL,
        worker: str | None = None,
        abs: bool = False,
    ) -> Any:
        """The saved reduction, or else that of the saved tensor."""
        if reduction_name not in REDUCTIONS:
            raise ValueError(f"{reduction_name} is not one of {', '.join(REDUCTIONS)}")
        place = self._at(step_num, mode).reductions.get((reduction_name, abs))
        if place:
            return self._read(place)
        values = self.value(step_num, mode)
        return REDUCTIONS[reduction_name](np.abs(values) if abs else values)

    def reduction_values(
        self, step_num: int, mode: ModeKeys = GLOBAL, worker: str | None = None
    ) -> dict[tuple[str, bool], np.ndarray]:
        return {key: self._read(place) for key, place in self._at(step_num, mode).reductions.items()}

    def _read(self, place: tuple[str, int, int]) -> np.ndarray:
        return tensor_of(self.trial._files.read(*place))

    def _at(self, step: int, mode: ModeKeys) -> Saved:
        if not self.trial._has_reached(step, mode):
            raise exceptions.StepNotYetAvailable(step, mode)
        saved = self._saved.get(self.trial._steps[mode][step])
        if saved is None:
            raise exceptions.TensorUnavailableForStep(self.name, step, mode)
        return saved


class Trial:
    def __init__(self, path: str, name: str | None = None) -> None:
        self.path = path
        self.name = name or os.path.basename(path.rstrip("/"))
        self.dynamic_refresh = True
        self._files = S3Files(path) if path.startswith("s3://") else LocalFiles(path)
        self._ended = False
        self._last_index = ""
        self._collections: dict[str, Collection] = {}
        self._tensors: dict[str, Tensor] = {}
        # For each mode, the global number of each of its steps, in order.
        self._steps: dict[ModeKeys, dict[int, int]] = {mode: {} for mode in ModeKeys}
        self._last_steps = dict.fromkeys(ModeKeys, -1)
        self._modes: dict[int, tuple[ModeKeys, int]] = {}

        warning_time = time.monotonic() + 10
        self.maybe_refresh()
        while not self._collections:
            if self._ended:
                raise exceptions.MissingCollectionFiles(path)
            if time.monotonic() > warning_time:
                logging.getLogger("clary").warning("Waiting for a job to save its first step in %s", path)
                warning_time = float("inf")
            time.sleep(POLL_SECONDS)
            self.maybe_refresh()

    def __repr__(self) -> str:
        return f"<Trial {self.path}: {len(self._tensors)} tensors in {len(self._modes)} steps>"

    @property
    def loaded_all_steps(self) -> bool:
        self.maybe_refresh()
        return self._ended

    def maybe_refresh(self) -> None:
        if self._ended or not self.dynamic_refresh:
            return
        # The marker is written last, so what is listed after seeing it is everything.
        ended = self._files.has("training_job_end.ts")
        names = [name for name in self._files.names("index", self._last_index) if name.endswith(".json")]
        if names or ended or not self._collections:
            self._read_collections()
        for name in names:
            self._read_index(name)
            self._last_index = name
        self._ended = ended

    def steps(self, mode: ModeKeys = GLOBAL, show_incomplete_steps: bool = False) -> list[int]:
        self.maybe_refresh()
        return list(self._steps[mode])

    def modes(self) -> list[ModeKeys]:
        self.maybe_refresh()
        return [mode for mode, steps in self._steps.items() if steps and mode != GLOBAL]

    def mode(self, global_step: int) -> ModeKeys | None:
        return self._modes[global_step][0] if self.global_step(GLOBAL, global_step) is not None else None

    def mode_step(self, global_step: int) -> int | None:
        return self._modes[global_step][1] if self.global_step(GLOBAL, global_step) is not None else None

    def global_step(self, mode: ModeKeys, mode_step: int) -> int | None:
        if mode_step > self._last_steps[mode]:
            self.maybe_refresh()
        return self._steps[mode].get(mode_step)

    def workers(self) -> list[str]:
        return ["worker_0"]

    def collections(self) -> dict[str, Collection]:
        self.maybe_refresh()
        return self._collections

    def collection(self, name: str) -> Collection:
        return self.collections()[name]

    def has_tensor(self, name: str) -> bool:
        if name not in self._tensors:
            self.maybe_refresh()
        return name in self._tensors

    def tensor(self, name: str) -> Tensor:
        if not self.has_tensor(name):
            raise exceptions.TensorUnavailable(name)
        return self._tensors[name]

    def tensor_names(
        self,
        *,
        step: int | None = None,
        mode: ModeKeys = GLOBAL,
        regex: str | list[str] | None = None,
        collection: str | Collection | None = None,
    ) -> list[str]:
        self.maybe_refresh()
        names = sorted(self._tensors)
        if step is not None:
            names = [name for name in names if self._steps[mode].get(step) in self._tensors[name]._saved]
        elif mode != GLOBAL:
            steps = set(self._steps[mode].values())
            names = [name for name in names if not steps.isdisjoint(self._tensors[name]._saved)]
        if regex is not None:
            names = [name for name in names if matches(name, [regex] if isinstance(regex, str) else regex)]
        if collection is not None:
            key = collection if isinstance(collection, str) else collection.name
            chosen = self._collections.get(key, Collection(key, [], set()))
            names = [
                name for name in names if name in chosen.tensor_names or matches(name, chosen.include_regex)
            ]
        return names

    def has_passed_step(self, step: int, mode: ModeKeys = GLOBAL) -> StepState:
        if self.global_step(mode, step) is not None:
            return StepState.AVAILABLE
        if step < self._last_steps[mode] or self._ended:
            return StepState.UNAVAILABLE
        return StepState.NOT_YET_AVAILABLE

    def wait_for_steps(self, required_steps: Iterable[int], mode: ModeKeys = GLOBAL) -> None:
        with refresh(self):
            for step in required_steps:
                while not self._has_reached(step, mode):
                    time.sleep(POLL_SECONDS)

    def _has_reached(self, step: int, mode: ModeKeys) -> bool:
        """Raises if the step will never be there."""
        state = self.has_passed_step(step, mode)
        if state != StepState.UNAVAILABLE:
            return state == StepState.AVAILABLE
        if step > self._last_steps[mode]:
            raise exceptions.NoMoreData(step, mode, self._last_steps[mode])
        raise exceptions.StepUnavailable(step, mode)

    def _read_collections(self) -> None:
        for name in self._files.names("collections"):
            if name.endswith("worker_0_collections.json"):
                for key, entry in json.loads(self._files.read(name))["collections"].items():
                    self._collections[key] = Collection(
                        key, entry["include_regex"], set(entry["tensor_names"])
                    )

    def _read_index(self, path: str) -> None:
        index = json.loads(self._files.read(path))
        step = int(path.rsplit("/", 1)[1].split("_")[0])
        mode, mode_step = ModeKeys[index["meta"]["mode"]], int(index["meta"]["mode_step"])
        self._modes[step] = mode, mode_step
        for kind, number in ((mode, mode_step), (GLOBAL, step)):
            self._steps[kind][number] = step
            self._last_steps[kind] = number

        def saved(name: str) -> Saved:
            return self._tensors.setdefault(name, Tensor(name, self))._saved.setdefault(step, Saved())

        for entry in index.get("tensor_payload", []):
            place = index["meta"]["event_file_name"], entry["start_idx"], entry["length"]
            reduction = REDUCTION_NAME.fullmatch(entry["tensorname"])
            if reduction:
                saved(reduction[3]).reductions[reduction[2], bool(reduction[1])] = place
            else:
                saved(entry["tensorname"]).place = place
        for entry in index.get("shape_payload", []):
            saved(entry["tensorname"]).shape = tuple(entry["shape"])


def matches(name: str, patterns: list[str]) -> bool:
    return any(re.search(pattern, name) for pattern in patterns)


@contextmanager
def refresh(trials: Trial | list[Trial], enabled: bool = True) -> Iterator[Trial | list[Trial]]:
    with ExitStack() as stack:
        for trial in trials if isinstance(trials, list) else [trials]:
            stack.callback(setattr, trial, "dynamic_refresh", trial.dynamic_refresh)
            trial.dynamic_refresh = enabled
        yield trials


def no_refresh(trials: Trial | list[Trial]) -> Any:
    """Inside this block the trials do not grow."""
    return refresh(trials, enabled=False)


def create_trial(path: str | os.PathLike[str], name: str | None = None) -> Trial:
    """Opens a job's debug-output, a folder or an s3:// URI. Waits until the job has saved something."""
    return Trial(os.fspath(path).strip(), name)
