"""Crashes and full disks."""

import hashlib
import os
import random
import signal
import sqlite3
import threading
import time
from pathlib import Path

import pytest
from botocore.exceptions import BotoCoreError, ClientError
from harness import private_mounts, refusal
from local_aws import BUCKET, LocalAws, wait_until

COUNT = """
for i in $(seq 200); do echo $i; [ $((i % 20)) = 0 ] && sleep 0.03; done
cat /opt/ml/input/data/in/* > /opt/ml/model/copy
"""


def processes_using(folder):
    """The supervisors and sandboxes, which all name the data folder."""
    found = {}
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            words = path.read_bytes().split(b"\0")
        except OSError:
            continue
        if any(word.startswith(bytes(folder)) for word in words) and b"server" not in words:
            found[int(path.parent.name)] = words
    return found


def test_fifty_kills_lose_nothing_that_was_acknowledged(tmp_path):
    objects, attempted, jobs = {}, {}, []
    finished = threading.Event()

    def keep_trying(action):
        generator = random.Random(action.__name__)
        while not finished.is_set():
            try:
                action(generator)
            except BotoCoreError:
                time.sleep(0.005)

    def upload(generator):
        key = f"uploads/{len(attempted)}"
        parts = [
            generator.randbytes(size)
            for size in generator.choice([[10], [10**6], [300_000], [5 << 20, 1000]])
        ]
        attempted[key] = hashlib.sha256(b"".join(parts)).digest()
        where = {"Bucket": BUCKET, "Key": key}
        if len(parts) == 1:
            aws.s3.put_object(**where, Body=parts[0])
        else:
            where["UploadId"] = aws.s3.create_multipart_upload(**where)["UploadId"]
            tags = [
                {"PartNumber": i, "ETag": aws.s3.upload_part(**where, PartNumber=i, Body=part)["ETag"]}
                for i, part in enumerate(parts, 1)
            ]
            aws.s3.complete_multipart_upload(**where, MultipartUpload={"Parts": tags})
        objects[key] = attempted[key]

    def submit(generator):
        jobs.append(aws.start_job(COUNT, entry="run.sh", channels={"in": source}))
        time.sleep(generator.uniform(0, 0.2))

    with LocalAws(tmp_path, {"cores": 6, "memory_gb": 64}) as aws:
        source = aws.put("source", b"the input")
        aws.sagemaker.list_training_jobs()
        clients = [threading.Thread(target=keep_trying, args=[action]) for action in [upload, submit]]
        for client in clients:
            client.start()
        moments = random.Random(0)
        try:
            for _ in range(50):
                time.sleep(moments.uniform(0, 0.25))
                aws.kill()
                aws.start()
            assert all(client.is_alive() for client in clients)
        finally:
            finished.set()
            for client in clients:
                client.join()

        assert len(objects) > 20 and len(jobs) > 10
        stored = {
            key: hashlib.sha256(aws.get(f"s3://{BUCKET}/{key}")).digest() for key in aws.keys("uploads/")
        }
        assert objects.items() <= stored.items() <= attempted.items()
        for name in jobs:
            job = aws.wait(name, 120)
            assert job["TrainingJobStatus"] == "Completed", job.get("FailureReason")
            assert aws.log_of(name)[1:] == [str(line) for line in range(1, 201)]
            assert aws.unpacked(job["ModelArtifacts"]["S3ModelArtifacts"]) == {"copy": b"the input"}
        wait_until(
            lambda: not aws.sagemaker.list_training_jobs(StatusEquals="InProgress")["TrainingJobSummaries"]
        )
        wait_until(lambda: not processes_using(tmp_path) and not os.listdir(tmp_path / "jobs"))


def test_a_job_ends_while_no_server_runs(tmp_path):
    with LocalAws(tmp_path) as aws:
        name = aws.start_job("echo up; sleep 0.5; echo down", entry="run.sh")
        wait_until(lambda: "up" in aws.log_of(name))
        aws.kill()
        wait_until(lambda: not processes_using(tmp_path))
        aws.start()
        assert (aws.describe(name)["TrainingJobStatus"], aws.log_of(name)[1:]) == (
            "Completed",
            ["up", "down"],
        )


@pytest.mark.parametrize(
    ("sent", "reason"), [(signal.SIGKILL, "supervisor was killed"), (signal.SIGTERM, "interrupted")]
)
def test_losing_its_supervisor_fails_a_job_and_leaves_no_process(tmp_path, sent, reason):
    with LocalAws(tmp_path) as aws:
        name = aws.start_job("echo up; sleep 600", entry="run.sh", instances=2)
        wait_until(lambda: aws.log_of(name).count("up") == 2)
        (supervisor,) = (pid for pid, words in processes_using(tmp_path).items() if b"supervise" in words)
        os.kill(supervisor, sent)
        assert reason in aws.wait(name, 60)["FailureReason"]
        wait_until(lambda: not processes_using(tmp_path) and not os.listdir(tmp_path / "jobs"))


def test_a_full_disk_fails_the_job_and_not_the_server(tmp_path):
    mount = 'settings=$(cat "$0/config.yaml") && mount -t tmpfs -o size=40m none "$0"'
    mount += ' && echo "$settings" > "$0/config.yaml" && exec "$@"'
    with LocalAws(tmp_path, launcher=[*private_mounts(tmp_path), "sh", "-c", mount, tmp_path]) as aws:
        big_input = aws.put("big", os.urandom(20 << 20))
        assert "No space left" in aws.run_job("", channels={"in": big_input})["FailureReason"]
        with pytest.raises(ClientError):
            aws.put("too-big", bytes(20 << 20))
        aws.s3.delete_object(Bucket=BUCKET, Key="big")
        for script in [
            "cat /dev/zero > /tmp/all",
            "head -c 20000000 /dev/urandom > /opt/ml/model/m",
            "yes a line of the log",
        ]:
            job = aws.wait(aws.start_job(script, entry="run.sh"), 60)
            assert job["TrainingJobStatus"] == "Failed", script
            assert "No space left" in job["FailureReason"]
            assert "kept in" in job["FailureReason"] or "/opt/ml/model" not in script
            aws.sagemaker.delete_training_job(TrainingJobName=job["TrainingJobName"])
        assert aws.run_job("true", entry="run.sh")["TrainingJobStatus"] == "Completed"


def test_a_newer_data_folder_is_left_alone(tmp_path):
    with LocalAws(tmp_path):
        pass
    database = sqlite3.connect(tmp_path / "clary.db")
    assert database.execute("PRAGMA user_version").fetchone() == (1,)
    database.execute("PRAGMA user_version = 99")
    database.close()
    assert "newer Clary" in refusal("server", "--data-dir", tmp_path, "--port", 0)


def test_a_model_that_cannot_be_stored_is_kept_until_its_job_is_removed(aws):
    aws.s3.create_bucket(Bucket="vanishing")
    script = "echo weights > /opt/ml/model/m; echo up; sleep 600"
    name = aws.start_job(script, entry="run.sh", OutputDataConfig={"S3OutputPath": "s3://vanishing"})
    wait_until(lambda: "up" in aws.log_of(name))
    aws.s3.delete_bucket(Bucket="vanishing")
    aws.jobs("stop", name)
    kept = Path(aws.wait(name)["FailureReason"].split("kept in ")[1])
    wait_until(lambda: not kept.with_suffix(".lock").exists())
    assert (kept / "algo-1/ml/model/m").read_text() == "weights\n"
    aws.jobs("rm", name)
    assert not kept.exists()
