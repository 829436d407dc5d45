"""Runs the real TorchServe on free loopback ports, and writes model archives."""

import json
import os
import signal
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

from serving import Server, wait_for


def write_archive(path, name, version="1.0", handler="handler.py", files=None, **manifest):
    model = {"modelName": name, "modelVersion": version, "handler": handler, **manifest}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("MAR-INF/MANIFEST.json", json.dumps({"runtime": "python", "model": model}))
        for member, contents in (files or {}).items():
            archive.writestr(member, contents)
    return path


def free_ports(count):
    probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [probe.getsockname()[1] for probe in probes]
    for probe in probes:
        probe.close()
    return ports


class TorchServe(Server):
    """Writes key_file.json and its logs in `folder`."""

    def __init__(self, folder, store, *arguments, settings=None):
        self.socket_path = None
        names = ["inference", "management", "metrics"]
        *ports, grpc_inference, grpc_management = free_ports(5)
        self.ports = dict(zip(names, ports, strict=True))
        self.port = self.ports["inference"]
        settings = {f"{name}_address": f"http://127.0.0.1:{self.ports[name]}" for name in names} | {
            "grpc_inference_port": grpc_inference,
            "grpc_management_port": grpc_management,
            "metrics_mode": "prometheus",
            **(settings or {}),
        }
        (folder / "config.properties").write_text(
            "".join(f"{key}={value}\n" for key, value in settings.items())
        )
        command = [Path(sys.executable).with_name("torchserve"), "--start", "--foreground", "--ncs"]
        self.process = subprocess.Popen(
            [*command, "--model-store", store, "--ts-config", "config.properties", *arguments],
            cwd=folder,
            env=os.environ | {"TEMP": str(folder), "TMPDIR": str(folder)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            wait_for(self.is_listening, 120)
        except BaseException:
            self.__exit__()
            raise

    def is_listening(self):
        assert self.process.poll() is None, "TorchServe has exited; it needs Java"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.ports["metrics"])) == 0

    def __exit__(self, *failure):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
