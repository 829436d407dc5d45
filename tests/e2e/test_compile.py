import shutil
import subprocess

import numpy as np
import pytest
from harness import CLARY, clary, evaluate, instruction_sets, json_lines, refusal, write_json_lines
from safetensors.numpy import load_file, save_file
from tiny_models import TAGS, edit_config, make_model, reviews, train_arguments


def compile_model(model, data, output, *options):
    return json_lines("compile", model, "--data", data, "--output", output, "--json", *options)[0]


@pytest.fixture(scope="module")
def compiled_tagger(tagger, conll_file, tmp_path_factory):
    output = tmp_path_factory.mktemp("compiled")
    report = compile_model(tagger, conll_file, output)
    assert (report["unit"], report["agreement"], report["wide_layers"]) == ("entities", 1, [])
    assert report["compared"] > 200 and report["compiled_bytes"] < 0.7 * report["fp32_bytes"]
    return output


@pytest.mark.parametrize("isa", instruction_sets())
def test_a_compiled_model_is_accurate_on_every_instruction_set(compiled_tagger, conll_file, isa):
    assert evaluate(compiled_tagger, conll_file, env={"CLARY_ISA": isa})["f1"] == 1


@pytest.mark.parametrize("isa", instruction_sets())
@pytest.mark.parametrize("head", ["text", "token"])
def test_answers_are_bit_identical_alone_and_in_a_batch(review_file, tmp_path, head, isa):
    model = make_model(tmp_path / "model", head, TAGS, hidden=48)
    report = compile_model(model, review_file, tmp_path / "out", "--wide-layers", 3, "--min-agreement", 0)
    assert len(report["wide_layers"]) == 3
    options = ["--top-k", 5] if head == "text" else ["--aggregation-strategy", "none"]
    texts = [row["text"] * (1 + index % 9) for index, row in enumerate(reviews(60, seed=5))]
    together = json_lines("predict", tmp_path / "out", *texts, *options, env={"CLARY_ISA": isa})
    for index in [0, 17, 59]:
        alone = json_lines(
            "predict", tmp_path / "out", texts[index], *options, env={"CLARY_ISA": isa, "CLARY_THREADS": "1"}
        )
        assert alone == [together[index]] and alone[0]


@pytest.mark.full
@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs valgrind")
def test_nothing_beyond_avx2_runs_on_a_cpu_without_it(compiled_tagger):
    """Valgrind's CPU has no AVX-512, and stops at any such instruction."""
    command = ["valgrind", "--quiet", "--tool=none", CLARY, "predict", compiled_tagger, "we met alice"]
    assert '"word":"alice"' in subprocess.check_output(command, text=True)


def test_it_reports_agreement_size_and_speed_and_stores_no_text(classifier, review_file, tmp_path):
    printed = clary("compile", classifier, "--data", review_file, "--output", tmp_path).stdout
    assert [line.split()[0] for line in printed.splitlines()] == [
        "agreement",
        "layers",
        "size",
        "speed-up",
        "saved",
    ]
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert not any(row["text"].encode() in stored for row in reviews(400))
    assert "already compiled" in refusal("compile", tmp_path, "--output", tmp_path / "again")
    assert "compiled from" in refusal(*train_arguments(tmp_path, review_file, tmp_path / "again"))


def test_without_data_it_says_that_the_check_is_weaker(classifier, tmp_path):
    assert "weaker" in clary("compile", classifier, "--output", tmp_path / "out").stderr
    assert json_lines("predict", tmp_path / "out", "a superb dress")[0]["label"] == "1"


def test_the_layer_that_int8_spoils_stays_wide(tagger, conll_file, tmp_path):
    # Two equal inputs, under huge weights that cancel, leave int8 no levels for the weights that matter.
    model = shutil.copytree(tagger, tmp_path / "model")
    weights = load_file(model / "model.safetensors")
    layer = "bert.encoder.layer.1"
    weights[f"{layer}.intermediate.dense.weight"][:2] = weights[f"{layer}.intermediate.dense.weight"][2] * 40
    weights[f"{layer}.intermediate.dense.bias"][:2] = 0
    weights[f"{layer}.intermediate.dense.weight"][1] *= 2
    weights[f"{layer}.output.dense.weight"][:, :2] = np.outer(np.resize([512, -512], 32), [2, -1])
    save_file(weights, model / "model.safetensors")
    edit_config(model, hidden_act="relu")
    report = compile_model(model, conll_file, tmp_path / "out", "--wide-layers", 1)
    assert report["wide_layers"] == [f"{layer}.output.dense"]


def test_a_model_that_fails_the_check_is_not_written(review_file, tmp_path):
    chaotic = make_model(tmp_path / "chaotic", "token", TAGS, spread=3)
    result = clary("compile", chaotic, "--data", review_file, "--output", tmp_path / "out", check=False)
    assert "with 4 of 8 layers wide" in result.stderr
    assert result.returncode == 3 and "no model was written" in result.stderr
    assert not (tmp_path / "out").exists()


def test_it_does_not_replace_a_trained_model(classifier, tagger, review_file, tmp_path):
    output = shutil.copytree(tagger, tmp_path / "out")
    assert "--overwrite" in refusal("compile", classifier, "--data", review_file, "--output", output)
    compile_model(classifier, review_file, output, "--overwrite")
    assert not (output / "model.safetensors").exists()


def test_too_little_text_is_refused(classifier, tmp_path):
    repeated = write_json_lines(tmp_path / "few.jsonl", reviews(3) * 50)
    assert "different texts" in refusal(
        "compile", classifier, "--data", repeated, "--output", tmp_path / "out"
    )
