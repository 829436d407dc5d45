"""Models, configurations and endpoints, through boto3."""

import collections
import datetime
import json
import os
import re
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from botocore.config import Config
from botocore.exceptions import ClientError
from deploying import Endpoint, create_config, create_model, files_of, variant
from harness import clary, json_lines, private_mounts
from local_aws import ROLE, LocalAws, wait_until

HUGGING_FACE = "huggingface-pytorch-inference:2.6.0-transformers4.49.0-cpu-py312"

ECHO = """
import json, os, pathlib, time
INSTANCE = os.urandom(4).hex()
def model_fn(folder):
    return folder
def transform_fn(model, body, content_type, accept):
    order = json.loads(body) or {}
    time.sleep(order.get("sleep", 0))
    if "raise" in order:
        raise ValueError(order["raise"])
    if "exit" in order:
        os._exit(1)
    if "kill" in order:
        os.kill(os.getppid(), 9)
    if "size" in order:
        return "x" * order["size"]
    return json.dumps({"version": os.environ.get("VERSION"), "instance": INSTANCE, "folder": model})
"""

OWN_SERVER = """
import http.server, json, os, sys
assert sys.argv[1:] == ["serve"]
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.path == "/ping" and "SICK" not in os.environ else 404)
        self.end_headers()
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(429 if body == b"busy" else 200)
        self.send_header("X-Amzn-SageMaker-Custom-Attributes", "seen")
        self.send_header("Set-Cookie", "a=b")
        self.end_headers()
        files = [f"{folder}/{name}" for folder, _, names in os.walk("/opt/ml/model") for name in names]
        self.wfile.write(json.dumps({"files": files, "headers": dict(self.headers)}).encode())
    def log_message(self, *_):
        pass
http.server.ThreadingHTTPServer(("", 8080), Handler).serve_forever()
"""

# It keeps connections open, and hangs up on one body as a worker that crashes would.
PERSISTENT_SERVER = """
import http.server
bodies = []
class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    def do_GET(self):
        self.answer(b"")
    def do_POST(self):
        bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
        if bodies[-1] != b"crash":
            self.answer(b" ".join(bodies))
        self.close_connection = bodies[-1] in {b"crash", b"close"}
    def answer(self, body):
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)
http.server.ThreadingHTTPServer(("", 8080), Handler).serve_forever()
"""

IMAGES = {
    "persistent": {"python": sys.executable, "command": ["python", "-c", PERSISTENT_SERVER]},
    "huggingface-pytorch-inference": {"python": sys.executable},
    "pytorch-inference": {"python": sys.executable},
    "own": {"python": sys.executable, "command": ["python", "-c", OWN_SERVER]},
}


@pytest.fixture(scope="module")
def aws(tmp_path_factory):
    # Longer than a socket's address can be.
    folder = tmp_path_factory.mktemp("server") / ("deep" * 30)
    with LocalAws(folder, {"cores": 2, "memory_gb": 16, "stop_grace_seconds": 2, "images": IMAGES}) as server:
        yield server


def echo(aws, version="1", **env):
    return create_model(aws, ECHO, "pytorch-inference", {"VERSION": version} | env)


def error_of(call, *arguments, **fields):
    with pytest.raises(ClientError) as caught:
        call(*arguments, **fields)
    response = caught.value.response
    return (
        response["ResponseMetadata"]["HTTPStatusCode"],
        response["Error"]["Code"],
        response["Error"]["Message"],
    )


def sandboxes_of(aws):
    def command_of(path):
        try:
            return path.read_text()
        except OSError:
            return ""

    return [
        path
        for path in Path("/proc").glob("[0-9]*/cmdline")
        if f"{aws.data_dir}/endpoints" in command_of(path)
    ]


@pytest.mark.parametrize("image, prefix", [("clary", ""), (HUGGING_FACE, "wrapped/")])
def test_the_engine_serves_an_archive_with_no_content_type(aws, classifier, image, prefix):
    with Endpoint(aws, create_model(aws, files_of(classifier, prefix), image)) as endpoint:
        answer = endpoint.call(json.dumps({"inputs": "a lovely dress"}))
        assert json.load(answer["Body"]) == json_lines("predict", classifier, "a lovely dress")
        assert (answer["ContentType"], answer["InvokedProductionVariant"]) == (
            "application/json",
            "AllTraffic",
        )
        assert endpoint.call(json.dumps({"inputs": "the " * 500}))["CustomAttributes"].startswith(
            "truncated=1"
        )
        assert "engine" in endpoint.log() and "Running on Python" not in endpoint.log()
        status, code, message = error_of(endpoint.ask, {"inputs": ""})
        assert (status, code) == (424, "ModelError") and "Received client error (400) from primary" in message


def test_a_script_takes_a_hugging_face_model_to_python(aws, classifier):
    with Endpoint(
        aws, create_model(aws, files_of(classifier) | {"code/inference.py": ECHO}, HUGGING_FACE)
    ) as endpoint:
        assert endpoint.ask()["folder"] == "/opt/ml/model"
        assert "inference.py" in endpoint.log() and "Running on Python" in endpoint.log()


def test_a_handler_can_read_storage_but_not_control_the_server(aws):
    aws.put("vocabulary.txt", "words")
    script = """
import boto3, json
def model_fn(folder):
    return boto3.client("s3").get_object(Bucket="tests", Key="vocabulary.txt")["Body"].read().decode()
def transform_fn(model, body, content_type, accept):
    try:
        boto3.client("sagemaker").list_endpoints()
    except Exception as error:
        return json.dumps([model, error.response["Error"]["Code"]])
"""
    with Endpoint(aws, create_model(aws, script)) as endpoint:
        assert endpoint.ask() == ["words", "AccessDeniedException"]


@pytest.mark.parametrize(
    "files, image, expected",
    [
        ("import no_such_module", "pytorch-inference", "No module named 'no_such_module'"),
        (
            "def model_fn(folder):\n    raise OSError('no weights')",
            "plain",
            r"(?s)Traceback.*OSError: no weights",
        ),
        ("def model_fn(folder):\n    pass", "plain", "None"),
        ({"notes.txt": ""}, "clary", "config.json"),
        ({"notes.txt": ""}, "unheard-of", "images:"),
        ({"notes.txt": ""}, "tensorflow-inference:2.16-cpu", "TensorFlow Serving"),
    ],
)
def test_a_broken_model_fails_its_endpoint_with_the_cause(aws, files, image, expected):
    endpoint = Endpoint(aws, create_model(aws, files, image))
    described = endpoint.settle()
    assert described["EndpointStatus"] == "Failed" and re.search(expected, described["FailureReason"])
    assert error_of(endpoint.ask)[:2] == (400, "ValidationError")
    # Unlike on AWS, it can be mended.
    assert "FailureReason" not in endpoint.update(echo(aws)) and endpoint.ask()["version"] == "1"
    aws.sagemaker.delete_endpoint(EndpointName=endpoint.name)


def test_invocations_have_aws_s_errors_and_limits(aws):
    with Endpoint(aws, echo(aws)) as endpoint:
        with pytest.raises(endpoint.runtime.exceptions.ModelError) as caught:
            endpoint.ask({"raise": "東京 is not a number"})
        response = caught.value.response
        assert response["OriginalStatusCode"] == 500 and "is not a number" in response["OriginalMessage"]
        assert (
            f"/aws/sagemaker/Endpoints/{endpoint.name}:log-stream:AllTraffic/i-" in response["LogStreamArn"]
        )
        assert endpoint.call(b"{}".ljust(6291456))["ContentType"] == "application/json"
        assert error_of(endpoint.call, b"{}".ljust(6291457))[:2] == (413, "ValidationError")
        assert "larger than the limit" in error_of(endpoint.ask, {"size": 6291457})[2]
        assert error_of(endpoint.ask, TargetVariant="Other")[:2] == (400, "ValidationError")
        assert "Target-Model" in error_of(endpoint.ask, TargetModel="a.tar.gz")[2]
        stranger = aws.client("sagemaker-runtime", aws_secret_access_key="wrong")
        assert (
            error_of(stranger.invoke_endpoint, EndpointName=endpoint.name, Body=b"")[1]
            == "InvalidSignatureException"
        )
        assert endpoint.ask()["version"] == "1"
    status, code, message = error_of(endpoint.ask)
    assert (status, code) == (400, "ValidationError") and "not found" in message


def test_resources_are_described_listed_tagged_and_refused_in_aws_s_words(aws):
    client = aws.sagemaker
    models = [create_model(aws, image="clary", Tags=[{"Key": "team", "Value": "a"}]) for _ in range(3)]
    described = client.describe_model(ModelName=models[0])
    assert described["PrimaryContainer"]["Image"] == "clary" and described["ExecutionRoleArn"] == ROLE
    assert client.list_tags(ResourceArn=described["ModelArn"])["Tags"] == [{"Key": "team", "Value": "a"}]
    pages = client.get_paginator("list_models").paginate(PaginationConfig={"PageSize": 2})
    assert [model["ModelName"] for page in pages for model in page["Models"]][:3] == models[::-1]
    config = create_config(aws, models[0])
    assert client.describe_endpoint_config(EndpointConfigName=config)["ProductionVariants"] == [
        variant(models[0])
    ]
    assert (
        client.list_endpoint_configs(NameContains=config)["EndpointConfigs"][0]["EndpointConfigName"]
        == config
    )

    def refusal(call, **fields):
        status, code, message = error_of(call, **fields)
        assert (status, code) == (400, "ValidationException")
        return message

    def model_refusal(name="new", **container):
        return refusal(client.create_model, ModelName=name, PrimaryContainer={"Image": "clary"} | container)

    def config_refusal(*variants, name="new", **fields):
        return refusal(
            client.create_endpoint_config, EndpointConfigName=name, ProductionVariants=variants, **fields
        )

    assert "Cannot create already existing model" in model_refusal(models[0])
    assert "Could not find model data" in model_refusal(ModelDataUrl="s3://tests/absent.tar.gz")
    assert "Mode is MultiModel" in model_refusal(Mode="MultiModel")
    assert "Cannot create already existing endpoint configuration" in config_refusal(
        variant(models[0]), name=config
    )
    assert "Could not find model" in config_refusal(variant("absent"))
    assert "used twice" in config_refusal(variant(models[0]), variant(models[1]))
    assert "weight above 0" in config_refusal(variant(models[0], InitialVariantWeight=0))
    assert "AsyncInferenceConfig" in config_refusal(
        variant(models[0]), AsyncInferenceConfig={"OutputConfig": {"S3OutputPath": "s3://a"}}
    )
    assert "Could not find endpoint" in refusal(client.describe_endpoint, EndpointName="absent")
    assert "Could not find endpoint configuration" in refusal(
        client.create_endpoint, EndpointName="new", EndpointConfigName="absent"
    )
    client.delete_model(ModelName=models[0])
    assert "Could not find model" in refusal(client.describe_model, ModelName=models[0])


def test_variants_share_traffic_by_weight_and_can_be_resized(aws):
    variants = [variant(echo(aws, "a"), "A", InitialVariantWeight=3), variant(echo(aws, "b"), "B")]
    with Endpoint(aws, *variants) as endpoint:
        counts = collections.Counter(endpoint.ask()["version"] for _ in range(400))
        # Six standard deviations.
        assert abs(counts["a"] - 300) < 52
        first_b = endpoint.ask(TargetVariant="B")["instance"]
        aws.sagemaker.update_endpoint_weights_and_capacities(
            EndpointName=endpoint.name,
            DesiredWeightsAndCapacities=[
                {"VariantName": "A", "DesiredWeight": 0},
                {"VariantName": "B", "DesiredInstanceCount": 3},
            ],
        )
        shown = endpoint.settle()["ProductionVariants"]
        assert [(item["CurrentWeight"], item["CurrentInstanceCount"]) for item in shown] == [(0, 1), (1, 3)]
        answers = [endpoint.ask() for _ in range(12)]
        assert {answer["version"] for answer in answers} == {"b"}
        instances = {answer["instance"] for answer in answers}
        assert len(instances) == 3 and first_b in instances
        assert endpoint.ask(TargetVariant="A")["version"] == "a"

        def metric(name, statistic):
            now = datetime.datetime.now(datetime.UTC)
            points = aws.cloudwatch.get_metric_statistics(
                Namespace="AWS/SageMaker",
                MetricName=name,
                Statistics=[statistic],
                Period=3600,
                Dimensions=[
                    {"Name": "EndpointName", "Value": endpoint.name},
                    {"Name": "VariantName", "Value": "A"},
                ],
                StartTime=now - datetime.timedelta(minutes=10),
                EndTime=now + datetime.timedelta(minutes=1),
            )["Datapoints"]
            return sum(point[statistic] for point in points)

        error_of(endpoint.ask, {"raise": "", "sleep": 0.05}, TargetVariant="A")
        wait_until(lambda: metric("Invocations", "Sum") == counts["a"] + 2)
        assert metric("Invocation5XXErrors", "Sum") == 1 and metric("ModelLatency", "Maximum") > 50_000


def test_no_request_fails_during_ten_updates_beside_a_job_that_has_every_core(aws, classifier):
    job = aws.start_job(
        "import time; time.sleep(600)",
        ResourceConfig={"InstanceType": "ml.m5.24xlarge", "InstanceCount": 1, "VolumeSizeInGB": 1},
    )
    wait_until(lambda: aws.describe(job)["SecondaryStatus"] == "Training")
    native = create_model(aws, files_of(classifier), "clary")
    done = threading.Event()

    def load():
        answers = []
        while not done.is_set():
            answers.append(endpoint.ask({"inputs": "great", "sleep": 0.02}))
        return answers

    with Endpoint(aws, echo(aws, "0")) as endpoint, ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(load) for _ in range(4)]
        try:
            for version in range(1, 11):
                assert "FailureReason" not in endpoint.update(
                    native if version % 2 else echo(aws, str(version))
                )
                answer = endpoint.ask({"inputs": "great"})
                assert answer[0]["label"] == "1" if version % 2 else answer["version"] == str(version)
        finally:
            done.set()
        assert all(len(client.result()) > 10 for client in clients)
        wait_until(lambda: len(list((aws.data_dir / "endpoints").iterdir())) == 2)
    assert aws.describe(job)["SecondaryStatus"] == "Training"
    aws.sagemaker.stop_training_job(TrainingJobName=job)


def test_an_update_drains_the_old_version_and_a_failed_one_rolls_back(aws):
    with Endpoint(aws, echo(aws, "old")) as endpoint, ThreadPoolExecutor() as pool:
        config = endpoint.describe()["EndpointConfigName"]
        described = endpoint.update(create_model(aws, "raise KeyError('bad release')"))
        assert (described["EndpointStatus"], described["EndpointConfigName"]) == ("InService", config)
        assert "bad release" in described["FailureReason"]
        # Longer than the grace that follows SIGTERM.
        slow = pool.submit(endpoint.ask, {"sleep": 4})
        time.sleep(0.2)
        assert "FailureReason" not in endpoint.update(echo(aws, "new"))
        assert (endpoint.ask()["version"], slow.result()["version"]) == ("new", "old")


def test_a_dead_worker_or_server_fails_only_its_own_request(aws):
    with (
        Endpoint(aws, echo(aws, SAGEMAKER_MODEL_SERVER_WORKERS="2")) as endpoint,
        ThreadPoolExecutor() as pool,
    ):
        wait_until(
            lambda: len({answer["instance"] for answer in pool.map(endpoint.ask, [{"sleep": 0.05}] * 2)}) == 2
        )
        other = pool.submit(endpoint.ask, {"sleep": 1})
        time.sleep(0.2)
        assert error_of(endpoint.ask, {"exit": 1})[1] == "ModelError"
        assert other.result()["version"] == endpoint.ask()["version"] == "1"
        assert error_of(endpoint.ask, {"kill": 1, "sleep": 0.01})[1] == "ModelError"
        assert endpoint.ask()["version"] == "1"
        assert "Starting the model again" in endpoint.log()


def test_overload_is_refused_quickly_and_clients_that_leave_harm_nobody(aws):
    with Endpoint(aws, echo(aws)) as endpoint:
        raw = endpoint.signed_request({"sleep": 1})
        clients = [socket.create_connection(("127.0.0.1", aws.port)) for _ in range(320)]
        for index, client in enumerate(clients):
            client.sendall(raw if index >= 20 else raw[: -1 - index])
        assert b"ThrottlingException" in clients[-1].recv(4096)
        for client in clients:
            client.close()
        # Had the others stayed in the queue, this would time out.
        endpoint.runtime = aws.client(
            "sagemaker-runtime", config=Config(read_timeout=20, retries={"max_attempts": 10})
        )
        assert endpoint.ask()["version"] == "1"


def test_own_servers_share_a_port_and_see_only_the_api_s_headers(aws):
    models = [create_model(aws, {f"{name}/weights": ""}, "own") for name in "12"]
    with (
        Endpoint(aws, models[0]) as first,
        Endpoint(aws, variant(models[1], InitialInstanceCount=2)) as second,
    ):
        assert first.ask()["files"] == ["/opt/ml/model/1/weights"] and second.ask()["files"] == [
            "/opt/ml/model/2/weights"
        ]
        answer = first.call(
            b"x" * 5_000_000, CustomAttributes="trace=7", InferenceId="id-1", Accept="text/csv"
        )
        assert (
            answer["CustomAttributes"] == "seen"
            and "set-cookie" not in answer["ResponseMetadata"]["HTTPHeaders"]
        )
        seen = json.load(answer["Body"])
        assert seen["headers"] == {
            "Host": "localhost",
            "Content-Length": "5000000",
            "Accept": "text/csv",
            "X-Amzn-SageMaker-Custom-Attributes": "trace=7",
            "X-Amzn-SageMaker-Inference-Id": "id-1",
        }
        assert error_of(first.call, b"busy")[:2] == (424, "ModelError")
        own_network = Path("/proc/self/ns/net").readlink()
        assert {(path.parent / "ns/net").readlink() == own_network for path in sandboxes_of(aws)} == {False}


def test_a_request_reaches_the_model_once(aws):
    with Endpoint(aws, create_model(aws, None, "persistent")) as endpoint:
        endpoint.call(b"close")["Body"].read()
        time.sleep(0.2)
        endpoint.call(b"reopen")["Body"].read()
        assert error_of(endpoint.call, b"crash")[:2] == (424, "ModelError")
        assert endpoint.call(b"last")["Body"].read() == b"close reopen crash last"


def test_a_server_that_never_passes_its_ping_fails(aws):
    # The API's least is 60 s, which only boto3 checks.
    aws.clients["sagemaker"] = aws.client("sagemaker", config=Config(parameter_validation=False))
    sick = create_model(aws, None, "own", {"SICK": "1"})
    endpoint = Endpoint(aws, variant(sick, ContainerStartupHealthCheckTimeoutInSeconds=1))
    assert "did not pass the ping health check within 1 s" in endpoint.settle()["FailureReason"]
    aws.sagemaker.delete_endpoint(EndpointName=endpoint.name)


def test_endpoints_come_back_without_their_models_and_a_broken_one_fails_alone(tmp_path):
    needs_object = "import boto3\nboto3.client('s3').get_object(Bucket='tests', Key='needed')\n" + ECHO
    with LocalAws(tmp_path, {"images": IMAGES}) as aws:
        aws.put("needed", "")
        model = echo(aws)
        sound, brittle = Endpoint(aws, model), Endpoint(aws, create_model(aws, needs_object))
        assert sound.settle()["EndpointStatus"] == brittle.settle()["EndpointStatus"] == "InService"
        wait_until(lambda: len(list(tmp_path.glob("endpoints/*/complete"))) == 2)
        aws.sagemaker.delete_endpoint_config(EndpointConfigName=sound.describe()["EndpointConfigName"])
        aws.sagemaker.delete_model(ModelName=model)
        for key in ["needed", f"{model}/model.tar.gz"]:
            aws.s3.delete_object(Bucket="tests", Key=key)
        aws.kill()
        wait_until(lambda: not sandboxes_of(aws))
        aws.start()
        # It waits for the instance.
        assert sound.ask()["version"] == "1"
        assert "NoSuchKey" in brittle.settle()["FailureReason"]
        assert error_of(brittle.ask)[:2] == (503, "ServiceUnavailable")
        listed = aws.sagemaker.list_endpoints(StatusEquals="Failed")["Endpoints"]
        assert [item["EndpointName"] for item in listed] == [brittle.name]
        aws.put("needed", "")
        wait_until(lambda: brittle.describe()["EndpointStatus"] == "InService")
        assert "FailureReason" not in brittle.describe()
    assert not sandboxes_of(aws)


def test_the_command_line_deploys_updates_invokes_and_removes(aws, classifier, tagger, tmp_path):
    def run(*arguments, **options):
        return clary(*arguments, "--data-dir", aws.data_dir, **options)

    assert run("deploy", classifier).stdout == "classifier\n"
    assert json.loads(run("invoke", "classifier", "great", "[awful, poor]").stdout) == json_lines(
        "predict", classifier, "great", "[awful, poor]"
    )
    (tmp_path / "texts.jsonl").write_text('{"features": ["great"]}\n')
    assert (
        json.loads(run("invoke", "classifier", "--input", tmp_path / "texts.jsonl").stdout)["predicted_label"]
        == 1
    )
    assert (
        "several texts"
        in run("invoke", "classifier", "a", "b", "--content-type", "text/plain", check=False).stderr
    )
    (tmp_path / "looped").mkdir()
    for name in "abcdefgh":
        (tmp_path / "looped" / name).write_text(name)
    (tmp_path / "looped/self").symlink_to(".")
    assert "symbolic links" in run("deploy", tmp_path / "looped", check=False).stderr
    assert "pass --name classifier" in run("deploy", classifier, check=False).stderr
    (tmp_path / "broken/code").mkdir(parents=True)
    (tmp_path / "broken/code/inference.py").write_text("raise KeyError('bad release')")
    failed = run("deploy", tmp_path / "broken", "--name", "classifier", check=False)
    assert failed.returncode == 2 and "bad release" in failed.stderr and "is as it was" in failed.stderr
    run("deploy", tagger, "--name", "classifier", "--instances", 2)
    assert json.loads(run("invoke", "classifier", "we saw alice").stdout)[0]["entity"] == "B-PER"
    assert re.search(r"classifier +InService", run("endpoints", "list").stdout)
    assert re.search(r"AllTraffic +1\S* +2 of 2", run("endpoints", "describe", "classifier").stdout)
    assert "bad release" in run("endpoints", "logs", "classifier").stdout
    assert run("endpoints", "rm", "classifier").stdout == "removed classifier\n"
    assert "not found" in run("invoke", "classifier", "great", check=False).stderr
    assert aws.s3.list_objects_v2(Bucket="clary-deploy")["KeyCount"] == 0
    assert not aws.sagemaker.list_models(NameContains="clary-deploy")["Models"]


def test_a_job_deploys_by_its_name_with_its_script_as_the_handler(aws):
    script = ECHO + "if __name__ == '__main__':\n    pathlib.Path('/opt/ml/model/weights').touch()"
    job = aws.run_job(script)["TrainingJobName"]
    clary("deploy", job, "--env", "VERSION=7", "--data-dir", aws.data_dir)
    assert json.loads(clary("invoke", job, "{}", "--data-dir", aws.data_dir).stdout)["version"] == "7"
    clary("endpoints", "rm", job, "--data-dir", aws.data_dir)


def test_an_endpoint_answers_and_can_be_deleted_on_a_full_disk(tmp_path, classifier):
    mount = 'mount -t tmpfs -o size=20m none "$0" && exec "$@"'
    with LocalAws(tmp_path, launcher=[*private_mounts(tmp_path), "sh", "-c", mount, tmp_path]) as aws:
        with Endpoint(aws, create_model(aws, files_of(classifier), "clary")) as endpoint:
            with pytest.raises(OSError, match="No space left"):
                (aws.seen_folder / "filler").write_bytes(bytes(20 << 20))
            assert endpoint.ask({"inputs": "great"})[0]["label"] == "1"
        wait_until(lambda: not any((aws.seen_folder / "endpoints").iterdir()))
        wait_until((aws.seen_folder / "reserved-space").exists)
        assert not aws.sagemaker.list_endpoints()["Endpoints"]


def test_deleted_endpoints_leave_no_database_connections(aws, classifier):
    def connections():
        # Each has the log open, though not always a descriptor of its own for the database.
        files = Path(f"/proc/{aws.process.pid}/fd").iterdir()
        return sum(os.path.realpath(file).endswith("clary.db-wal") for file in files)

    model = create_model(aws, files_of(classifier), "clary")
    with Endpoint(aws, variant(model, InitialInstanceCount=8)):
        running = connections()
    wait_until(lambda: connections() <= running - 4, 10)
