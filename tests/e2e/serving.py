"""Starts `clary serve` on a free loopback port and talks to it."""

import http.client
import json
import os
import re
import socket
import subprocess
import sys
import textwrap
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from harness import CLARY


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        assert self.status == 200, self.body
        return json.loads(self.body)

    def error(self):
        return self.status, json.loads(self.body)["message"]


class UnixConnection(http.client.HTTPConnection):
    def __init__(self, path):
        super().__init__("localhost", timeout=120)
        self.socket_path = path

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self.socket_path)


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)
    return result


def with_script(folder, source, **other_files):
    """A model folder with code/inference.py. In the other files' names, __ stands for a dot."""
    (folder / "code").mkdir(parents=True)
    for name, text in {"inference__py": source, **other_files}.items():
        (folder / "code" / name.replace("__", ".")).write_text(textwrap.dedent(text))
    return folder


class Server:
    def __init__(self, *arguments, env=None, socket_path=None):
        self.socket_path = socket_path and str(socket_path)
        address = ["--socket", socket_path] if socket_path else ["--host", "127.0.0.1", "--port", 0]
        # Handlers run in the tests' own Python.
        path = {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}
        self.process = subprocess.Popen(
            [CLARY, "serve", *map(str, [*arguments, *address])],
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | path | (env or {}),
        )
        self.lines = []
        for line in self.process.stderr:
            self.lines.append(line)
            if line.startswith("listening on"):
                break
        else:
            raise AssertionError(self.log)
        self.ports = {name: int(port) for name, port in re.findall(r"(\w+) on http://\S+:(\d+)", self.log)}
        self.port = self.ports.get("listening")
        self.reader = threading.Thread(target=self.read_log, daemon=True)
        self.reader.start()

    def read_log(self):
        with self.process.stderr as lines:
            for line in lines:
                self.lines.append(line)

    @property
    def log(self):
        return "".join(self.lines)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        if self.process.poll() is None and not getattr(self, "stopping", False):
            self.process.terminate()
        self.process.wait(timeout=60)
        self.reader.join(timeout=60)
        assert self.process.returncode == 0, self.log

    def resident_megabytes(self, pid=None):
        status = Path(f"/proc/{pid or self.process.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1024

    def workers(self):
        lists = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        return sorted(int(pid) for children in lists for pid in children.read_text().split())

    def stop(self):
        self.stopping = True
        self.process.terminate()

    def connect(self, port=None):
        if self.socket_path:
            return UnixConnection(self.socket_path)
        return http.client.HTTPConnection("127.0.0.1", port or self.port, timeout=120)

    def request(self, method, path, body=None, headers=None, port=None):
        connection = self.connect(port)
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())
        finally:
            connection.close()

    def post(self, body, content_type="application/json", headers=None):
        body = body.encode() if isinstance(body, str) else body
        return self.request("POST", "/invocations", body, {"Content-Type": content_type} | (headers or {}))

    def invoke(self, inputs, **parameters):
        return self.post(json.dumps({"inputs": inputs, "parameters": parameters}))

    def metric(self, name):
        lines = self.request("GET", "/metrics").body.decode().splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name))

    def await_metric(self, name, value):
        wait_for(lambda: self.metric(name) == value)
