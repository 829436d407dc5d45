"""What the hook tells the writer about unmodified scripts, and that they train as they do without it."""

import json
import os
import pickle
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT
from local_aws import CACHE

SCRIPTS = Path(__file__).parent / "captured"
TYPES = {"f32": "<f4", "f64": "<f8", "i64": "<i8", "i32": "<i4"}


def python_with(package):
    """An environment that the tests of framework images have left."""
    found = sorted((CACHE / "environments").glob(f"*/lib/python*/site-packages/{package}*.dist-info"))
    if not found:
        pytest.skip(f"no job has made an environment with {package} yet")
    return found[0].parents[3] / "bin/python"


def program(path, command):
    path.write_text(f"#!/bin/sh\n{command}\n")
    path.chmod(0o755)
    return path


def start(python, script, result, *cases, writer=None, **env):
    env["PYTHONPATH"] = os.pathsep.join([str(ROOT / "python"), os.environ.get("PYTHONPATH", "")])
    if writer:
        env |= {"CLARY_CAPTURE": str(result.with_name("messages")), "CLARY_CAPTURE_PROGRAM": str(writer)}
    command = [python, SCRIPTS / script, result, *cases]
    return subprocess.Popen(command, env=os.environ | env, stderr=subprocess.PIPE, text=True)


def listener(folder):
    return program(
        folder / "listener", f'exec {shlex.join([sys.executable, str(SCRIPTS / "listener.py")])} "$@"'
    )


def finish(process):
    log = process.communicate()[1]
    assert process.returncode == 0, log
    return log


class Step:
    def __init__(self, message, facts):
        self.mode, self.time, self.facts, self.messages = message["mode"], message["time"], dict(facts), []

    def of(self, op):
        return [message for message in self.messages if message["op"] == op]

    def numbers(self, op, kind):
        return [
            number for message in self.of(op) for number in np.frombuffer(message["payload"], kind).tolist()
        ]

    def names(self, *roles):
        return [message["name"] for message in self.of("tensor") if message["role"] in roles]

    def tensor(self, ending):
        (message,) = [message for message in self.of("tensor") if message["name"].endswith(ending)]
        return np.frombuffer(message["payload"], TYPES[message["type"]]).reshape(message["shape"])


class Run:
    """A script, run with the hook and without."""

    def __init__(self, python, script, folder):
        watched = start(python, script, folder / "watched", writer=listener(folder))
        unwatched = start(python, script, folder / "unwatched")
        self.log, _ = finish(watched), finish(unwatched)
        self.seen, self.unwatched = (
            json.loads((folder / name).read_text()) for name in ("watched", "unwatched")
        )
        self.all_steps, facts = [], {}
        for message in pickle.loads((folder / "messages").read_bytes()):
            if message["op"] == "step":
                self.all_steps.append(Step(message, facts))
            elif message["op"] == "fact":
                facts[message["name"]] = self.all_steps[-1].facts[message["name"]] = message["value"]
            else:
                self.all_steps[-1].messages.append(message)

    def steps(self, case, mode=None):
        seen = self.seen[case]
        if "digest" not in seen:
            pytest.skip(f"this environment cannot run {case}")
        return [
            s for s in self.all_steps if seen["start"] <= s.time <= seen["end"] and mode in (None, s.mode)
        ]

    def modes(self, case):
        return "".join(step.mode[0] for step in self.steps(case))

    def losses(self, case, mode):
        return [loss for step in self.steps(case, mode) for loss in step.numbers("loss", "<f8")]

    def assert_unaltered(self):
        assert "clary:" not in self.log
        for case, seen in self.seen.items():
            times = {"start": 0, "end": 0}
            assert seen | times == self.unwatched[case] | times, case


@pytest.fixture(scope="module", params=["current", "torch-2.5", "torch-1.13"])
def torch_run(request, tmp_path_factory):
    python = sys.executable if request.param == "current" else python_with(request.param)
    return Run(python, "torch_loops.py", tmp_path_factory.mktemp("torch"))


@pytest.fixture(scope="module", params=["tensorflow-2", "tensorflow-1.15"])
def keras_run(request, tmp_path_factory):
    run = Run(python_with(request.param), "keras_fits.py", tmp_path_factory.mktemp("keras"))
    run.in_session = request.param == "tensorflow-1.15"
    return run


def test_a_new_data_set_at_a_freed_one_s_address_is_not_taken_for_it(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "python")
    from clary.capture.identity import identity_of

    kept = np.zeros(1)
    assert identity_of(kept) == identity_of([], kept)
    assert len({identity_of(np.zeros(1)) for _ in range(100)}) == 100


def test_nothing_is_imported_until_a_framework_is():
    def modules(**env):
        command = [sys.executable, "-c", "import sys; print(*sys.modules)"]
        env = os.environ | env | {"PYTHONPATH": str(ROOT / "python")}
        return set(subprocess.check_output(command, env=env, text=True).split())

    assert "clary" not in modules()
    assert modules(CLARY_CAPTURE="settings") - modules() == {"clary", "clary.capture"}


@pytest.mark.full
def test_pytorch_trains_bit_for_bit_as_it_does_unwatched(torch_run):
    torch_run.assert_unaltered()


@pytest.mark.full
def test_a_plain_loop_is_captured_as_the_script_saw_it(torch_run):
    seen, steps = torch_run.seen["plain"], torch_run.steps("plain", "TRAIN")
    assert torch_run.losses("plain", "EVAL") == seen["evaluation"]
    assert [step.tensor("gradient/Net_first.weight").tolist() for step in steps] == seen["gradients"]
    for number, step in enumerate(steps):
        (weight,) = [message for message in step.of("tensor") if message["name"] == "Net_first.weight"]
        assert weight["payload"] == np.float32(seen["weights"][number]).tobytes()
        assert step.numbers("classes", "<i8") == seen["labels"][number] + seen["predicted"][number]
        assert step.tensor("CrossEntropyLoss_input_1").tolist() == seen["labels"][number]
        assert [phase["name"] for phase in step.of("phase")] == [
            "data",
            "forward",
            "forward",
            "backward",
            "optimizer",
        ]
    first = steps[0]
    assert first.of("loss")[0]["name"] == "CrossEntropyLoss_output_0"
    assert first.names("relu_input", "relu_output", "tanh_input", "input") == [
        *["relu_input_0", "relu_output_0", "Net.relu_input_0", "Net.relu_output_0", "Net.tanh_input_0"],
        "Net_input_0",
    ]
    assert np.array_equal(first.tensor("first_output_0").clip(0), np.float32(first.tensor("drop_input_0")))
    assert first.names("bias") == ["Net_first.bias", "Net_second.bias", "Net_last.bias"]
    rows = [row for step in steps for row in step.numbers("rows", "<u8")]
    assert len(set(rows)) == 16 and set(rows[:16]) == set(rows[16:])
    (operators,) = steps[1].of("operators")
    assert "aten::addmm" in {run[0] for run in operators["runs"]}
    assert all(steps[1].time <= run[1] <= steps[2].time for run in operators["runs"])


LOOPS = {
    "plain": "TTTTEETTTTEE",
    "accumulation": "TTTT",
    "scaled": "TTTTTTTT",
    "teacher": "TTTTTTTT",
    "never_in_training_mode": "TTTTEETTTT",
    "by_hand": "TTTT",
    "forgotten_step": "TTTT",
    "sparse": "TTTT",
    "closures": "TTTT",
    "recomputed": "TTTT",
    "distributed": "TTTT",
    "copied_and_scripted": "TTTTTTTT",
    "own_profiler": "TTTT",
    "faults": "TTTTEETTTT",
}


@pytest.mark.full
@pytest.mark.parametrize("case", LOOPS)
def test_each_kind_of_loop_gives_its_steps_losses_and_gradients(torch_run, case):
    assert torch_run.modes(case) == LOOPS[case]
    assert torch_run.losses(case, "TRAIN") == torch_run.seen[case]["losses"]
    assert torch_run.losses(case, "EVAL") == torch_run.seen[case].get("evaluation", [])
    last = torch_run.steps(case, "TRAIN")[-1]
    assert last.names("gradient") == [f"gradient/{name}" for name in last.names("weight", "bias")] != []


@pytest.mark.full
def test_gradients_are_unscaled_and_an_overflowed_step_has_none(torch_run):
    steps = [step for step in torch_run.steps("scaled") if step.names("gradient")]
    gradients = [step.tensor(step.names("gradient")[0]).tolist() for step in steps]
    assert gradients == torch_run.seen["scaled"]["gradients"]


@pytest.mark.full
def test_two_optimisers_in_turn_share_a_step(torch_run):
    assert set(torch_run.modes("adversaries")) == {"T"}
    last = torch_run.steps("adversaries")[-1]
    assert (len(last.of("loss")), len(last.names("gradient"))) == (3, 6)


@pytest.mark.full
def test_a_compiled_model_is_captured_from_outside(torch_run):
    assert torch_run.modes("compiled") == "T" * 16
    assert torch_run.losses("compiled", "TRAIN")[:4] == torch_run.seen["compiled"]["first_losses"]
    assert all(step.names("gradient") for step in torch_run.steps("compiled")[:4])


@pytest.mark.full
def test_the_trainer_is_captured(torch_run):
    seen = torch_run.seen["trainer"]
    assert torch_run.modes("trainer") == "TTTTEE"
    steps, evaluation = torch_run.steps("trainer", "TRAIN"), torch_run.steps("trainer", "EVAL")
    assert torch_run.losses("trainer", "TRAIN") == seen["losses"]
    assert np.mean(torch_run.losses("trainer", "EVAL")) == pytest.approx(seen["mean_evaluation"])
    assert "gradient/BertForSequenceClassification_classifier.weight" in steps[0].names("gradient")
    assert steps[0].tensor("BertForSequenceClassification_input_0")[:, 0].tolist() == [2, 2]
    assert steps[0].facts["truncation"] == {"cut": 4, "rows": 16, "limit": 8}
    # The same texts, padded differently.
    trained, evaluated = (
        {row for step in some for row in step.numbers("rows", "<u8")} for some in (steps, evaluation)
    )
    assert len(evaluated) == 6 and evaluated < trained


@pytest.mark.full
def test_facts_name_the_faulty_loop_and_no_other(torch_run):
    faulty = torch_run.steps("faults")
    for step in torch_run.all_steps[: -len(faulty)]:
        assert step.facts["stale_gradients"] == 0 and step.facts["unoptimized"] == []
        assert step.facts.get("training_mode", {"batches": 0})["batches"] == 0
    facts = faulty[-1].facts
    assert facts["stale_gradients"] == 7
    assert [name.split("_")[-1] for name in facts["unoptimized"]] == [
        "first.weight",
        "first.bias",
        "second.weight",
        "second.bias",
    ]
    assert facts["training_mode"]["batches"] == 2 and facts["training_mode"]["layers"][0].endswith("_drop")
    assert faulty[4].numbers("rows", "<u8") == faulty[0].numbers("rows", "<u8")[4:]
    assert not set(faulty[5].numbers("rows", "<u8")) & set(faulty[0].numbers("rows", "<u8"))
    assert torch_run.steps("accumulation")[0].of("loader")[0]["workers"] == 1


@pytest.mark.full
def test_a_killed_writer_costs_one_warning_and_other_ranks_start_none(tmp_path):
    greeting = json.dumps(dict.fromkeys(["classes", "rows", "facts", "timeline"], True))
    step = json.dumps({"roles": [], "operators": True})
    dying = program(tmp_path / "dying", f"echo '{greeting}'; head -c1 >/dev/null; echo '{step}'; kill -9 $$")
    killed = start(sys.executable, "torch_loops.py", tmp_path / "killed", "plain", writer=dying)
    other = start(
        sys.executable, "torch_loops.py", tmp_path / "other", "plain", writer=listener(tmp_path), RANK="1"
    )
    assert finish(killed).count("clary: capture has stopped") == 1
    assert "clary:" not in finish(other) and not (tmp_path / "messages").exists()
    digests = {json.loads((tmp_path / name).read_text())["plain"]["digest"] for name in ("killed", "other")}
    assert len(digests) == 1


@pytest.mark.full
def test_keras_trains_bit_for_bit_as_it_does_unwatched(keras_run):
    keras_run.assert_unaltered()


@pytest.mark.full
def test_keras_gives_each_batch_its_own_loss_weights_and_gradients(keras_run):
    seen, steps = keras_run.seen["plain"], keras_run.steps("plain", "TRAIN")
    assert keras_run.modes("plain") == "TTTTEETTTTEE"
    assert {message["name"] for step in steps for message in step.of("loss")} == {"loss"}
    assert np.reshape(keras_run.losses("plain", "TRAIN"), (2, 4)).mean(1) == pytest.approx(
        seen["epochs"], 1e-5
    )
    # TensorFlow 1 shuffles the validation data.
    evaluated, summary = keras_run.losses("plain", "EVAL")[2:], np.mean if keras_run.in_session else list
    assert summary(evaluated) == pytest.approx(summary(seen["last_evaluation"]), 1e-5)
    assert [step.tensor(step.names("weight")[0]).tolist() for step in steps] == seen["weights"]
    gradients = np.array([step.tensor("hidden/kernelGrad") for step in steps[:-1]])
    assert -0.5 * gradients == pytest.approx(np.diff(seen["weights"], axis=0), abs=1e-6)
    assert steps[0].names("metric") in (["accuracy"], ["acc"])
    if not keras_run.in_session:
        assert [label for step in steps[:4] for label in step.numbers("classes", "<i8")[:4]] == seen["labels"]
        assert steps[0].numbers("rows", "<u8") == steps[4].numbers("rows", "<u8") != []
        assert steps[0].tensor("hidden/outputs/relu_output").min() == 0


@pytest.mark.full
def test_keras_with_an_embedding_and_a_frozen_layer(keras_run):
    assert keras_run.modes("embedding") == "TTTTE"
    assert keras_run.losses("embedding", "EVAL") == pytest.approx([keras_run.seen["embedding"]["evaluation"]])
    assert not keras_run.steps("embedding", "EVAL")[0].of("rows")
    last = keras_run.steps("embedding", "TRAIN")[-1]
    assert len(last.names("weight", "bias")) == 3
    assert len(last.names("gradient")) == (2 if keras_run.in_session else 3)
