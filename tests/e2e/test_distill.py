"""`clary compile --layers`."""

import json
import re

import numpy as np
import pytest
from harness import clary, data_file, evaluate, json_lines, refusal, write_json_lines
from safetensors.numpy import load_file
from tiny_models import TAGS, make_model, reviews


def distill(model, data, output, *options, steps=300, **settings):
    options = ["--layers", 1, "--distill-steps", steps, "--json", *options]
    return clary("compile", model, "--data", data, "--output", output, *options, **settings)


def test_a_shallower_tagger_finds_the_same_entities(tagger, conll_file, tmp_path):
    report = json.loads(distill(tagger, conll_file, tmp_path).stdout)
    assert report["unit"] == "entities" and report["agreement"] >= 0.9
    assert json.loads((tmp_path / "config.json").read_text())["num_hidden_layers"] == 1
    assert not any(".layer.1." in name for name in load_names(tmp_path))
    assert evaluate(tmp_path, conll_file)["f1"] > 0.98
    assert not (tmp_path / "clary-distilling").exists()


def load_names(folder):
    with open(folder / "compiled.safetensors", "rb") as file:
        return json.loads(file.read(int.from_bytes(file.read(8), "little")))


def test_a_classifier_is_distilled_without_labels(classifier, tmp_path):
    texts = write_json_lines(tmp_path / "texts.jsonl", [{"text": row["text"]} for row in reviews(600)])
    before = load_file(classifier / "model.safetensors")
    distill(classifier, texts, tmp_path / "out")
    unseen = write_json_lines(tmp_path / "unseen.jsonl", reviews(200, labels=(-1, 1), seed=9))
    assert evaluate(tmp_path / "out", unseen)["accuracy"] > 0.98
    np.testing.assert_equal(load_file(classifier / "model.safetensors"), before)


@pytest.mark.parametrize(
    ("head", "labels", "options"),
    [("token", TAGS, []), ("text", ["score"], []), (None, [], ["--task", "feature-extraction"])],
)
def test_training_brings_the_student_nearer_to_the_teacher(head, labels, options, review_file, tmp_path):
    teacher = make_model(tmp_path / "teacher", head, labels)
    texts = [row["text"] for row in reviews(50, seed=9)]

    def outputs(model):
        return np.concatenate(json_lines("predict", model, *texts, *(options or ["--logits"])), axis=None)

    errors = []
    for steps in [1, 1000]:
        distill(teacher, review_file, tmp_path / "out", "--min-agreement", 0, *options, steps=steps)
        errors.append(np.linalg.norm(outputs(tmp_path / "out") - outputs(teacher)))
    assert errors[1] < errors[0] / 2


def test_a_student_that_fails_the_check_is_not_written(review_file, tmp_path):
    teacher = make_model(tmp_path / "teacher", "token", TAGS, spread=0.4)
    result = distill(teacher, review_file, tmp_path / "out", steps=1, check=False)
    assert result.returncode == 3 and re.search(r"below 90%.*Raise --layers", result.stderr)
    assert not (tmp_path / "out/config.json").exists()


@pytest.mark.parametrize(
    ("head", "labels", "limit"),
    [(None, [], ["--min-cosine", 0]), ("text", ["score"], ["--score-distance", 100])],
)
def test_a_failed_check_names_the_limit_that_lets_it_pass(head, labels, limit, review_file, tmp_path):
    teacher = make_model(tmp_path / "teacher", head, labels)
    result = distill(teacher, review_file, tmp_path / "out", steps=100, check=False)
    assert result.returncode == 3 and limit[0] in result.stderr
    assert (
        "resuming from step 100" in distill(teacher, review_file, tmp_path / "out", *limit, steps=100).stderr
    )


def test_a_failed_run_goes_on_without_training_again(review_file, tmp_path):
    teacher, out = make_model(tmp_path / "teacher", "token", TAGS, spread=0.4), tmp_path / "out"
    for steps in [5, 6]:
        assert distill(teacher, review_file, out, steps=steps, check=False).returncode == 3
    clary("compile", teacher, "--data", review_file, "--output", out, "--min-agreement", 0)
    log = distill(teacher, review_file, out, "--min-agreement", 0, steps=5).stderr
    assert "resuming from step 5" in log and "trained for" not in log
    assert not (out / "clary-distilling").exists()
    distill(teacher, review_file, tmp_path / "fresh", "--min-agreement", 0, steps=5)
    assert len({(folder / "compiled.safetensors").read_bytes() for folder in [out, tmp_path / "fresh"]}) == 1


def test_mistakes_get_a_message(classifier, review_file, tmp_path):
    command = ["compile", classifier, "--output", tmp_path / "out"]
    assert "needs --data" in refusal(*command, "--layers", 1)
    assert "below the 2" in refusal(*command, "--layers", 2, "--data", review_file)
    assert "needs --layers" in refusal(*command, "--distill-steps", 5)


@pytest.mark.full
def test_half_of_minilm_comes_near_its_vectors_but_not_near_enough_to_pass(tmp_path):
    model, data = "sentence-transformers/all-MiniLM-L6-v2", data_file("sts/train.csv")
    options = ["--data", data, "--output", tmp_path, "--layers", 3, "--distill-steps", 300]
    result = clary("compile", model, *options, check=False)
    assert result.returncode == 3
    # From another layer's norm, the student reaches only 0.56.
    assert float(re.findall(r"mean cosine is ([\d.]+)", result.stderr)[0]) > 0.75
