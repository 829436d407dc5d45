"""What a job sees, and what becomes of what it writes."""

import json
import os
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest
from harness import CLARY, evaluate
from local_aws import BUCKET, LocalAws, archive_of, wait_until

REPORT = """
import json, os, sys
files = sorted(os.path.join(folder, name).removeprefix("/opt/ml/input/data/")
               for folder, _, names in os.walk("/opt/ml/input/data") for name in names)
config = {entry.name: json.load(open(entry)) for entry in os.scandir("/opt/ml/input/config")}
report = {"argv": sys.argv, "env": dict(os.environ), "cwd": os.getcwd(), "files": files, "config": config}
json.dump(report, open(f"/opt/ml/model/{os.environ['SM_CURRENT_HOST']}.json", "w"))
"""


def model_of(aws, job):
    assert job["TrainingJobStatus"] == "Completed", job.get("FailureReason")
    return aws.unpacked(job["ModelArtifacts"]["S3ModelArtifacts"])


def reports_of(aws, job):
    return [json.loads(report) for _, report in sorted(model_of(aws, job).items())]


def test_hyperparameters_become_arguments_and_variables(aws):
    values = {
        "flag": True,
        "rate": 2e-5,
        "text": "a b; $(c) 'd' 東",
        "sizes": [1, 0.3, "x"],
        "map": {"b": 1, "a": 2},
        "none": None,
        "k": 3,
        "a-b": 1,
    }
    (report,) = reports_of(
        aws, aws.run_job(REPORT, hyperparameters=values | {"sagemaker_other": 1}, Environment={"MINE": "1"})
    )
    assert report["argv"] == [
        *[
            "train.py",
            "--a-b",
            "1",
            "--flag",
            "True",
            "-k",
            "3",
            "--map",
            "a=2,b=1",
            "--none",
            "",
            "--rate",
            "2e-05",
        ],
        *["--sizes", "[1, 0.3, 'x']", "--text", values["text"]],
    ]
    env = report["env"]
    assert env["SM_HPS"] == json.dumps(values, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    assert [env[f"SM_HP_{key}"] for key in ["FLAG", "TEXT", "MAP", "NONE", "A-B"]] == [
        "true",
        values["text"],
        '{"a":2,"b":1}',
        "",
        "1",
    ]
    assert json.loads(env["SM_USER_ARGS"]) == report["argv"][1:]
    assert (env["SM_FRAMEWORK_PARAMS"], env["SM_HOSTS"], env["SM_MODULE_NAME"], env["MINE"]) == (
        '{"sagemaker_other":1}',
        '["algo-1"]',
        "train",
        "1",
    )
    assert (
        json.loads(env["SM_TRAINING_ENV"]).items()
        >= {"hyperparameters": values, "is_master": True, "model_dir": "/opt/ml/model"}.items()
    )
    assert report["cwd"] == "/opt/ml/code"
    assert report["config"]["hyperparameters.json"]["rate"] == "2e-05"
    assert report["config"]["resourceconfig.json"] == json.loads(env["SM_RESOURCE_CONFIG"])


def test_channels_of_every_kind(aws):
    for key in ["set/a.csv", "set/deep/b.csv", "set/empty/", "set-2.csv"]:
        aws.put(f"channels/{key}", b"x")
    prefix = f"s3://{BUCKET}/channels/set"
    manifest = aws.put("manifest.json", json.dumps([{"prefix": f"{prefix}/"}, "deep/b.csv"]))
    channels = {
        "folder": f"{prefix}/",
        "prefix": prefix,
        "one": f"{prefix}/deep/b.csv",
        "listed": {"S3Uri": manifest, "S3DataType": "ManifestFile"},
        "sharded": {"S3Uri": f"{prefix}/", "S3DataDistributionType": "ShardedByS3Key"},
    }
    first, second = reports_of(
        aws, aws.run_job(REPORT, channels=channels, instances=2, EnableNetworkIsolation=True)
    )
    shared = [
        "folder/a.csv",
        "folder/deep/b.csv",
        "listed/deep/b.csv",
        "one/b.csv",
        "prefix/a.csv",
        "prefix/deep/b.csv",
        "prefix/set-2.csv",
    ]
    assert (first["files"], second["files"]) == ([*shared, "sharded/a.csv"], [*shared, "sharded/deep/b.csv"])
    assert first["env"]["SM_CHANNEL_ONE"] == "/opt/ml/input/data/one"
    assert json.loads(first["env"]["SM_CHANNELS"]) == sorted(channels)
    assert "AWS_ACCESS_KEY_ID" not in first["env"]


def test_keys_and_archive_members_cannot_leave_their_folder(aws):
    aws.put("climbing/../../../outside", b"x")
    assert (
        "would leave its folder"
        in aws.run_job("", channels={"train": f"s3://{BUCKET}/climbing/"})["FailureReason"]
    )
    assert "outside the archive's folder" in aws.run_job("", files={"../outside": "x"})["FailureReason"]
    assert not list(aws.data_dir.parent.rglob("outside"))


def test_a_shell_script_needs_no_mode_or_first_line(aws):
    job = aws.run_job(
        'printf "%s|" "$@" > /opt/ml/model/arguments', entry="run.sh", hyperparameters={"text": "a  b"}
    )
    assert model_of(aws, job) == {"arguments": b"--text|a  b|"}


def test_requirements_are_the_job_s_own(aws, tmp_path):
    with zipfile.ZipFile(tmp_path / "wheel", "w") as wheel:
        wheel.writestr("only_here.py", "ANSWER = 42")
        wheel.writestr(
            "only_here-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: only-here\nVersion: 1\n"
        )
        wheel.writestr(
            "only_here-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr("only_here-1.dist-info/RECORD", "")
    files = {
        "only_here-1-py3-none-any.whl": (tmp_path / "wheel").read_bytes(),
        "requirements.txt": "./only_here-1-py3-none-any.whl",
    }
    script = "import only_here, numpy; print(only_here.ANSWER)"
    assert aws.log_of(aws.run_job(script, files=files)["TrainingJobName"])[-1] == "42"
    assert "No module named 'only_here'" in aws.run_job(script)["FailureReason"]


def test_outputs_are_packed_and_links_are_not_followed(aws):
    script = f"""
import os
os.makedirs("/opt/ml/model/deep")
open("/opt/ml/model/deep/重み.bin", "wb").write(bytes(range(256)) * 9999)
os.symlink({str(aws.data_dir / "keys.json")!r}, "/opt/ml/model/link")
open("/opt/ml/output/data/notes", "w").write("n")
os.chmod("/opt/ml/model/deep", 0o555)
"""
    job = aws.run_job(script)
    assert model_of(aws, job) == {"deep/重み.bin": bytes(range(256)) * 9999}
    assert aws.unpacked(job["ModelArtifacts"]["S3ModelArtifacts"].replace("model.tar", "output.tar")) == {
        "notes": b"n"
    }
    loose = aws.run_job(
        script, OutputDataConfig={"S3OutputPath": f"s3://{BUCKET}/loose/", "CompressionType": "NONE"}
    )
    assert aws.keys("loose/") == [
        f"loose/{loose['TrainingJobName']}/output/{name}" for name in ["model/deep/重み.bin", "output/notes"]
    ]


def test_a_failure_s_reason_is_its_file_or_its_last_lines(aws):
    job = aws.run_job("open('/opt/ml/output/failure', 'w').write('bad data'); print('noise'); exit(3)")
    assert (job["TrainingJobStatus"], job["FailureReason"]) == (
        "Failed",
        "AlgorithmError: bad data, exit code: 3",
    )
    reason = aws.run_job("print('é' * 5000); print(*range(500), sep='\\n'); {}['rating']")["FailureReason"]
    assert (
        reason.endswith("KeyError: 'rating', exit code: 1") and "Traceback" in reason and len(reason) <= 1024
    )
    assert "killed" in aws.run_job("import os; os.kill(os.getpid(), 9)")["FailureReason"]
    assert (
        "other.py is not in"
        in aws.run_job("", hyperparameters={"sagemaker_program": "other.py"})["FailureReason"]
    )


def test_checkpoints_are_restored_and_mirrored_while_the_job_runs(aws):
    aws.put("checkpoints/old", b"from before")
    script = """
import os, time
open("/saved/new", "w").write(open("/saved/old").read() + ", and now")
os.remove("/saved/old")
time.sleep(600)
"""
    name = aws.start_job(
        script, CheckpointConfig={"S3Uri": f"s3://{BUCKET}/checkpoints", "LocalPath": "/saved"}
    )
    wait_until(lambda: aws.keys("checkpoints/") == ["checkpoints/new"])
    assert aws.get(f"s3://{BUCKET}/checkpoints/new") == b"from before, and now"
    assert aws.describe(name)["SecondaryStatus"] == "Training"
    aws.jobs("stop", name)


def processes_named(marker):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [path] if marker.encode() in path.read_bytes() else []
        except OSError:
            continue
    return found


def test_stopping_gives_every_process_sigterm_and_then_sigkill(aws):
    saver = """
import signal, time
def save(*_):
    time.sleep(0.3)
    open("/opt/ml/model/saved", "w").close()
signal.signal(signal.SIGTERM, save)
print("ready")
while True:
    time.sleep(1)
"""
    name = aws.start_job(
        "setsid python saver.py stubborn-process-marker &\nwait", entry="run.sh", files={"saver.py": saver}
    )
    wait_until(lambda: "ready" in aws.log_of(name))
    assert processes_named("stubborn-process-marker")
    aws.sagemaker.stop_training_job(TrainingJobName=name)
    assert aws.describe(name)["TrainingJobStatus"] == "Stopping"
    job = aws.wait(name)
    assert (job["TrainingJobStatus"], job["SecondaryStatus"]) == ("Stopped", "Stopped")
    assert aws.unpacked(job["ModelArtifacts"]["S3ModelArtifacts"]) == {"saved": b""}
    assert not processes_named("stubborn-process-marker")


def test_a_handler_s_workers_and_wrappers_outlive_it(aws):
    saver = """
import signal, subprocess, time
worker = subprocess.Popen(["sleep", "600"])
def save(*_):
    time.sleep(0.3)
    exit(f"saved while the worker's status was {worker.poll()}")
signal.signal(signal.SIGTERM, save)
print("ready")
time.sleep(600)
"""
    script = "trap 'sleep 0.2 && echo trapped; exit' TERM\npython saver.py 2>&1 | cat"
    name = aws.start_job(script, entry="run.sh", files={"saver.py": saver})
    wait_until(lambda: "ready" in aws.log_of(name))
    aws.jobs("stop", name)
    assert aws.wait(name)["TrainingJobStatus"] == "Stopped"
    assert [line for line in aws.log_of(name)[2:] if line != "Terminated"] == [
        "saved while the worker's status was None",
        "trapped",
    ]


def test_links_to_the_job_s_own_files_are_stored_as_their_contents(aws):
    script = """
cd /saved && mkdir step-1 && echo w > step-1/weights && ln -s step-1 latest && ln -s . loop
ln -s /saved/latest/weights /opt/ml/model/best && ln -s /etc/hostname /saved/system
"""
    job = aws.run_job(
        script, entry="run.sh", CheckpointConfig={"S3Uri": f"s3://{BUCKET}/links", "LocalPath": "/saved/"}
    )
    assert model_of(aws, job) == {"best": b"w\n"}
    assert aws.keys("links/") == ["links/latest/weights", "links/step-1/weights"]


def test_a_checkpoint_that_cannot_be_stored_costs_nothing_else(aws):
    script = r"cd /opt/ml; touch checkpoints/$(printf 'a\377') checkpoints/good; sleep 1; touch model/m"
    job = aws.run_job(script, entry="run.sh", CheckpointConfig={"S3Uri": f"s3://{BUCKET}/partly"})
    assert "cannot copy /opt/ml/checkpoints/a" in job["FailureReason"]
    assert (aws.keys("partly/"), aws.unpacked(job["ModelArtifacts"]["S3ModelArtifacts"])) == (
        ["partly/good"],
        {"m": b""},
    )


def test_one_host_cannot_delete_what_another_wrote(aws):
    script = "cd /opt/ml/checkpoints; touch c; sleep 1.2; [ $SM_CURRENT_HOST = algo-1 ] || rm c"
    aws.run_job(script, entry="run.sh", instances=2, CheckpointConfig={"S3Uri": f"s3://{BUCKET}/two"})
    assert aws.keys("two/") == ["two/c"]


def test_a_path_for_the_real_image_and_a_huge_number_change_nothing(aws):
    job = aws.run_job(REPORT, hyperparameters={"seed": 10**25}, Environment={"PATH": "/opt/conda/bin"})
    assert reports_of(aws, job)[0]["argv"][1:] == ["--seed", str(10**25)]


def test_keys_that_need_the_same_file_are_named(aws):
    for key in ["clash/x", "clash/x/y"]:
        aws.put(key, b"x")
    assert (
        "clash/x and s3://tests/clash/x/y"
        in aws.run_job("", channels={"train": f"s3://{BUCKET}/clash/"})["FailureReason"]
    )


def test_the_maximum_run_time_and_the_script_s_end_leave_no_process(aws):
    job = aws.run_job("import time; time.sleep(600)", StoppingCondition={"MaxRuntimeInSeconds": 1})
    assert (job["TrainingJobStatus"], job["SecondaryStatus"]) == ("Stopped", "MaxRuntimeExceeded")
    assert aws.run_job("setsid sleep 600.123 &", entry="run.sh")["TrainingJobStatus"] == "Completed"
    assert not processes_named("600.123")


def test_a_job_sees_no_secret_of_the_server_s_and_its_keys_do_less(tmp_path):
    script = f"""
import boto3, json, os
try:
    boto3.client("sagemaker").list_training_jobs()
except Exception as error:
    control = error.response["Error"]["Code"]
boto3.client("s3").put_object(Bucket="tests", Key="from-the-job", Body=b"hello")
seen = list(filter(os.path.exists, {[str(tmp_path / "data/keys.json"), str(tmp_path / "home/diary")]}))
report = {{"env": dict(os.environ), "seen": seen, "control": control, "writable": os.access("/usr", os.W_OK)}}
json.dump(report, open("/opt/ml/model/report", "w"))
"""
    (tmp_path / "home").mkdir()
    (tmp_path / "home/diary").touch()
    env = {"HOME": str(tmp_path / "home"), "DATABASE_PASSWORD": "secret", "HF_TOKEN": "token"}
    with LocalAws(tmp_path / "data", env=env) as aws:
        (report,) = reports_of(aws, aws.run_job(script))
        assert (report["seen"], report["writable"], report["control"]) == ([], False, "AccessDeniedException")
        assert "DATABASE_PASSWORD" not in report["env"] and report["env"]["HF_TOKEN"] == "token"
        assert aws.secret_key not in json.dumps(report)
        assert aws.get(f"s3://{BUCKET}/from-the-job") == b"hello"
        keys = {name.lower(): report["env"][name] for name in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]}
        with pytest.raises(Exception, match="InvalidAccessKeyId"):
            aws.client("s3", **keys).list_buckets()
        assert (aws.data_dir / "keys.json").stat().st_mode & 0o777 == 0o600


MEET = """
import json, os, socket, time
import boto3
me = os.environ["SM_CURRENT_HOST"]
listener = socket.create_server(("", 7777))
s3 = boto3.client("s3")
s3.put_object(Bucket="tests", Key=f"meeting/{os.environ['TRAINING_JOB_NAME']}/{me}")
while s3.list_objects_v2(Bucket="tests", Prefix="meeting/")["KeyCount"] < 4:
    time.sleep(0.05)
(other,) = set(json.loads(os.environ["SM_HOSTS"])) - {me}
greeting = f"{os.environ['TRAINING_JOB_NAME']} {socket.gethostname()}"
socket.create_connection((other, 7777)).sendall(greeting.encode())
open(f"/opt/ml/model/{me}", "wb").write(listener.accept()[0].recv(99))
"""


def test_hosts_find_each_other_and_share_no_port(aws):
    for name in [aws.start_job(MEET, instances=2) for _ in range(2)]:
        assert model_of(aws, aws.wait(name, 60)) == {
            "algo-1": f"{name} algo-2".encode(),
            "algo-2": f"{name} algo-1".encode(),
        }


def test_one_host_s_failure_ends_the_others(aws):
    script = (
        "import os, time\nassert os.environ['SM_CURRENT_HOST'] == 'algo-1', 'second host'\ntime.sleep(600)"
    )
    assert "second host" in aws.wait(aws.start_job(script, instances=2), 60)["FailureReason"]


@pytest.mark.skipif(os.getuid() != 0, reason="the other tests already run as an ordinary user")
def test_an_ordinary_user_gets_a_private_opt_ml_too():
    with tempfile.TemporaryDirectory() as folder:
        binary = shutil.copy(CLARY, folder)
        settings = {"images": {"plain": {"python": "/usr/bin/python3"}}}
        as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        aws = LocalAws(
            Path(folder, "data"), settings, as_nobody, {"HOME": folder, "PATH": "/usr/bin:/bin"}, binary
        )
        for path in [folder, aws.data_dir]:
            os.chown(path, 65534, 65534)
        with aws:
            script = "import os; open(f'/opt/ml/model/{os.getuid()}', 'w'); os.chmod('/opt/ml/code', 0o555)"
            assert model_of(aws, aws.run_job(script)) == {"65534": b""}
            assert model_of(aws, aws.run_job(script, instances=2, EnableNetworkIsolation=True)) == {
                "65534": b""
            }
            wait_until(lambda: not os.listdir(aws.data_dir / "jobs"))


def test_a_mapped_command_is_given_train_and_an_unmapped_image_fails_at_once(tmp_path):
    (tmp_path / "main.py").write_text(
        "import sys; print(sys.argv[1:], open('/opt/ml/input/config/hyperparameters.json').read())"
    )
    mapping = {
        "python": sys.executable,
        "command": ["python", tmp_path / "main.py"],
        "mounts": [tmp_path / "main.py"],
    }
    with LocalAws(tmp_path / "data", {"images": {"team/trainer": mapping}}) as aws:
        job = aws.run_job("", image="team/trainer:3", HyperParameters={"depth": "4"})
        assert job["TrainingJobStatus"] == "Completed", job["FailureReason"]
        assert aws.log_of(job["TrainingJobName"])[-1] == """['train'] {"depth":"4"}"""

        unmapped = aws.describe(aws.start_job("", image="team/other:1"))
        assert unmapped["TrainingJobStatus"] == "Failed" and "images:" in unmapped["FailureReason"]


def test_the_built_in_algorithm_takes_options_and_a_model_channel(aws, base_model, review_file, tmp_path):
    model = aws.put(
        "base/model.tar.gz", archive_of({path.name: path.read_bytes() for path in base_model.iterdir()})
    )
    data = aws.put("built-in/reviews", review_file.read_bytes())
    channels = {"train": data, "validation": data, "model": model}
    options = {"learning_rate": "0.003", "epochs": "5", "precision": '"fp32"', "freeze_encoder": "False"}
    job = aws.run_job("", image="clary", channels=channels, HyperParameters=options)
    assert (
        "one instance"
        in aws.run_job("", image="clary", channels=channels, HyperParameters={}, instances=2)["FailureReason"]
    )
    assert sorted(model_of(aws, job)) == [
        "config.json",
        "model.safetensors",
        "tokenizer_config.json",
        "vocab.txt",
    ]
    metrics = {metric["MetricName"]: metric["Value"] for metric in job["FinalMetricDataList"]}
    assert metrics.keys() == {"train:loss", "validation:loss", "validation:accuracy", "validation:f1"}
    (tmp_path / "model.tar.gz").write_bytes(aws.get(job["ModelArtifacts"]["S3ModelArtifacts"]))
    assert metrics["validation:accuracy"] == evaluate(tmp_path / "model.tar.gz", review_file)["accuracy"] == 1
    assert (
        "--epoch"
        in aws.run_job("", image="clary", channels=channels, HyperParameters={"epoch": "1"})["FailureReason"]
    )


def test_the_built_in_algorithm_resumes_from_any_checkpoint_folder(aws, base_model, review_file):
    model = aws.put(
        "base/model.tar.gz", archive_of({path.name: path.read_bytes() for path in base_model.iterdir()})
    )
    request = {
        "image": "clary",
        "channels": {"train": aws.put("built-in/reviews", review_file.read_bytes()), "model": model},
        "HyperParameters": {"epochs": "99999", "patience": "0"},
        "CheckpointConfig": {"S3Uri": f"s3://{BUCKET}/resumed", "LocalPath": "/elsewhere"},
    }
    for expected in ["epoch: 1 ", "resuming from step"]:
        name = aws.start_job("", **request)
        wait_until(lambda name=name, expected=expected: any(expected in line for line in aws.log_of(name)))
        aws.jobs("stop", name)
        assert aws.wait(name)["TrainingJobStatus"] == "Stopped"
