"""Starts `clary serve` on a free loopback port and talks to it."""

import http.client
import json
import os
import re
import subprocess
import time
from dataclasses import dataclass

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


class Server:
    def __init__(self, *arguments, env=None):
        command = [CLARY, "serve", *map(str, arguments), "--port", "0"]
        self.process = subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, env=os.environ | (env or {})
        )
        log = ""
        for line in self.process.stderr:
            log += line
            if listening := re.search(r"listening on http://127.0.0.1:(\d+)", line):
                self.port = int(listening[1])
                return
        raise AssertionError(log)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        if self.process.poll() is None and not getattr(self, "stopping", False):
            self.process.terminate()
        _, log = self.process.communicate(timeout=60)
        assert self.process.returncode == 0, log

    def stop(self):
        self.stopping = True
        self.process.terminate()

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)

    def request(self, method, path, body=None, headers=None):
        connection = self.connect()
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
        deadline = time.monotonic() + 60
        while self.metric(name) != value:
            assert time.monotonic() < deadline, f"{name} never became {value}"
            time.sleep(0.002)
