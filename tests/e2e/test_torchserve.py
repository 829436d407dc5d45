"""TorchServe's three APIs. The tests that take `either` also run against the real TorchServe."""

import json
import os
import re
import stat
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import refusal
from serving import Server, wait_for, with_script
from torchserve_peer import TorchServe, write_archive

FUNCTION = """
def handle(data, context):
    if data is None:
        return None
    body = data[0].get("body")
    if body == b"raise": raise ValueError("boom")
    if body == b"two": return [1, 2]
    if body == b"bare": return "text"
    fields = {name: repr(value) for name, value in data[0].items()}
    return [dict(fields, version=context.manifest["model"]["modelVersion"])]
"""
CLASS = """
import os, time

class Greeter:
    def initialize(self, context):
        self.greeting = open(os.path.join(context.system_properties["model_dir"], "grüße.txt")).read()

    def handle(self, data, context):
        time.sleep(float(data[0]["body"]))
        context.set_response_content_type(0, "text/x-greeting")
        return [self.greeting]
"""
GOOD = "the dress is lovely"


@pytest.fixture(scope="module")
def store(tmp_path_factory, classifier):
    folder = tmp_path_factory.mktemp("store")
    for version in ["1.0", "2.0"]:
        write_archive(folder / f"echo{version}.mar", "echo", version, files={"handler.py": FUNCTION})
    write_archive(folder / "greeter.mar", "greeter", files={"handler.py": CLASS, "grüße.txt": "hello"})
    write_archive(folder / "broken.mar", "broken", files={"handler.py": "raise KeyError('weights')"})
    weights = {path.name: path.read_bytes() for path in classifier.iterdir() if path.is_file()}
    write_archive(folder / "bert.mar", "bert", "3", "text_classifier", weights)
    write_archive(folder / "custom.mar", "custom", files=weights | {"handler.py": FUNCTION})
    script = "def model_fn(_): return 1\ndef transform_fn(m, body, kind, accept): return [repr(body), kind]"
    with_script(folder / "script", script)
    return folder


class Client:
    def __init__(self, server, folder):
        self.server = server
        keys = json.loads((folder / "key_file.json").read_text())
        self.token = {api: f"Bearer {entry['key']}" for api, entry in keys.items()}

    def manage(self, method, path, body=None):
        headers = {"Authorization": self.token["management"]} | (
            {"Content-Type": "application/json"} if body else {}
        )
        answer = self.server.request(method, path, body, headers, self.server.ports["management"])
        return answer.status, json.loads(answer.body)

    def register(self, query):
        status, body = self.manage("POST", f"/models?initial_workers=1&url={query}")
        assert status == 200, body

    def predict(self, name, body="a", content_type="application/octet-stream"):
        headers = {"Authorization": self.token.get("inference", ""), "Content-Type": content_type}
        return self.server.request("POST", f"/predictions/{name}", body, headers)

    def curl(self, name, *arguments):
        url = f"http://127.0.0.1:{self.server.port}/predictions/{name}"
        token = f"Authorization: {self.token.get('inference', '')}"
        return json.loads(
            subprocess.check_output(["curl", "-sS", "--noproxy", "*", "-H", token, url, *arguments])
        )

    def workers(self, name):
        return self.manage("GET", f"/models/{name}")[1][0]["workers"]


def start_clary(store, folder, *arguments):
    ports = ["--management-port", 0, "--metrics-port", 0]
    return Server("--model-store", store, "--key-file", folder / "key_file.json", *ports, *arguments)


@pytest.fixture
def client(store, tmp_path):
    with start_clary(store, tmp_path) as server:
        yield Client(server, tmp_path)


@pytest.fixture(params=["clary", pytest.param("torchserve", marks=pytest.mark.full)])
def either(request, store, tmp_path):
    if request.param == "clary":
        yield request.getfixturevalue("client")
        return
    with TorchServe(tmp_path, store, "--enable-model-api") as server:
        yield Client(server, tmp_path)


def done(text, status=200):
    return status, {"status": text}


def fault(status, kind, message):
    return status, {"code": status, "type": f"{kind}Exception", "message": message}


NO_MODEL = fault(404, "ModelNotFound", "Model not found: no")
NO_VERSION = fault(404, "ModelVersionNotFound", "Model version: 9 does not exist for model: echo")
SCALE_LATER = "registered with 0 initial workers. Use scale workers API to add workers for the model."
CONVERSATION = [
    ("GET /models", (200, {"models": []})),
    ("POST /models", fault(400, "BadRequest", "Parameter url is required.")),
    ("POST /models?url=no.mar", fault(404, "ModelNotFound", "Model not found at: no.mar")),
    (
        "POST /models?url=../x.mar",
        fault(404, "ModelNotFound", "Relative path is not allowed in url: ../x.mar"),
    ),
    ("POST /models?url=echo1.0.mar", done(f'Model "echo" Version: 1.0 {SCALE_LATER}')),
    (
        "POST /models?url=echo1.0.mar",
        fault(409, "ConflictStatus", "Model version 1.0 is already registered for model echo"),
    ),
    (
        "POST /models?url=echo2.0.mar&initial_workers=1",
        done('Model "echo" Version: 2.0 registered with 1 initial workers'),
    ),
    ("POST /models?url=echo1.0.mar&model_name=a", done(f'Model "a" Version: 1.0 {SCALE_LATER}')),
    (
        "GET /models?limit=1",
        (200, {"nextPageToken": "1", "models": [{"modelName": "a", "modelUrl": "echo1.0.mar"}]}),
    ),
    ("GET /models?next_page_token=1", (200, {"models": [{"modelName": "echo", "modelUrl": "echo1.0.mar"}]})),
    ("GET /models/no", NO_MODEL),
    ("GET /models/echo/9", NO_VERSION),
    ("PUT /models/echo?min_worker=1&synchronous=true", done("Workers scaled to 1 for model: echo")),
    ("PUT /models/echo/2.0?synchronous=true", done("Workers scaled to 1 for model: echo, version: 2.0")),
    ("PUT /models/echo/2.0?min_worker=1", done("Processing worker updates...", 202)),
    (
        "PUT /models/echo?min_worker=2&max_worker=1",
        fault(400, "BadRequest", "max_worker cannot be less than min_worker."),
    ),
    ("PUT /models/no?min_worker=1", NO_MODEL),
    (
        "PUT /models/echo/2.0/set-default",
        done('Default version successfully updated for model "echo" to "2.0"'),
    ),
    ("PUT /models/no/1/set-default", NO_MODEL),
    (
        "DELETE /models/echo/2.0",
        fault(403, "InvalidModelVersion", "Cannot remove default version for model echo"),
    ),
    ("DELETE /models/echo/9", NO_VERSION),
    ("DELETE /models/echo/1.0", done('Model "echo" unregistered')),
    ("DELETE /models/echo", done('Model "echo" unregistered')),
    (
        "GET /nothing",
        fault(404, "ResourceNotFound", "Requested resource is not found, please refer to API document."),
    ),
    (
        "PATCH /models/a",
        fault(405, "MethodNotAllowed", "Requested method is not allowed, please refer to API document."),
    ),
]


def test_management(either):
    for line, expected in CONVERSATION:
        assert either.manage(*line.split()) == expected, line
    assert either.manage("POST", "/models", '{"url": "echo2.0.mar", "model_name": "j"}')[0] == 200
    (model,) = either.manage("GET", "/models/j/all")[1]
    assert (model["modelVersion"], model["minWorkers"], model["workers"]) == ("2.0", 0, [])
    assert model["jobQueueStatus"]["pendingRequests"] == 0 and not model["loadedAtStartup"]
    refused = json.loads(either.predict("j").body)
    assert (refused["code"], refused["type"]) == (503, "ServiceUnavailableException")

    status, body = either.manage("POST", "/models?url=broken.mar&initial_workers=1")
    assert (status, body["type"]) == (500, "InternalServerException")
    assert body["message"].startswith("Failed to start workers for model broken version: 1.0")
    assert either.manage("GET", "/models/broken")[0] == 404

    for token in ["Bearer wrong", either.token["management"][:-1]]:
        either.token["management"] = token
        status, body = either.manage("DELETE", "/models/a")
        assert (status, body["type"]) == (400, "InvalidKeyException")


def test_inference_and_metrics(either, tmp_path):
    either.register("echo1.0.mar")
    either.register("echo2.0.mar")
    assert either.predict("echo/2.0").json() == {"body": "bytearray(b'a')", "version": "2.0"}
    assert either.predict("echo", '{"a": 1}', "application/json").json()["body"] == "{'a': 1}"
    assert either.predict("echo", "é".encode(), "text/plain; charset=utf-8").json()["body"] == "'é'"
    (tmp_path / "input.txt").write_text("hi\n")
    assert either.curl("echo", "-T", tmp_path / "input.txt")["body"] == r"bytearray(b'hi\n')"
    assert either.curl("echo", "-F", f"data=@{tmp_path}/input.txt", "-F", "x=1") == {
        "data": r"'hi\n'",
        "x": "bytearray(b'1')",
        "version": "1.0",
    }
    assert either.curl("echo", "-d", "data=a+b&y=2")["data"] == "bytearray(b'a b')"
    for name, body, expected in [
        ("no", "a", NO_MODEL),
        ("echo/9", "a", NO_VERSION),
        ("echo", "raise", fault(503, "InternalServer", "Prediction failed")),
        ("echo", "two", fault(503, "InternalServer", "number of batch response mismatched")),
        ("echo", "bare", fault(503, "InternalServer", "Invalid model predict output")),
    ]:
        answer = either.predict(name, body)
        assert (answer.status, json.loads(answer.body)) == expected
    (worker,) = either.workers("echo")
    assert worker["status"] == "READY" and Path(f"/proc/{worker['pid']}").exists()
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", worker["startTime"])

    def metric(name, *labels):
        text = either.server.request("GET", "/metrics", port=either.server.ports["metrics"]).body.decode()
        lines = [line for line in text.splitlines() if line.startswith(name + "{")]
        return sum(float(line.split()[-1]) for line in lines if all(label in line for label in labels))

    assert (
        metric("ts_inference_requests_total", 'model_name="echo"', 'model_version="default"', "hostname=")
        == 8
    )
    assert metric("ts_inference_requests_total", 'model_version="2.0"') == 1
    assert metric("ts_inference_latency_microseconds") > metric("ts_queue_latency_microseconds") > 0
    assert [metric(f"Requests{kind}XX", 'Level="Host"', "Hostname=") for kind in (4, 5)] == [2, 3]
    assert 0 < wait_for(lambda: metric("MemoryUtilization")) < 100


def test_the_token_is_private_and_only_the_store_is_read(store, tmp_path, classifier):
    (tmp_path / "store").mkdir()
    (tmp_path / "store/link.mar").symlink_to(store / "echo1.0.mar")
    (tmp_path / "key_file.json").write_text("an older key")
    with start_clary(tmp_path / "store", tmp_path) as server:
        assert stat.S_IMODE((tmp_path / "key_file.json").stat().st_mode) == 0o600
        assert server.request("GET", "/models", port=server.ports["management"]).status == 400
        assert server.request("GET", "/models").status == 404
        client = Client(server, tmp_path)
        own_url = f"http://127.0.0.1:{server.port}/echo1.0.mar"
        for url in [
            own_url,
            f"file://{store}/echo1.0.mar",
            classifier,
            "link.mar",
            ".",
            "bert-base-cased",
            "%00",
        ]:
            assert client.manage("POST", f"/models?url={url}")[1]["type"] == "ModelNotFoundException", url
    assert not (tmp_path / "key_file.json").exists()
    assert client.token["management"].split()[1] not in server.log


def test_bad_archives_and_parameters_are_explained(tmp_path):
    write_archive(tmp_path / "escape.mar", "a", files={"../outside": ""})
    write_archive(tmp_path / "name.mar", "a/b")
    write_archive(tmp_path / "handler.mar", "a", handler="os:getcwd")
    whole = write_archive(tmp_path / "whole.mar", "a", files={"handler.py": os.urandom(999)}).read_bytes()
    (tmp_path / "cut.mar").write_bytes(whole[:-50])
    (tmp_path / "flipped.mar").write_bytes(whole[:600] + bytes([whole[600] ^ 1]) + whole[601:])
    with zipfile.ZipFile(tmp_path / "manifest.mar", "w") as archive:
        archive.writestr("MAR-INF/MANIFEST.json", "{}")
    with start_clary(tmp_path, tmp_path) as server:
        for query, message in [
            ("escape.mar", "lies outside"),
            ("name.mar", "name takes"),
            ("handler.mar", "neither in the archive"),
            ("cut.mar", "damaged"),
            ("flipped.mar", "damaged"),
            ("manifest.mar", 'no "model"'),
            ("whole.mar&initial_workers=9999", "from 0 to 256"),
        ]:
            status, body = Client(server, tmp_path).manage("POST", f"/models?url={query}")
            assert status == 400 and message in body["message"], query


def test_the_engine_runs_an_archive_unless_that_would_bypass_its_handler(client, tmp_path):
    for query in ["bert.mar", "custom.mar", "custom.mar&model_name=forced&handler=clary", "script"]:
        client.register(query)
    runtimes = [
        client.manage("GET", f"/models/{name}")[1][0]["runtime"] for name in ["bert", "custom", "forced"]
    ]
    assert runtimes == ["native", "python", "native"]
    expected = client.predict("bert/3", json.dumps({"inputs": [GOOD]}), "application/json").json()
    assert expected[0]["label"] == "1"
    (tmp_path / "input").write_text(GOOD)
    for arguments in [
        ["-T", tmp_path / "input"],
        ["-F", f"data=@{tmp_path}/input"],
        ["-d", GOOD],
        ["--data-urlencode", f"data={GOOD}"],
        ["-d", json.dumps({"inputs": GOOD})],
    ]:
        assert client.curl("forced", *arguments) == expected, arguments
    assert client.curl("bert", "-d", '{"input": "a"}')["type"] == "BadRequestException"
    assert "no field named" in client.curl("bert", "-F", "text=a")["message"]
    assert client.curl("script", "-F", "data=1,2;type=text/csv") == ["'1,2'", "text/csv"]


def test_scaling_and_unregistering_answer_what_was_accepted(client):
    client.register("greeter.mar")
    assert client.manage("PUT", "/models/greeter?min_worker=3&synchronous=true")[0] == 200
    assert [worker["status"] for worker in client.workers("greeter")] == ["READY"] * 3
    assert client.manage("PUT", "/models/greeter?min_worker=1&synchronous=true")[0] == 200
    assert [worker["pid"] for worker in client.workers("greeter")] == client.server.workers()
    folder = Path(f"/proc/{client.server.workers()[0]}/cwd").resolve()
    with ThreadPoolExecutor(3) as pool:
        pending = [pool.submit(client.predict, "greeter", "0.2") for _ in range(3)]
        client.server.await_metric("clary_queued_requests", 3)
        assert client.manage("DELETE", "/models/greeter/1.0")[0] == 200
        answers = {(future.result().body, future.result().headers["Content-Type"]) for future in pending}
    assert answers == {(b"hello", "text/x-greeting")}
    assert client.server.workers() == [] and not folder.exists()


def test_no_request_fails_while_versions_are_swapped(client, store, classifier):
    files = {path.name: path.read_bytes() for path in classifier.iterdir() if path.is_file()}
    write_archive(store / "echo3.0.mar", "echo", "3.0", "text_classifier", files)
    client.register("echo1.0.mar")
    finished = threading.Event()

    def call_until_finished():
        return {client.predict("echo").status for _ in iter(finished.is_set, True)}

    with ThreadPoolExecutor(4) as pool:
        callers = [pool.submit(call_until_finished) for _ in range(4)]
        try:
            for turn in range(6):
                old, new = f"{turn % 3 + 1}.0", f"{(turn + 1) % 3 + 1}.0"
                client.register(f"echo{new}.mar")
                assert client.manage("PUT", f"/models/echo/{new}/set-default")[0] == 200
                assert client.manage("DELETE", f"/models/echo/{old}")[0] == 200
        finally:
            finished.set()
        assert [caller.result() for caller in callers] == [{200}] * 4


def test_models_at_start_and_no_port_unasked(store):
    with Server("--model-store", store, "--models", "bert.mar", "mine=echo2.0.mar", "--workers", 1) as server:
        assert list(server.ports) == ["listening"]
        assert server.invoke(GOOD).json()[0]["label"] == "1"
        assert server.request("PUT", "/predictions/mine", "a").json()["version"] == "2.0"
    assert "nothing to serve" in refusal("serve", "--model-store", store, "--port", 0)
    assert "already registered" in refusal("serve", store / "bert.mar", store / "bert.mar", "--port", 0)


@pytest.mark.full
@pytest.mark.parametrize(
    ("form", "output"), [("default", "net.mar"), ("tgz", "net.tar.gz"), ("no-archive", "net")]
)
def test_the_archiver_s_output_with_base_handler(tmp_path, form, output):
    import torch

    torch.jit.script(torch.nn.Softmax(1)).save(tmp_path / "net.pt")
    (tmp_path / "settings.yaml").write_text("handler:\n  scale: 2\n")
    (tmp_path / "scaled.py").write_text(
        "import torch\n"
        "from ts.torch_handler.base_handler import BaseHandler\n"
        "from ts.utils.util import PredictionException\n"
        "class Scaled(BaseHandler):\n"
        "    def preprocess(self, rows):\n"
        "        if not rows[0]['body']: raise PredictionException('empty', 422)\n"
        "        scale = self.context.model_yaml_config['handler']['scale']\n"
        "        return torch.tensor([row['body'] for row in rows]) * scale\n"
    )
    options = "--model-name net -v 1 --serialized-file net.pt --handler scaled.py -c settings.yaml"
    subprocess.run(
        [Path(sys.executable).with_name("torch-model-archiver"), *options.split(), "--archive-format", form],
        cwd=tmp_path,
        check=True,
    )
    with Server(tmp_path / output, "--workers", 1) as server:
        assert server.post("[0.0, 1.0]").json() == pytest.approx(torch.tensor([0.0, 2.0]).softmax(0).tolist())
        assert server.post("[]").error() == (422, "empty")
