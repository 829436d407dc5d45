"""The connection to `clary capture`, whose protocol is in src/debug/capture_stream.h."""

from __future__ import annotations

import atexit
import json
import os
import socket
import struct
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any, Callable

TYPES = {
    "float32": "f32",
    "float64": "f64",
    "float16": "f16",
    "bfloat16": "bf16",
    "int32": "i32",
    "int64": "i64",
    "uint8": "u8",
    "bool": "bool",
}
RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "HOROVOD_RANK")
PATIENCE_SECONDS = 120
SMALL_BYTES = 1 << 16


def now() -> int:
    return time.time_ns() // 1000


class Stream:
    def __init__(self) -> None:
        self.on = True
        # Which of the optional messages anyone reads; empty until the writer has started.
        self.reads: dict[str, bool] = {}
        self.roles: set[str] = set()
        self.last_phase_end = 0
        # What to send before the process ends, and what to undo however capture ends.
        self.undoings: list[Callable[[], None]] = []
        self.last_words: list[Callable[[], None]] = []
        self._command = [
            os.environ.get("CLARY_CAPTURE_PROGRAM", "clary"),
            "capture",
            os.environ["CLARY_CAPTURE"],
        ]
        self._writer: subprocess.Popen[bytes] | None = None
        self._socket: Any = None
        self._unsent = bytearray()
        self._named: set[str] = set()
        self._facts: dict[str, Any] = {}
        self._unsent_facts: dict[str, Any] = {}
        os.register_at_fork(after_in_child=self._leave_to_parent)
        atexit.register(self._finish)

    def guarded(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Runs capture's own code, whose failure ends capture and nothing else."""
        if not self.on:
            return None
        try:
            return function(*arguments)
        except Exception as error:
            self.stop()
            reason = f"{type(error).__name__}: {error}".splitlines()[0]
            with suppress(OSError, ValueError):
                print(f"clary: capture has stopped, and training goes on ({reason})", file=sys.stderr)
            return None

    def start(self) -> bool:
        """False if this process is not the one that captures."""
        if self.on and self._writer is None:
            own_hook = getattr(sys.modules.get("smdebug.core.singleton_utils"), "_ts_hook", None)
            if own_hook or any(os.environ.get(name, "0") not in ("0", "-1", "") for name in RANK_VARIABLES):
                self.stop()
                return False
            self._socket, theirs = socket.socketpair()
            with theirs:
                # In a session of its own it outlives a Ctrl-C, and writes what it has.
                self._writer = subprocess.Popen(
                    self._command, stdin=theirs.fileno(), stdout=theirs.fileno(), start_new_session=True
                )
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 8 << 20)
            self._socket.settimeout(PATIENCE_SECONDS)
            try:
                self.reads = self._answer()
            except EOFError:
                if self._writer.wait(PATIENCE_SECONDS) != 0:
                    raise
                self.stop()
        return self.on

    def stop(self) -> None:
        self.on, self.reads, self.roles = False, {}, set()
        if self._socket:
            self._socket.close()
            self._socket = None
        while self.undoings:
            with suppress(Exception):
                self.undoings.pop()()

    def send(self, op: str, payload: Any = b"", **members: Any) -> None:
        if self._socket is None:
            return
        header = json.dumps({"op": op, **members}).encode()
        self._unsent += struct.pack("<IQ", len(header), len(payload)) + header
        if len(payload) > SMALL_BYTES:
            self.flush(payload)
        else:
            self._unsent += payload
            if len(self._unsent) > SMALL_BYTES:
                self.flush()

    def flush(self, payload: Any = b"") -> None:
        for data in (self._unsent, payload):
            if data and self._socket:
                self._transfer(self._socket.sendall, data, socket.MSG_NOSIGNAL)
        self._unsent = bytearray()

    def step(self, mode: str, start: int) -> bool:
        """Begins a step, and says whether to time its operators."""
        if not self.start():
            return False
        self.send("step", mode=mode, time=start)
        answer = self._answer()
        self.roles = set(answer["roles"])
        self._named.clear()
        for name in list(self._unsent_facts):
            self.fact(name, self._unsent_facts.pop(name))
        return answer["operators"]

    def wanted(self, tensors: list[tuple[str, str, Any]]) -> list[tuple[str, str, Any]]:
        """Those of the (name, role, anything) to send. A name is offered once in a step."""
        offers = [entry for entry in tensors if entry[1] in self.roles and entry[0] not in self._named]
        if not offers:
            return []
        self._named.update(name for name, _, _ in offers)
        self.send("wants", tensors=[entry[:2] for entry in offers])
        return [entry for entry, wanted in zip(offers, self._answer()) if wanted]

    def tensor(self, name: str, role: str, array: Any, kind: str | None = None, **members: Any) -> None:
        """Sends a NumPy array. `kind` names the type of one that only holds the bits."""
        if array.dtype.kind in "iu" and not kind and array.dtype.name not in TYPES:
            array = array.astype("int64")
        kind = kind or TYPES.get(array.dtype.name)
        if kind and array.size:
            payload = memoryview(array.ravel().view("uint8"))
            self.send("tensor", payload, name=name, role=role, type=kind, shape=array.shape, **members)

    def loss(self, name: str, value: float, examples: float | None = None) -> None:
        self.send("loss", struct.pack("<d", value), name=name, **({"weight": examples} if examples else {}))

    def phase(self, name: str, start: int, end: int) -> None:
        self.last_phase_end = end
        if self.reads.get("timeline"):
            self.send("phase", name=name, start=start, duration=end - start)

    def fact(self, name: str, value: Any) -> None:
        if self.reads.get("facts") and self._facts.get(name) != value:
            self._facts[name] = value
            self.send("fact", name=name, value=value)

    def fact_for_next_step(self, name: str, value: Any) -> None:
        """Safe in any thread, and before the writer has started."""
        self._unsent_facts[name] = value

    def _answer(self) -> Any:
        self.flush()
        line = b""
        while not line.endswith(b"\n"):
            more = self._transfer(self._socket.recv, SMALL_BYTES)
            if not more:
                raise EOFError("the writer has ended")
            line += more
        return json.loads(line)

    def _transfer(self, call: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return call(*arguments)
        except BaseException:
            # Even a KeyboardInterrupt leaves half a message, after which nothing makes sense.
            self.stop()
            raise

    def _leave_to_parent(self) -> None:
        self.undoings.clear()
        self.stop()
        self._writer = None

    def _finish(self) -> None:
        for function in [*self.last_words, self.flush]:
            self.guarded(function)
        self.stop()
        if self._writer:
            try:
                self._writer.wait(PATIENCE_SECONDS)
            except subprocess.TimeoutExpired:
                self._writer.kill()


stream = Stream()
