"""Rules, collections and reports in jobs, and the engine's own checks."""

import http.server
import json
import os
import re
import subprocess
import sys
import threading
import time

import pytest
from botocore.exceptions import ClientError
from deploying import files_of
from harness import ROOT, clary, write_json_lines
from local_aws import ROLE, LocalAws, archive_of, channel_of, wait_until
from safetensors.numpy import load_file
from tiny_models import reviews, train, train_arguments

# Speaks as the hook does, with no framework to import. LOSS is an expression of the step.
SCRIPT = """
import os, time
from clary.capture.stream import now, stream
for step in range(int(os.environ.get("STEPS", 100))):
    stream.step("TRAIN", now())
    stream.loss("loss", eval(os.environ["LOSS"]), 1)
    stream.flush()
time.sleep(float(os.environ.get("THEN_SLEEP", 0)))
"""
FALLING = "1 / (1 + step)"
DEFAULTS = {
    "DebugHookConfig": {"S3OutputPath": "s3://tests/"},
    "ProfilerConfig": {"S3OutputPath": "s3://tests/", "DisableProfiler": False},
}


class Webhook(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.end_headers()


@pytest.fixture(scope="module")
def aws(tmp_path_factory):
    with http.server.HTTPServer(("127.0.0.1", 0), Webhook) as webhook:
        webhook.messages = []
        threading.Thread(target=webhook.serve_forever, daemon=True).start()
        settings = {"cores": 64, "memory_gb": 512, "webhook": f"http://127.0.0.1:{webhook.server_port}/"}
        with LocalAws(tmp_path_factory.mktemp("server"), settings, env={"no_proxy": "127.0.0.1"}) as server:
            server.messages = webhook.messages
            yield server
        webhook.shutdown()


def rule(name, **parameters):
    return {
        "RuleConfigurationName": name,
        "RuleEvaluatorImage": "sagemaker-debugger-rules",
        "RuleParameters": {"rule_to_invoke": name} | parameters,
    }


def start(aws, *rules, fields=None, **variables):
    return aws.start_job(
        SCRIPT, Environment=variables, DebugRuleConfigurations=rules, **DEFAULTS | (fields or {})
    )


def statuses(job, member="DebugRuleEvaluationStatuses"):
    return {
        item["RuleConfigurationName"]: (item["RuleEvaluationStatus"], item.get("StatusDetails", ""))
        for item in job[member]
    }


def test_the_sdk_s_default_configuration_injects_nothing(aws):
    script = (
        "import os, sys, time; time.sleep(0.7); print('CLARY_CAPTURE' in os.environ, 'clary' in sys.modules)"
    )
    name = aws.run_job(script, **DEFAULTS)["TrainingJobName"]
    assert aws.log_of(name)[-1] == "False False"
    assert aws.keys(f"{name}/debug-output") == [f"{name}/debug-output/training_job_end.ts"]
    assert any(key.endswith(".algo-1.json") for key in aws.keys(f"{name}/profiler-output/system/"))


def test_each_rule_passes_fires_or_says_that_it_had_nothing_to_judge(aws):
    rules = [rule("LossNotDecreasing"), rule("ExplodingTensor"), rule("DeadRelu")]
    profiler = {"ProfilerRuleConfigurations": [rule("LowGPUUtilization")]}
    job = aws.wait(start(aws, *rules, fields=profiler, LOSS="0.7 + 0.05 * (step * 7 % 5)"))
    found = statuses(job)
    assert job["TrainingJobStatus"] == "Completed" and list(found) == [
        "LossNotDecreasing",
        "ExplodingTensor",
        "DeadRelu",
    ]
    assert found["LossNotDecreasing"][0] == "IssuesFound" and found["ExplodingTensor"][0] == "NoIssuesFound"
    assert re.match(
        r"RuleEvaluationConditionMet: .* LossNotDecreasing at step 99 .*met\nloss has not fallen",
        found["LossNotDecreasing"][1],
    )
    assert found["DeadRelu"] == ("Error", "There was nothing to judge: no ReLU's output was captured.")
    assert statuses(job, "ProfilerRuleEvaluationStatuses")["LowGPUUtilization"][0] == "Error"
    name = job["TrainingJobName"]
    evaluation = job["DebugRuleEvaluationStatuses"][0]["RuleEvaluationJobArn"].split("processing-job/")[1]
    events = aws.logs.filter_log_events(
        logGroupName="/aws/sagemaker/ProcessingJobs",
        logStreamNamePrefix=f"{name}-LossNotDecreasing-{evaluation[-8:]}",
    )["events"]
    assert "has not fallen" in events[-1]["message"]
    assert re.search(r"LossNotDecreasing +ISSUE at step 99", aws.jobs("describe", name).stdout)
    aws.jobs("rm", name)
    assert aws.keys(f"{name}/") == []
    silent = aws.run_job("", DebugRuleConfigurations=[rule("DefaultChecks")])
    assert statuses(silent)["DefaultChecks"][0] == "Error"


def test_actions_stop_the_job_and_call_the_webhook(aws):
    actions = json.dumps(
        [{"name": "email", "endpoint": "team@example.com"}, {"name": "stoptraining"}]
    ).replace('"', '\\"')
    name = start(
        aws,
        rule("ExplodingTensor", action_json=actions),
        LOSS="float('nan') if step > 41 else 1",
        THEN_SLEEP="600",
    )
    job = aws.wait(name, 60)
    assert job["TrainingJobStatus"] == "Stopped" and "at step 42" in statuses(job)["ExplodingTensor"][1]
    assert "because the rule ExplodingTensor" in str(job["SecondaryStatusTransitions"])
    assert [(message["job"], message["endpoint"]) for message in aws.messages] == [(name, "team@example.com")]
    stalled = start(
        aws,
        rule("StalledTrainingRule", threshold="2", stop_training_on_fire="True"),
        LOSS=FALLING,
        THEN_SLEEP="600",
    )
    assert "No step has begun" in statuses(aws.wait(stalled, 60))["StalledTrainingRule"][1]


def test_the_report_can_be_fetched_while_the_job_runs(aws, tmp_path):
    fields = {"ProfilerRuleConfigurations": [rule("ProfilerReport")]}
    name = start(
        aws, rule("ExplodingTensor"), fields=fields, LOSS="float('inf') if step > 50 else 1", THEN_SLEEP="600"
    )
    key = f"{name}/rule-output/ProfilerReport/profiler-output/profiler-report.html"
    wait_until(lambda: aws.keys(key) and b"not a finite number" in aws.get(f"s3://tests/{key}"))
    clary("report", name, "--output", tmp_path / "report.html", "--data-dir", aws.data_dir)
    assert "not a finite number" in (tmp_path / "report.html").read_text()
    assert statuses(aws.describe(name), "ProfilerRuleEvaluationStatuses") == {
        "ProfilerReport": ("InProgress", "")
    }
    aws.sagemaker.stop_training_job(TrainingJobName=name)
    aws.wait(name)
    assert len(aws.keys(f"{name}/rule-output/ProfilerReport/profiler-output/profiler-reports/")) >= 11


CUSTOM = """
from smdebug.rules.rule import Rule
class LowLoss(Rule):
    def __init__(self, base_trial, limit):
        super().__init__(base_trial)
        self.limit = float(limit)
    def invoke_at_step(self, step):
        return self.base_trial.tensor("loss").value(step) < self.limit
"""


def test_custom_rules_fire_pass_and_fail_on_their_own(aws):
    source = aws.put("rules/low.py", CUSTOM)
    rules = [
        rule("LowLoss", source_s3_uri=source, limit=limit) | {"RuleConfigurationName": limit}
        for limit in ["0.3", "0", "none"]
    ]
    job = aws.wait(start(aws, *rules, fields={"EnableNetworkIsolation": True}, LOSS=FALLING))
    found = statuses(job)
    assert job["TrainingJobStatus"] == "Completed" and [status for status, _ in found.values()] == [
        "IssuesFound",
        "NoIssuesFound",
        "Error",
    ]
    assert "LowLoss at step 3 " in found["0.3"][1] and "could not convert string to float" in found["none"][1]


def test_a_reused_name_does_not_inherit_the_deleted_job_s_steps(aws):
    for steps in ["50", "2"]:
        aws.wait(
            start(
                aws, rule("ExplodingTensor"), fields={"TrainingJobName": "again"}, LOSS=FALLING, STEPS=steps
            )
        )
        aws.sagemaker.delete_training_job(TrainingJobName="again")
    assert len(aws.keys("again/debug-output/index/")) == 2


def test_a_run_is_compared_with_another(aws):
    other = aws.wait(start(aws, rule("LossNotDecreasing"), LOSS=FALLING))["TrainingJobName"]
    similar = rule("SimilarAcrossRuns", other_trial_0=f"s3://tests/{other}/debug-output")
    for loss, expected in [(FALLING, "IssuesFound"), ("2 / (2 + step)", "NoIssuesFound")]:
        assert statuses(aws.wait(start(aws, similar, LOSS=loss)))["SimilarAcrossRuns"][0] == expected
    named = [
        rule("SimilarAcrossRuns", **{key: job}) | {"RuleConfigurationName": key}
        for key, job in [("other_trials", other), ("other_trial", "no-such-job")]
    ]
    found = statuses(aws.wait(start(aws, *named, LOSS=FALLING)))
    assert found["other_trials"][0] == "IssuesFound"
    assert found["other_trial"][0] == "Error" and "The other run could not be read" in found["other_trial"][1]


# Between the two folders comes a file that takes a while to store.
SLOW_TO_STORE = """
import os, pathlib, time
os.chdir("/opt/ml/output/tensors")
pathlib.Path("filler").write_bytes(bytes(30 << 20))
for step in range(10_000):
    os.utime("filler", (step, step))
    for folder in ["events", "index"]:
        os.makedirs(folder, exist_ok=True)
        pathlib.Path(folder, f"{step:05}").touch()
    time.sleep(0.1)
"""


def test_an_index_is_never_stored_before_its_tensors(aws):
    name = aws.start_job(SLOW_TO_STORE, **DEFAULTS)
    wait_until(lambda: aws.keys(f"{name}/debug-output/index/"))
    time.sleep(0.5)
    indexes, events = (len(aws.keys(f"{name}/debug-output/{folder}/")) for folder in ["index", "events"])
    aws.sagemaker.stop_training_job(TrainingJobName=name)
    assert events >= indexes


@pytest.mark.parametrize(
    "rules, collection, expected",
    [
        ([rule("TreeDepth")], {}, "has no rule TreeDepth"),
        ([rule("Overfit", ratio="2")], {}, "ratio is not one of its parameters"),
        ([rule("Overfit", patience="soon")], {}, "must be a number"),
        ([rule("Overfit"), rule("Overfit")], {}, "two rules are named"),
        ([], {"save_interval": "0"}, "at least 1"),
        ([], {"include_regex": "("}, "not a valid pattern"),
        ([], {"reductions": "median"}, "the reduction median"),
    ],
)
def test_wrong_settings_are_refused_before_the_job_starts(aws, rules, collection, expected):
    hook = {
        "S3OutputPath": "s3://tests/",
        "CollectionConfigurations": [{"CollectionName": "weights", "CollectionParameters": collection}],
    }
    with pytest.raises(ClientError, match=expected):
        start(aws, *rules, fields={"DebugHookConfig": hook})


READ_TRIAL = """
import json, sys
from clary.trials import create_trial, modes
trial = create_trial(sys.argv[1])
key = trial.tensor("bert.encoder.layer.0.attention.self.key.weight")
gradient = trial.tensor("gradient/classifier.weight")
print(json.dumps({
    "key": key.value(0).tolist(), "steps": key.steps(modes.TRAIN), "gradient steps": gradient.steps(),
    "size": float(gradient.reduction_value(4, "mean", abs=True)),
    "evaluations": trial.tensor("loss").steps(modes.EVAL),
}))
"""


def test_the_built_in_algorithm_saves_collections_and_gives_rules_only_reductions(
    aws, base_model, review_file
):
    collections = [
        {"CollectionName": "weights", "CollectionParameters": {"train.save_interval": "20"}},
        {"CollectionName": "gradients", "CollectionParameters": {"save_interval": "500"}},
    ]
    channels = {
        "train": aws.put("native/reviews.jsonl", review_file.read_bytes()),
        "model": aws.put("native/model.tar.gz", archive_of(files_of(base_model))),
    }
    aws.sagemaker.create_training_job(
        TrainingJobName="native",
        RoleArn=ROLE,
        AlgorithmSpecification={"TrainingImage": "clary", "TrainingInputMode": "File"},
        HyperParameters={"learning_rate": "3e-3", "epochs": "3"},
        InputDataConfig=[channel_of(*item) for item in channels.items()],
        OutputDataConfig={"S3OutputPath": "s3://tests"},
        ResourceConfig={"InstanceType": "ml.m5.large", "InstanceCount": 1, "VolumeSizeInGB": 1},
        StoppingCondition={"MaxRuntimeInSeconds": 600},
        DebugHookConfig={"S3OutputPath": "s3://tests", "CollectionConfigurations": collections},
        DebugRuleConfigurations=[rule("VanishingGradient"), rule("Confusion")],
    )
    assert {status for status, _ in statuses(aws.wait("native")).values()} == {"NoIssuesFound"}
    read = json.loads(
        aws.run_as_user(sys.executable, "-c", READ_TRIAL, "s3://tests/native/debug-output").stdout
    )
    assert (
        read["key"]
        == load_file(base_model / "model.safetensors")[
            "bert.encoder.layer.0.attention.self.key.weight"
        ].tolist()
    )
    assert read["steps"] == [0, 20, 40, 60] and read["evaluations"] == [0, 1, 2]
    assert read["gradient steps"][:4] == [0, 4, 10, 19] and read["size"] > 0
    index = json.loads(aws.get("s3://tests/native/debug-output/index/000000000/000000000000_worker_0.json"))
    assert not any(entry["tensorname"].startswith("gradient/") for entry in index["tensor_payload"])


def test_clary_train_warns_of_faults_and_its_checks_change_nothing(base_model, review_file, tmp_path):
    assert "warning" not in train(base_model, review_file, tmp_path / "checked").stderr
    train(base_model, review_file, tmp_path / "unchecked", "--no-checks")
    assert (
        len({(tmp_path / name / "model.safetensors").read_bytes() for name in ["checked", "unchecked"]}) == 1
    )
    leaky = write_json_lines(
        tmp_path / "leaky.jsonl", reviews(50, labels=(-1, 1)) + reviews(50, labels=(-1, 1), seed=9)
    )
    log = train(
        base_model,
        review_file,
        tmp_path / "sick",
        "--validation",
        leaky,
        "--max-length",
        6,
        "--learning-rate",
        1e-9,
    ).stderr
    assert {"ValidationLeak", "HeavyTruncation", "LossNotDecreasing"} <= set(
        re.findall(r"warning: (\w+), at step", log)
    )


def test_clary_debug_profiles_the_engine_and_passes_on_the_exit_code(base_model, review_file, tmp_path):
    run = tmp_path / "run"
    command = [
        "--",
        os.environ.get("CLARY_BINARY", ROOT / "build/release/clary"),
        *train_arguments(base_model, review_file, tmp_path / "model"),
    ]
    findings = json.loads(
        clary("debug", "--output", run, "--profile-steps", "3:2", "--json", *command).stdout
    )
    assert {item["status"] for item in findings} == {"NoIssuesFound", "NotJudged"}
    trace = json.loads(next(run.glob("**/*_model_timeline.json")).read_text())
    assert {"linear", "attention_backward", "adamw"} <= {event.get("name") for event in trace}
    (run / "profiler-report.html").unlink()
    assert "linear_weight_gradient" in (run / clary("report", run).stdout.strip()).read_text()
    assert "holds another run" in clary("debug", "--output", run, *command, check=False).stderr
    assert (
        clary(
            "debug",
            "--output",
            tmp_path / "other",
            "--",
            "sh",
            "-c",
            "exit 7",
            check=False,
            stdin=subprocess.DEVNULL,
        ).returncode
        == 7
    )


def test_a_lost_folder_does_not_change_the_exit_code(tmp_path):
    run = tmp_path / "run"
    script = 'until [ -d "$0/profiler-output/system/incremental" ]; do sleep 0.05; done; rm -r "$0"; exit 7'
    result = clary("debug", "--output", run, "--", "sh", "-c", script, run, check=False)
    assert result.returncode == 7 and "the debugger could not finish" in result.stderr


@pytest.mark.parametrize("name", ["findings.json", ".settings.json"])
def test_a_report_is_written_without_a_damaged_file(tmp_path, name):
    clary("debug", "--output", tmp_path, "--", "true")
    for damage in ["", "[1]", "{}"]:
        (tmp_path / name).write_text(damage)
        assert f"passing over {name}" in clary("report", tmp_path).stderr
