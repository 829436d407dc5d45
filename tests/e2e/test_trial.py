"""What `clary debug` saves, as read by clary.trials, the real smdebug, TensorBoard and custom rules."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import CLARY, ROOT, clary
from local_aws import BUCKET, CACHE

SCRIPTS = Path(__file__).parent / "captured"
WITH_PACKAGE = os.environ | {"PYTHONPATH": str(ROOT / "python")}
COLLECTIONS = [
    *["--collection", "losses:save_interval=1"],
    *["--collection", "weights:save_interval=2"],
    *["--collection", "biases:save_interval=2"],
    *["--collection", "gradients:save_interval=2,reductions=abs_mean"],
]
# Speaks as the hook does, with no framework to import. With an argument, it waits halfway for that file.
JOB = """
import os, sys, time
import numpy as np
from clary.capture.stream import now, stream

for step, mode in enumerate(["TRAIN"] * 4 + ["EVAL"] + ["TRAIN"] * 4 + ["EVAL"]):
    stream.step(mode, now())
    stream.loss("loss", 10 - step)
    weight = np.arange(6, dtype="float32").reshape(2, 3) + step
    tensors = [("w", "weight", weight), ("b", "bias", weight[0].astype("float16"))]
    tensors.append(("gradient/w", "gradient", -weight))
    for tensor in stream.wanted(tensors if mode == "TRAIN" else []):
        stream.tensor(*tensor)
    stream.flush()
    while step == 5 and sys.argv[1:] and not os.path.exists(sys.argv[1]):
        time.sleep(0.02)
"""
READ = """
import importlib, json, sys
package, path = sys.argv[1:]
trials = importlib.import_module(package + ".trials")
modes = trials.modes if package == "clary" else importlib.import_module("smdebug").modes
trial = trials.create_trial(path)
found = {"steps": {mode.name: trial.steps(mode) for mode in (modes.GLOBAL, modes.TRAIN, modes.EVAL)}}
found["modes"] = sorted(mode.name for mode in trial.modes())
found["collections"] = {name: trial.tensor_names(collection=name) for name in trial.collections()}
found["names"] = [
    trial.tensor_names(**choice) for choice in ({}, {"regex": "^w"}, {"step": 1}, {"mode": modes.EVAL})
]
found["states"] = [trial.has_passed_step(step).name for step in (0, 1000)] + [trial.loaded_all_steps]
for name in trial.tensor_names():
    tensor = trial.tensor(name)
    steps = tensor.steps(modes.TRAIN)
    means = [tensor.reduction_value(step, "mean", modes.TRAIN, abs=True).item() for step in steps]
    found[name] = {"steps": steps, "abs_mean": means}
    if "gradient" not in name:
        found[name]["values"] = {step: value.tolist() for step, value in tensor.values().items()}
        found[name]["shape"] = tensor.shape(steps[0], modes.TRAIN)
        found[name]["type"] = tensor.value(steps[0], modes.TRAIN).dtype.name
print(json.dumps(found))
"""
RULE = """
from smdebug.core.modes import ModeKeys
from smdebug.rules.rule import Rule

class LowLoss(Rule):
    def __init__(self, base_trial, threshold="0", name="loss"):
        super().__init__(base_trial)
        self.threshold, self.name = float(threshold), name

    def invoke_at_step(self, step):
        print("looked at", step)
        loss = self.base_trial.tensor(self.name).value(step)
        return self.base_trial.mode(step) == ModeKeys.TRAIN and loss < self.threshold

class Differs(Rule):
    def __init__(self, base_trial, other_trials):
        super().__init__(base_trial, other_trials=other_trials)

    def set_required_tensors(self, step):
        for trial in self.trials:
            self.req_tensors.add("w", [step], trial)

    def invoke_at_step(self, step):
        mine, theirs = (self.req_tensors.get(trial)[0].value(step) for trial in self.trials)
        return (mine != theirs).any()
"""


def read(path, python=sys.executable, package="clary"):
    output = subprocess.check_output(
        [python, "-c", READ, package, path], env=WITH_PACKAGE, text=True, timeout=60
    )
    return json.loads(output.splitlines()[-1])


def start_rule(folder, rule, trial, *others, **parameters):
    (folder / "rule.py").write_text(RULE)
    command = [
        sys.executable,
        "-m",
        "clary.run_rule",
        folder / "rule.py",
        rule,
        trial,
        json.dumps(parameters),
        *others,
    ]
    return subprocess.Popen(
        command, env=WITH_PACKAGE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def verdict(rule):
    last_line = rule.communicate(timeout=60)[0].splitlines()[-1:]
    return rule.returncode, *last_line


def smdebug_python():
    if not (CACHE / "smdebug/installed.txt").exists():
        pytest.skip("needs the environment that `scripts/test --full` makes for smdebug")
    return CACHE / "smdebug/bin/python"


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    output = tmp_path_factory.mktemp("trial")
    clary("debug", "--output", output, *COLLECTIONS, "--", sys.executable, "-c", JOB)
    return output / "debug-output"


def test_a_finished_trial_holds_what_the_job_sent(trial):
    found = read(trial)
    assert found["steps"] == {"GLOBAL": list(range(10)), "TRAIN": list(range(8)), "EVAL": [0, 1]}
    assert [np.ravel(loss)[0] for loss in found["loss"]["values"].values()] == list(range(10, 0, -1))
    assert found["w"]["values"]["5"] == [[5, 6, 7], [8, 9, 10]] and found["w"]["shape"] == [2, 3]
    assert found["b"]["values"]["2"] == [2, 3, 4]
    assert found["gradient/w"] == {"steps": [0, 2, 4, 6], "abs_mean": [2.5, 4.5, 7.5, 9.5]}
    assert (found["collections"]["weights"], found["collections"]["gradients"]) == (["w"], ["gradient/w"])
    assert found["names"] == [["b", "gradient/w", "loss", "w"], ["w"], ["loss"], ["loss"]]
    assert found["states"] == ["AVAILABLE", "UNAVAILABLE", True]


def test_a_trial_in_s3_reads_the_same_after_clary_env(trial, aws):
    for path in trial.rglob("*"):
        if path.is_file():
            aws.put(f"trial/{path.relative_to(trial)}", path.read_bytes())
    result = aws.run_as_user(sys.executable, "-c", READ, "clary", f"s3://{BUCKET}/trial")
    assert json.loads(result.stdout) == read(trial)


def test_a_rule_follows_a_running_job(tmp_path):
    command = [CLARY, "debug", "--output", tmp_path, *COLLECTIONS, "--", sys.executable, "-c", JOB]
    with subprocess.Popen([*command, tmp_path / "go"], stdout=subprocess.DEVNULL):
        trial = tmp_path / "debug-output"
        rule = start_rule(tmp_path, "LowLoss", trial, threshold="3.5")
        try:
            assert [rule.stdout.readline() for _ in range(5)][-1] == "looked at 4\n"
            assert read(trial)["states"] == ["AVAILABLE", "NOT_YET_AVAILABLE", False]
        finally:
            (tmp_path / "go").touch()
    assert verdict(rule) == (
        10,
        "RuleEvaluationConditionMet: Evaluation of the rule LowLoss at step 7 "
        "resulted in the condition being met",
    )


def test_a_rule_says_how_it_ended(trial, tmp_path):
    assert verdict(start_rule(tmp_path, "LowLoss", trial)) == (0, "looked at 9")
    assert verdict(start_rule(tmp_path, "Differs", trial, trial)) == (0,)
    assert verdict(start_rule(tmp_path, "Absent", trial)) == (
        1,
        "ValueError: rule.py has no subclass of Rule named Absent",
    )
    assert verdict(start_rule(tmp_path, "LowLoss", trial, threshold="low"))[0] == 1
    (tmp_path / "empty").mkdir()
    shutil.copy(trial / "training_job_end.ts", tmp_path / "empty")
    assert verdict(start_rule(tmp_path, "LowLoss", tmp_path / "empty")) == (11, "No step was saved.")
    assert verdict(start_rule(tmp_path, "LowLoss", trial, name="absent"))[0] == 11


@pytest.mark.full
def test_smdebug_reads_what_clary_reads(trial):
    assert read(trial, smdebug_python(), "smdebug") == read(trial)


@pytest.mark.full
def test_tensorboard_reads_the_losses(trial):
    script = """
import json, sys
from tensorboard.backend.event_processing.event_multiplexer import EventMultiplexer
runs = EventMultiplexer().AddRunsFromDirectory(sys.argv[1]).Reload()
series = [runs.Scalars(run, tag) for run, tags in runs.Runs().items() for tag in tags["scalars"]]
print(json.dumps([event.value for events in series for event in events]))
"""
    output = subprocess.check_output([smdebug_python(), "-c", script, trial / "tensorboard"])
    assert sorted(json.loads(output)) == list(range(1, 11))


@pytest.mark.full
def test_a_pytorch_script_is_saved_as_it_saw_itself(tmp_path):
    script = [sys.executable, SCRIPTS / "torch_loops.py", tmp_path / "seen.json", "plain"]
    result = clary("debug", "--output", tmp_path, "--rule", "LossNotDecreasing", *COLLECTIONS, "--", *script)
    assert "capture has stopped" not in result.stderr
    seen = json.loads((tmp_path / "seen.json").read_text())["plain"]
    found = read(tmp_path / "debug-output", smdebug_python(), "smdebug")
    losses = np.ravel(list(found["CrossEntropyLoss_output_0"]["values"].values()))
    assert losses[[0, 1, 2, 3, 6, 7, 8, 9]].tolist() == seen["losses"]
    assert list(found["Net_first.weight"]["values"].values()) == seen["weights"][::2]
    means = np.abs(seen["gradients"][::2]).mean((1, 2))
    assert found["gradient/Net_first.weight"]["abs_mean"] == pytest.approx(means)


def test_a_keras_weight_is_paired_with_its_gradient(tmp_path):
    job = JOB.replace('"w"', '"dense/weights/dense/kernel:0"').replace(
        "gradient/w", "gradients/dense/kernelGrad"
    )
    clary("debug", "--output", tmp_path, "--rule", "WeightUpdateRatio", "--", sys.executable, "-c", job)
    findings = json.loads((tmp_path / "findings.json").read_text())
    assert [found["status"] for found in findings if found["name"] == "WeightUpdateRatio"] == [
        "NoIssuesFound"
    ]
