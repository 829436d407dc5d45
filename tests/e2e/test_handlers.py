"""`clary serve` with Python handlers: the choice of path, the toolkits' conventions and failed starts."""

import io
import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import zipfile

import numpy as np
import pytest
from harness import CLARY, clary, refusal
from serving import Server, wait_for, with_script
from tiny_models import edit_config, make_embedder, make_model

ATTRIBUTES = "X-Amzn-SageMaker-Custom-Attributes"
LOAD = "def model_fn(model_dir): return model_dir\n"
ECHO = LOAD + "def transform_fn(model, body, content_type, accept): return body\n"
STAGES = """
    import logging, os, sys
    from sagemaker_inference import errors
    import helper

    events = []

    def pre_model_fn(model_dir): events.append("pre")
    def model_warmup_fn(model_dir, model): events.append("warm " + model)

    def model_fn(model_dir, context):
        assert context.system_properties["model_dir"] == model_dir == os.getcwd()
        events.append("load")
        return helper.NAME

    def input_fn(body, content_type):
        return {"type": type(body).__name__, "content_type": content_type, "body": body}

    def predict_fn(data, model, context):
        body = data.pop("body")
        if body == b"raise": raise ValueError("bad row 7")
        if body == b"teapot": raise errors.GenericInferenceToolkitError(418, "short and stout")
        if body == b"log": print("printed é"); logging.getLogger("mine").info("logged")
        if body == b"status": context.set_response_status(202)
        if attributes := context.get_request_header(0, "X-Amzn-SageMaker-Custom-Attributes"):
            context.set_response_header(0, "X-Amzn-SageMaker-Custom-Attributes", attributes + "\\r\\nSet: 1")
            context.set_response_header(0, "Content-Length", "1")
        return dict(data, events=events)

    def output_fn(prediction, accept):
        return ("paired", "text/x-paired") if accept == "pair" else dict(prediction, accept=accept)
"""


def start_failure(folder, *arguments, **options):
    return refusal(
        "serve", folder, "--port", 0, "--python", sys.executable, *arguments, timeout=60, **options
    )


def pack(folder, archive, top):
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(folder, top)
    return archive


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    return with_script(tmp_path_factory.mktemp("stages"), STAGES, helper__py="NAME = 'net'")


@pytest.fixture(scope="module")
def server(stages):
    with Server(stages, "--workers", 1) as running:
        yield running


def test_the_functions_get_what_the_toolkit_gives_them(server):
    assert (
        "runs in Python with the PyTorch defaults, because it has the script code/inference.py" in server.log
    )
    answer = server.post("{}")
    assert answer.headers["Content-Type"] == "application/json"
    assert answer.json() == {
        "type": "str",
        "content_type": "application/json",
        "accept": "application/json",
        "events": ["pre", "load", "warm net"],
    }
    for content_type in ["application/jsonlines", "application/json; charset=utf-8"]:
        assert server.post("{}", content_type).json()["type"] == "bytearray"
    assert server.post("a", "text/csv").json()["type"] == "str"
    assert server.request("POST", "/invocations", b"").json()["content_type"] is None
    assert server.post("{}", headers={"accept": "*/*"}).json()["accept"] == "application/json"
    assert server.post("{}", headers={"Accept": "a/b"}).headers["Content-Type"] == "a/b"
    pair = server.post("{}", headers={"Accept": "pair"})
    assert (pair.body, pair.headers["Content-Type"]) == (b"paired", "text/x-paired")


def test_the_context_carries_headers_both_ways_and_cannot_break_the_response(server):
    answer = server.post("{}", headers={ATTRIBUTES.lower(): "trace=1"})
    assert answer.headers[ATTRIBUTES] == "trace=1  Set: 1" and answer.json()["type"] == "str"
    assert ATTRIBUTES not in server.post("{}").headers
    assert server.post("status", "a/b").status == 202


def test_errors_carry_the_user_s_traceback_and_prints_reach_the_log(server):
    answer = server.post("raise", "a/b")
    assert answer.status == 500 and answer.body.startswith(b"bad row 7\nTraceback")
    assert b"in predict_fn" in answer.body and b"<clary>" not in answer.body
    teapot = server.post("teapot", "a/b")
    assert teapot.status == 418 and teapot.body.startswith(b"short and stout")
    wait_for(lambda: "short and stout')\n" in server.log)
    before = len(server.lines)
    for body in ["{}", "{}", "log"]:
        server.post(body, "a/b").json()
    wait_for(lambda: "logged" in server.log)
    assert server.lines[before:] == ["printed é\n", "logged\n"]


def test_the_hugging_face_toolkit_differs(stages):
    with Server(stages, "--toolkit", "huggingface", "--workers", 1) as server:
        assert server.post("{}").json()["events"] == ["load"]
        assert server.post("raise", "a/b").error() == (400, "bad row 7")
        assert server.post("{}", headers={"Accept": "pair"}).json() == ["paired", "text/x-paired"]


def test_a_pytorch_script_for_a_hugging_face_model_keeps_its_content_type(classifier, tmp_path):
    script = LOAD + "def transform_fn(model, body, content_type, accept): return eval(body)"
    with Server(with_script(shutil.copytree(classifier, tmp_path / "m"), script), "--workers", 1) as server:
        assert "with the Hugging Face defaults" in server.log
        answer = server.post("'1,2', 'text/csv'")
        assert (answer.body, answer.headers["Content-Type"]) == (b"1,2", "text/csv")
        assert server.post("'label', 'N/A'").json() == ["label", "N/A"]


def test_a_script_can_look_for_the_toolkit_and_start_programs_that_import_its_helpers(tmp_path):
    script = """
        import importlib.util, subprocess, sys
        assert importlib.util.find_spec("sagemaker_inference.encoder")
        assert importlib.util.find_spec("sagemaker_inference")
        def model_fn(_): return subprocess.check_output([sys.executable, "-m", "helper"])
        def transform_fn(model, *_): return model
    """
    with Server(with_script(tmp_path, script, helper__py="print(7)"), "--workers", 1) as server:
        assert server.post("").json() == 7


def test_an_embedder_is_never_served_through_a_head_that_it_lacks(tmp_path):
    model = make_embedder(tmp_path / "model", {"pooling_mode": "mean"})
    edit_config(model, model_type="mpnet", architectures=["MPNetForMaskedLM"])
    assert "this is a sentence-transformers model" in start_failure(model, "--workers", 1)


def test_hugging_face_default_stages(tmp_path):
    script = (
        "def model_fn(_): return lambda inputs, **options: [{'text': text, **options} for text in inputs]"
    )
    with Server(with_script(tmp_path, script), "--toolkit", "huggingface", "--workers", 1) as server:
        assert server.invoke(["é"], top_k=2).body.decode() == '[{"text":"é","top_k":2}]'
        answer = server.post('inputs\n"a,b"\nc', "text/csv", {"Accept": "text/html, text/csv"})
        assert (answer.body, answer.headers["Content-Type"]) == (b'text\r\n"a,b"\r\nc\r\n', "text/csv")
        assert "header" in server.post("a\nb", "text/csv").error()[1]
        assert server.post("\ufeffinputs\r\n猫\r\n", "text/csv").json() == [{"text": "猫"}]
        assert "Quote a text" in server.post("inputs\nwarm, but ugly", "text/csv").error()[1]
        assert "differ in length" in server.post("id,inputs\n1", "text/csv").error()[1]
        assert "text/html is not supported" in server.post("a", "text/html").error()[1]


def test_the_hugging_face_defaults_read_what_curl_sends(tmp_path):
    model = with_script(tmp_path / "m", "def model_fn(_): return lambda inputs: [inputs]")
    with Server(model, "--toolkit", "huggingface", "--workers", 1) as server:
        for text in ["猫が好き", "[MASK] is here", '"Warm," she said']:
            assert server.request("PUT", "/predictions/m", text.encode()).json() == [text]
        assert server.post("{a}", "text/plain").json() == ["{a}"]
        for content_type in ["application/json", "application/x-www-form-urlencoded"]:
            assert server.post('\ufeff{"inputs": "a"}', content_type).json() == ["a"]
        assert "not one table" in server.post("[[1]]", headers={"Accept": "text/csv"}).error()[1]


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def test_the_toolkit_s_codecs_can_be_imported_and_never_unpickle(tmp_path):
    script = """
        from sagemaker_inference import content_types, decoder
        from sagemaker_huggingface_inference_toolkit.decoder_encoder import encode
        def model_fn(_): return 2
        def input_fn(body, content_type): return decoder.decode(body, content_type or content_types.JSON)
        def predict_fn(data, model): return data * model
    """
    env = {"SAGEMAKER_DEFAULT_INVOCATIONS_ACCEPT": "text/csv"}
    with Server(with_script(tmp_path, script), "--workers", 1, env=env) as server:
        assert server.post("[[1, 2], [3, 4]]").body == b"2,4\n6,8\n"
        assert server.post("1,2\n3,4", "text/csv", {"Accept": "application/json"}).json() == [[2, 4], [6, 8]]
        answer = server.post(npy(np.int8([1, 2])), "application/x-npy", {"Accept": "application/x-npy"})
        assert answer.body == npy(np.int8([2, 4]))
        pickled = server.post(npy(np.array([{}], dtype=object)), "application/x-npy")
        assert pickled.status == 500 and b"allow_pickle=False" in pickled.body


@pytest.mark.parametrize(
    ("script", "ending"),
    [
        ("import absent_package", "ModuleNotFoundError: No module named 'absent_package'"),
        ("def model_fn(:", "SyntaxError: invalid syntax"),
        ("def model_fn(_): raise KeyError('weights')", "KeyError: 'weights'"),
        ("def model_fn(_): pass", "model_fn returned None; it must return the model"),
        ("def model_fn(): return 1", "model_fn() must take 1 arguments, or 2 with the context"),
        ("def model_fn(_): raise SystemExit('no GPU')", "SystemExit: no GPU"),
        ("import os; os._exit(7)", "the worker exited with code 7"),
        (ECHO + "def input_fn(a, b): pass", "together with input_fn, predict_fn or output_fn"),
        ("", "exactly one .pt or .pth file; it has none"),
    ],
)
def test_a_failed_start_ends_the_log_with_its_cause_once(tmp_path, script, ending):
    log = start_failure(with_script(tmp_path, script), "--workers", 3)
    assert log.endswith(ending + "\n") and log.count(ending) == 1, log
    assert "listening" not in log and "<clary>" not in log and "importlib" not in log


def test_a_hung_start_fails_and_a_signal_ends_it(tmp_path):
    model = with_script(tmp_path, "import time; print('loading'); time.sleep(600)")
    assert start_failure(model, env={"SAGEMAKER_STARTUP_TIMEOUT": "0.3"}).endswith("within 0.3 s\n")
    command = [CLARY, "serve", model, "--socket", tmp_path / "socket"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert "loading\n" in process.stderr
        assert not (tmp_path / "socket").exists()
        process.send_signal(signal.SIGTERM)
        assert "told to stop" in process.communicate(timeout=10)[1]


def test_a_signal_during_loading_leaves_no_unpacked_model(classifier, tmp_path):
    model = shutil.copytree(classifier, tmp_path / "model")
    (model / "padding").write_bytes(bytes(30 << 20))
    (scratch := tmp_path / "scratch").mkdir()
    command = [CLARY, "serve", pack(model, tmp_path / "a.tar.gz", "."), classifier, "--port", "0"]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(scratch)}) as process:
        wait_for(lambda: list(scratch.iterdir()))
        process.send_signal(signal.SIGINT)
    assert not list(scratch.iterdir())


def test_the_choice_between_the_engine_and_python(classifier, tmp_path):
    def python_reason(*arguments):
        result = clary("serve", *arguments, "--port", 0, "--no-python", check=False, timeout=60)
        assert result.returncode == 4, result.stderr
        return result.stderr

    model = shutil.copytree(classifier, tmp_path / "model")
    (model / "code").mkdir()
    (model / "code/requirements.txt").write_text("./never-installed")
    with Server(model, "--toolkit", "huggingface", "--no-python") as server:
        assert "model runs on the native engine, because it has no custom script" in server.log
    assert "PyTorch toolkit" in python_reason(model, "--toolkit", "pytorch")
    assert "does not run the task fill-mask" in python_reason(model, "--task", "fill-mask")
    assert "fill-mask" in refusal("serve", model, "--port", 0, "--task", "fill-mask", "--toolkit", "none")

    (model / "code/inference.py").write_text("raise SystemExit")
    assert python_reason(model) == "model needs Python, because it has the script code/inference.py\n"
    with Server(model, "--toolkit", "none") as server:
        assert "code/inference.py, which is not run" in server.log
        assert server.invoke("the dress is lovely").json()[0]["label"] == "1"

    other = make_model(tmp_path / "other")
    config = json.loads((other / "config.json").read_text())
    (other / "config.json").write_text(json.dumps(config | {"model_type": "gpt2"}))
    assert "not supported by the engine" in python_reason(other)
    (other / "model.safetensors").rename(other / "net.pth")
    assert "has its weights in net.pth" in python_reason(other)
    assert "no such file" in refusal("serve", "absent.tar.gz", "--port", 0, "--toolkit", "pytorch")


def test_wrapped_models_and_archives_of_code_alone(classifier, tmp_path):
    echo = with_script(tmp_path / "outer/echo", ECHO)
    shutil.copytree(classifier, tmp_path / "native/inner")
    models = [pack(echo, tmp_path / "a.tar.gz", "top"), pack(echo, tmp_path / "b.tar.gz", "."), echo.parent]
    with Server(tmp_path / "native", *models, "--workers", 1) as server:
        assert server.invoke("the dress is lovely").json()[0]["label"] == "1"
        for name in ["a", "b", "outer"]:
            assert server.post("[1]", headers={"X-Amzn-SageMaker-Target-Model": name}).json() == [1]


def test_as_a_container(tmp_path, classifier):
    base = {"SAGEMAKER_BASE_DIR": str(tmp_path)}
    assert "MODEL is required" in refusal("serve", env=base)
    threads = "import os; print('threads', os.environ['OMP_NUM_THREADS'])\n"
    with_script(tmp_path / "model", "raise SystemExit", entry__py=threads + ECHO)
    env = base | {
        "SAGEMAKER_PROGRAM": "entry.py",
        "SAGEMAKER_MODEL_SERVER_WORKERS": "2",
        "SAGEMAKER_MODEL_SERVER_TIMEOUT": "",
        "SAGEMAKER_BATCH": "true",
        "SAGEMAKER_MAX_PAYLOAD_IN_MB": "9",
        "CLARY_THREADS": "6",
    }
    with Server("--toolkit", "pytorch", env=env, socket_path=tmp_path / "socket") as server:
        assert server.log.count("threads 3\n") == 2
        body = os.urandom(9 << 20)
        assert server.post(body, "a/b").body == body
        assert server.post(body + b"!", "a/b").status == 413

    shutil.rmtree(tmp_path / "model/code")
    env = base | {"SAGEMAKER_PROGRAM": "", "HF_MODEL_ID": str(classifier), "HF_TASK": "sentiment-analysis"}
    with Server("--toolkit", "huggingface", "--no-python", env=env) as server:
        assert server.invoke("the dress is lovely").json()[0]["label"] == "1"


def write_wheel(folder, name):
    with zipfile.ZipFile(folder / f"{name}-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", f"NAME = {name!r}")
        wheel.writestr(f"{name}-1.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        wheel.writestr(
            f"{name}-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr(f"{name}-1.dist-info/RECORD", "")
    return f"./{name}-1-py3-none-any.whl"


def test_requirements_go_in_an_overlay_even_over_another(tmp_path):
    def model(name, imports):
        script = f"import sys, numpy, {imports}\n{LOAD}def transform_fn(*_): return sys.executable"
        folder = with_script(tmp_path / name, script)
        (folder / "code/requirements.txt").write_text(write_wheel(folder / "code", name))
        return folder

    (tmp_path / "scratch").mkdir()
    env = {"PIP_NO_INDEX": "1", "TMPDIR": str(tmp_path / "scratch")}
    with Server(model("first_wheel", "first_wheel"), "--workers", 1, env=env) as first:
        python = first.post("").body.decode()
        with Server(
            model("second_wheel", "first_wheel, second_wheel"), "--python", python, env=env
        ) as second:
            assert second.post("").body.decode() != python
        assert subprocess.run([python, "-c", "import second_wheel"], capture_output=True).returncode == 1
    assert subprocess.run([sys.executable, "-c", "import first_wheel"], capture_output=True).returncode == 1
    assert not list((tmp_path / "scratch").iterdir())

    log = start_failure(with_script(tmp_path / "bad", ECHO, requirements__txt="absent-package"), env=env)
    assert "absent-package" in log[-900:] and "pip could not install" in log[-900:]


@pytest.mark.full
def test_pytorch_defaults_run_torchscript(tmp_path):
    import torch

    network = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.Dropout(0.5))
    torch.jit.script(network).save(tmp_path / "net.pth")
    rows = np.float32([[1, 2], [3, 4]])
    expected = network.eval()(torch.from_numpy(rows)).tolist()
    with Server(tmp_path, "--workers", 1) as server:
        assert server.post("[[1, 2], [3, 4]]").json() == expected
        assert server.post("1,2\n3,4", "text/csv").json() == expected
        answer = server.post(npy(rows), "application/x-npy", {"Accept": "application/x-npy"})
        assert np.load(io.BytesIO(answer.body)).tolist() == expected


@pytest.mark.full
def test_a_hub_model_that_the_engine_lacks_runs_as_a_pipeline(tmp_path):
    from transformers import pipeline

    name, text = "distilbert/distilbert-base-uncased", "Paris is the [MASK] of France."
    env = {"SAGEMAKER_BASE_DIR": str(tmp_path), "HF_MODEL_ID": name, "HF_TASK": "fill-mask"}
    with Server("--toolkit", "huggingface", "--workers", 1, env=env) as server:
        assert "runs in Python with the Hugging Face defaults" in server.log
        answers = server.invoke(text, top_k=2).json()
    assert answers == [pytest.approx(row, abs=1e-4) for row in pipeline("fill-mask", name)(text, top_k=2)]
