"""Starts `clary server` on loopback, and makes AWS clients that can reach nothing else."""

import io
import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import boto3
import loopback_guard
from botocore.config import Config
from harness import CLARY, clary

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "clary-dev"
ROLE = "arn:aws:iam::000000000000:role/Clary"
BUCKET = "tests"
# An image that runs on the interpreter of the tests, so that nothing is installed.
PLAIN_IMAGE = "plain"
ENDED = {"Completed", "Failed", "Stopped"}

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


def archive_of(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            content = content.encode() if isinstance(content, str) else content
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


class LocalAws:
    def __init__(self, data_dir, settings=None, launcher=(), env=None, binary=CLARY):
        self.binary = binary
        self.data_dir = Path(data_dir)
        self.launcher = list(launcher)
        self.env = env or {}
        self.port = 0
        self.serials = itertools.count(1)
        self.clients = {}
        settings = dict(settings or {})
        settings["images"] = {PLAIN_IMAGE: {"python": sys.executable}} | settings.get("images", {})
        self.data_dir.mkdir(parents=True, exist_ok=True)
        # JSON is YAML.
        (self.data_dir / "config.yaml").write_text(json.dumps(settings, default=str))
        if not launcher and not (self.data_dir / "environments").exists():
            (CACHE / "environments").mkdir(parents=True, exist_ok=True)
            (self.data_dir / "environments").symlink_to(CACHE / "environments")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *failure):
        if self.process.poll() is not None:
            self.start()
        try:
            for page in self.sagemaker.get_paginator("list_training_jobs").paginate(
                StatusEquals="InProgress"
            ):
                for job in page["TrainingJobSummaries"]:
                    self.jobs("stop", job["TrainingJobName"], check=False)
            wait_until(
                lambda: (
                    not self.sagemaker.list_training_jobs(StatusEquals="Stopping")["TrainingJobSummaries"]
                ),
                150,
            )
        finally:
            self.process.terminate()
            log = self.process.communicate(timeout=60)[1]
        assert self.process.returncode == 0, log

    def start(self):
        """After a restart the port is the same."""
        command = [*self.launcher, self.binary, "server", "--data-dir", self.data_dir, "--port", self.port]
        self.process = subprocess.Popen(
            list(map(str, command)), stderr=subprocess.PIPE, text=True, env=os.environ | self.env
        )
        log = ""
        for line in self.process.stderr:
            log += line
            if listening := re.search(r"listening on (http://127.0.0.1:(\d+))", line):
                self.endpoint, self.port = listening[1], int(listening[2])
                # As the server sees it, which under a launcher may be another mount.
                self.seen_folder = (
                    Path(f"/proc/{self.process.pid}/root{self.data_dir}") if self.launcher else self.data_dir
                )
                keys = json.loads((self.seen_folder / "keys.json").read_text())
                self.access_key, self.secret_key = keys["access_key"], keys["secret_key"]
                return
        raise AssertionError(log)

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def client(self, service, **overrides):
        options = {
            "endpoint_url": self.endpoint,
            "aws_access_key_id": self.access_key,
            "aws_secret_access_key": self.secret_key,
            "region_name": "us-east-1",
            "config": Config(retries={"total_max_attempts": 1}),
        }
        return boto3.client(service, **options | overrides)

    def __getattr__(self, service):
        """`aws.s3`, `aws.sagemaker`, `aws.logs` and `aws.cloudwatch` are clients."""
        if service not in {"s3", "sagemaker", "logs", "cloudwatch"}:
            raise AttributeError(service)
        if service not in self.clients:
            self.clients[service] = self.client(service)
        return self.clients[service]

    def run_as_user(self, *command, check=True, **options):
        """Runs a client after `eval "$(clary env)"`, with the guard as the user's own sitecustomize."""
        with tempfile.TemporaryDirectory() as home:
            shutil.copy(loopback_guard.__file__, Path(home, "sitecustomize.py"))
            record = Path(home, "refused-hosts")
            env = {
                "PATH": os.environ["PATH"],
                "HOME": home,
                "PYTHONPATH": home,
                "LOOPBACK_GUARD_RECORD": str(record),
            }
            clary_env = shlex.join([str(CLARY), "env", "--data-dir", str(self.data_dir)])
            script = f'settings=$({clary_env}) && eval "$settings" && exec "$@"'
            result = subprocess.run(
                ["sh", "-c", script, "sh", *map(str, command)],
                capture_output=True,
                text=True,
                env=env,
                **options,
            )
            assert not record.exists(), f"the client tried to reach {record.read_text()}"
        assert not check or result.returncode == 0, result.stdout + result.stderr
        return result

    def cli(self, *arguments, check=True):
        return self.run_as_user(sys.executable, "-m", "awscli", *arguments, check=check)

    def jobs(self, *arguments, **options):
        return clary("jobs", *arguments, "--data-dir", self.data_dir, **options)

    def put(self, key, content):
        if "bucket" not in self.clients:
            self.clients["bucket"] = self.s3.create_bucket(Bucket=BUCKET)
        self.s3.put_object(Bucket=BUCKET, Key=key, Body=content)
        return f"s3://{BUCKET}/{key}"

    def get(self, uri):
        bucket, key = uri.removeprefix("s3://").split("/", 1)
        return self.s3.get_object(Bucket=bucket, Key=key)["Body"].read()

    def keys(self, prefix):
        return [
            entry["Key"]
            for entry in self.s3.list_objects_v2(Bucket=BUCKET, Prefix=prefix).get("Contents", [])
        ]

    def unpacked(self, uri):
        with tarfile.open(fileobj=io.BytesIO(self.get(uri))) as archive:
            return {member.name: archive.extractfile(member).read() for member in archive if member.isfile()}

    def job_request(
        self,
        script,
        image=PLAIN_IMAGE,
        files=None,
        hyperparameters=None,
        entry="train.py",
        channels=None,
        instances=1,
        **fields,
    ):
        """As a framework estimator would send it."""
        name = fields.get("TrainingJobName", f"job-{next(self.serials)}")
        source = self.put(f"{name}/source/sourcedir.tar.gz", archive_of({entry: script} | (files or {})))
        settings = {"sagemaker_program": entry, "sagemaker_submit_directory": source} | (
            hyperparameters or {}
        )
        return {
            "TrainingJobName": name,
            "RoleArn": ROLE,
            "AlgorithmSpecification": {"TrainingImage": image, "TrainingInputMode": "File"}
            | fields.pop("algorithm", {}),
            "HyperParameters": {key: json.dumps(value) for key, value in settings.items()},
            "OutputDataConfig": {"S3OutputPath": f"s3://{BUCKET}"},
            "ResourceConfig": {
                "InstanceType": "ml.m5.large",
                "InstanceCount": instances,
                "VolumeSizeInGB": 1,
            },
            "StoppingCondition": {"MaxRuntimeInSeconds": 3600},
            **({"InputDataConfig": [channel_of(*item) for item in channels.items()]} if channels else {}),
        } | fields

    def start_job(self, *arguments, **options):
        request = self.job_request(*arguments, **options)
        self.sagemaker.create_training_job(**request)
        return request["TrainingJobName"]

    def describe(self, name):
        return self.sagemaker.describe_training_job(TrainingJobName=name)

    def wait(self, name, seconds=1800):
        wait_until(lambda: self.describe(name)["TrainingJobStatus"] in ENDED, seconds)
        return self.describe(name)

    def run_job(self, *arguments, **options):
        return self.wait(self.start_job(*arguments, **options))

    def log_of(self, job_name):
        pages = self.logs.get_paginator("filter_log_events").paginate(
            logGroupName="/aws/sagemaker/TrainingJobs", logStreamNamePrefix=f"{job_name}/"
        )
        return [event["message"] for page in pages for event in page["events"]]


def channel_of(name, source):
    source = {"S3Uri": source} if isinstance(source, str) else source
    return {"ChannelName": name, "DataSource": {"S3DataSource": {"S3DataType": "S3Prefix"} | source}}
