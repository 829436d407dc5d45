"""Times the operators of a step with torch.profiler."""

from __future__ import annotations

from typing import Any

import torch

from .patching import Observation
from .stream import stream

MOST_RUNS = 100_000


class Operators:
    def __init__(self) -> None:
        self._profiler: Any = None
        self._starting = False
        self._script_profiles = False

    def start(self) -> None:
        if self._script_profiles or torch.autograd._profiler_enabled():
            return
        kinds = torch.profiler.ProfilerActivity
        profiler = torch.profiler.profile(activities=[kinds.CPU] + [kinds.CUDA] * torch.cuda.is_initialized())
        self._starting = True
        try:
            profiler.start()
        finally:
            self._starting = False
        self._profiler = profiler

    def stop(self) -> None:
        profiler, self._profiler = self._profiler, None
        if profiler is None:
            return
        profiler.stop()
        if not stream.on:
            return
        results = profiler.profiler.kineto_results
        origin = (
            results.trace_start_ns() // 1000
            if hasattr(results, "trace_start_ns")
            else results.trace_start_us()
        )
        runs = []
        for event in profiler.events()[:MOST_RUNS]:
            duration = event.time_range.elapsed_us()
            on_cpu = event.device_type == torch.autograd.DeviceType.CPU
            own, thread = (
                (event.self_cpu_time_total, event.thread) if on_cpu else (duration, -1 - event.device_index)
            )
            runs.append(
                [event.name, origin + round(event.time_range.start), round(duration), round(own), thread]
            )
        stream.send("operators", runs=runs)

    def give_way(self, *_: Any, **__: Any) -> Observation:
        """PyTorch runs one profiler at a time, and the script's own comes first."""
        if not self._starting:
            self._script_profiles = True
            self.stop()
            yield
