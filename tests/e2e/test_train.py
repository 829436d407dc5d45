import csv
import json
import os
import random
import re
import resource
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from harness import CLARY, clary, evaluate, json_lines, private_mounts, refusal, write_json_lines
from safetensors.numpy import load_file
from tiny_models import TAGS, make_model, reviews, train, train_arguments


def weights_of(folder):
    return load_file(folder / "model.safetensors")


def stored_bytes(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def epochs_in(log):
    return [
        (float(loss), float(accuracy))
        for loss, accuracy in re.findall(r"val_loss: (\S+) val_acc: (\S+)", log)
    ]


def test_a_classifier_learns_and_keeps_no_training_text(classifier, tmp_path):
    unseen = write_json_lines(tmp_path / "unseen.jsonl", reviews(200, labels=(-1, 1), seed=1))
    figures = evaluate(classifier, unseen)
    assert figures["accuracy"] == figures["f1"] == figures["auc"] == 1
    assert sorted(stored_bytes(classifier)) == [
        "config.json",
        "model.safetensors",
        "tokenizer_config.json",
        "vocab.txt",
    ]
    assert not any(reviews(1)[0]["text"].encode() in content for content in stored_bytes(classifier).values())


def test_pairs_and_japanese_labels_in_shift_jis(base_model, tmp_path):
    with open(tmp_path / "pairs.csv", "w", encoding="shift_jis", newline="") as file:
        rows = [
            ["we saw the dress", row["text"], row["label"]] for row in reviews(400, labels=("悪い", "良い"))
        ]
        csv.writer(file).writerows([["sentence1", "sentence2", "label"], *rows])
    train(base_model, tmp_path / "pairs.csv", tmp_path / "out", "--encoding", "Shift_JIS")
    answers = json_lines(
        "predict",
        tmp_path / "out",
        *["we saw the dress", "very poor fit"],
        *["we saw the dress", "great fit"],
    )
    assert [answer["label"] for answer in answers] == ["悪い", "良い"]
    assert "two at a time" in refusal("predict", tmp_path / "out", "great fit")


def test_entities_from_conll_are_found_beyond_the_window(tagger, conll_file):
    assert evaluate(tagger, conll_file)["f1"] == 1
    (entities,) = json_lines("predict", tagger, "We met Alice 7 in  Tokyo and " * 40)
    assert [(entity["entity_group"], entity["word"]) for entity in entities] == [
        ("PER", "Alice 7"),
        ("LOC", "Tokyo"),
    ] * 40


def test_entities_from_spans_need_no_spaces(base_model, tmp_path):
    texts = [f"{row['text']}東京{row['text'][::-1]}" for row in reviews(200)]
    rows = [
        {"text": text, "entities": [{"span": [text.index("東"), text.index("東") + 2], "type": "地名"}]}
        for text in texts
    ]
    train(base_model, write_json_lines(tmp_path / "spans.jsonl", rows), tmp_path / "out")
    ((entity,),) = json_lines("predict", tmp_path / "out", "😀 fit東京we")
    assert (entity["entity_group"], entity["word"], entity["start"], entity["end"]) == ("地名", "東京", 5, 7)


def test_a_head_carries_over_by_label_name(conll_file, tmp_path):
    start = make_model(tmp_path / "start", head="token", labels=TAGS)
    train(start, conll_file, tmp_path / "out", "--max-steps", 1, "--learning-rate", 1e-12)
    ids = json.loads((tmp_path / "out/config.json").read_text())["label2id"]
    assert [ids[tag] for tag in TAGS] == [0, 3, 4, 1, 2]
    moved = weights_of(tmp_path / "out")["classifier.weight"][[ids[tag] for tag in TAGS]]
    np.testing.assert_allclose(moved, weights_of(start)["classifier.weight"], atol=1e-9)


def test_evaluation_matches_labels_by_name_only(classifier, tmp_path):
    worded = write_json_lines(tmp_path / "worded.jsonl", reviews(20, labels=("worse", "better")))
    assert "--label-map" in refusal("evaluate", classifier, worded)
    assert evaluate(classifier, worded, "--label-map", "worse=-1,better=1")["accuracy"] == 1


def test_a_frozen_encoder_is_unchanged(base_model, review_file, tmp_path):
    train(base_model, review_file, tmp_path / "out", "--freeze-encoder", "--epochs", 1)
    before, after = weights_of(base_model), weights_of(tmp_path / "out")
    changed = {name for name in before if not np.array_equal(before[name], after[name])}
    assert changed == {"bert.pooler.dense.weight", "bert.pooler.dense.bias"}


def test_accumulating_gives_the_whole_batch_s_gradient(base_model, conll_file, tmp_path):
    def losses_and_norms(tokens):
        options = [
            "--batch-size",
            256,
            "--max-steps",
            4,
            "--dropout",
            0,
            "--precision",
            "fp32",
            "--log-steps",
            1,
        ]
        log = train(
            base_model, conll_file, tmp_path / str(tokens), *options, "--micro-batch-tokens", tokens
        ).stderr
        return np.array(re.findall(r" loss: (\S+) grad_norm: (\S+)", log), dtype=float)

    whole = losses_and_norms(32768)
    assert whole.shape == (4, 2)
    np.testing.assert_allclose(losses_and_norms(100), whole, atol=1e-5)


def test_the_result_does_not_depend_on_the_number_of_threads(base_model, review_file, classifier, tmp_path):
    train(base_model, review_file, tmp_path / "out", env={"CLARY_THREADS": "5"})
    assert stored_bytes(tmp_path / "out") == stored_bytes(classifier)


def test_early_stopping_keeps_the_best_epoch(base_model, review_file, tmp_path):
    contrary = write_json_lines(tmp_path / "contrary.jsonl", reviews(50, labels=(1, -1), seed=2))
    options = ["--validation", contrary, "--epochs", 30, "--warmup-ratio", 0, "--patience", 2]
    log = train(base_model, review_file, tmp_path / "out", *options).stderr
    epochs = epochs_in(log)
    assert "stopped early" in log and 3 <= len(epochs) < 30
    best_loss, best_accuracy = max(epochs, key=lambda epoch: (epoch[1], -epoch[0]))
    assert (best_loss, best_accuracy) != epochs[-1]
    assert evaluate(tmp_path / "out", contrary)["loss"] == pytest.approx(best_loss, abs=1e-4)


def start_training(arguments):
    process = subprocess.Popen([CLARY, *map(str, arguments)], stderr=subprocess.PIPE, text=True)
    next((line for line in process.stderr if line.startswith("step: ")), None)
    return process


def test_killed_at_any_moment_it_resumes_to_the_same_model(base_model, review_file, tmp_path):
    options = ["--epochs", 8, "--checkpoint-steps", 3, "--log-steps", 7]
    expected_log = train(base_model, review_file, tmp_path / "whole", *options).stderr
    arguments = train_arguments(base_model, review_file, tmp_path / "killed", *options)
    moments = random.Random(0)
    kills = 0
    while not (tmp_path / "killed/config.json").exists():
        process = start_training(arguments)
        time.sleep(moments.uniform(0, 0.02))
        process.kill()
        log = process.communicate()[1]
        kills += process.returncode == -signal.SIGKILL
        assert set(epochs_in(log)) <= set(epochs_in(expected_log))
    clary(*arguments)
    assert kills >= 2
    assert stored_bytes(tmp_path / "killed") == stored_bytes(tmp_path / "whole")


def test_sigterm_saves_a_checkpoint_that_only_the_same_run_resumes(base_model, review_file, tmp_path):
    arguments = train_arguments(
        base_model, review_file, tmp_path / "out", "--epochs", 9999, "--patience", 0, "--log-steps", 5
    )
    for expected in ["", "resuming from step"]:
        process = subprocess.Popen([CLARY, *map(str, arguments)], stderr=subprocess.PIPE, text=True)
        assert any(line.startswith(expected or "step: ") for line in process.stderr)
        process.terminate()
        process.communicate()
        assert process.returncode == 128 + signal.SIGTERM
    assert "--overwrite" in refusal(*arguments, "--seed", 1)
    assert os.listdir(tmp_path / "out") == ["clary-checkpoint"]


def test_an_existing_model_is_replaced_only_on_request(base_model, review_file, classifier, tmp_path):
    output = shutil.copytree(classifier, tmp_path / "out")
    (output / "notes.txt").write_text("mine")
    before = stored_bytes(output)
    assert "already holds the result" in train(base_model, review_file, output).stderr
    assert "--overwrite" in refusal(*train_arguments(base_model, review_file, output, "--epochs", 1))
    assert "the model being read" in refusal(*train_arguments(output, review_file, output, "--overwrite"))
    assert stored_bytes(output) == before
    train(base_model, review_file, output, "--epochs", 1, "--overwrite")
    assert stored_bytes(output)["model.safetensors"] != before["model.safetensors"]
    assert (output / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("epochs", [1, 3])
def test_a_failed_write_leaves_the_earlier_model_and_nothing_else(
    base_model, review_file, classifier, tmp_path, epochs
):
    output = shutil.copytree(classifier, tmp_path / "out")
    result = train(
        *[base_model, review_file, output, "--epochs", epochs, "--overwrite"],
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
    )
    assert result.returncode == 1 and "cannot write" in result.stderr
    assert stored_bytes(output) == stored_bytes(classifier)


@pytest.mark.parametrize("command", ["train", "compile"])
def test_a_full_disk_is_named_and_left_empty(command, base_model, review_file, classifier, tmp_path):
    arguments = {
        "train": train_arguments(base_model, review_file, tmp_path / "out"),
        "compile": ["compile", classifier, "--data", review_file, "--output", tmp_path / "out"],
    }[command]
    script = 'mount -t tmpfs -o size=24k none "$0" && "$@"; echo "exit $?"; ls -A "$0"'
    result = subprocess.run(
        [*private_mounts(tmp_path), "sh", "-c", script, tmp_path, CLARY, *map(str, arguments)],
        capture_output=True,
        text=True,
    )
    assert "No space left on device" in result.stderr
    assert result.stdout == "exit 1\n"


def test_divergence_writes_no_model(base_model, review_file, tmp_path):
    result = train(base_model, review_file, tmp_path / "out", "--learning-rate", 1e6, check=False)
    assert result.returncode == 1 and "diverged" in result.stderr
    assert not (tmp_path / "out/config.json").exists()


def test_data_that_cannot_be_learnt_from_is_refused(base_model, tmp_path):
    one_label = write_json_lines(tmp_path / "one.jsonl", reviews(40, labels=("same", "same")))
    assert "only one label" in refusal(*train_arguments(base_model, one_label, tmp_path / "out"))
    numbered = write_json_lines(
        tmp_path / "ids.jsonl", [row | {"label": i} for i, row in enumerate(reviews(40))]
    )
    assert "--label-column" in refusal(*train_arguments(base_model, numbered, tmp_path / "out"))
    assert not (tmp_path / "out").exists()


def test_two_runs_cannot_share_a_checkpoint_folder(base_model, review_file, tmp_path):
    options = ["--checkpoint-dir", tmp_path / "shared", "--epochs", 9999, "--patience", 0, "--log-steps", 1]
    first = start_training(train_arguments(base_model, review_file, tmp_path / "first", *options))
    try:
        assert "another clary command" in refusal(
            *train_arguments(base_model, review_file, tmp_path / "second", *options)
        )
    finally:
        first.kill()
        first.communicate()


def test_spaces_at_the_ends_of_spans_do_not_count(tagger, tmp_path):
    row = {"text": "we met alice in paris", "entities": [[7, 13, "PER"], [15, 21, "LOC"]]}
    assert evaluate(tagger, write_json_lines(tmp_path / "spaced.jsonl", [row]))["f1"] == 1
    split = write_json_lines(tmp_path / "split.jsonl", [row | {"entities": [[7, 10, "PER"]]}])
    assert "1 entities start or end inside a token" in clary("evaluate", tagger, split).stderr


def test_entities_of_a_model_of_words_never_end_inside_one(tmp_path):
    text = "qwerty, zxcvb-asdfg 12345 東京"
    (entities,) = json_lines("predict", make_model(tmp_path, "token", ["B-A", "B-B", "B-C"]), text)
    assert [entity["word"] for entity in entities] == [
        "qwerty",
        ",",
        "zxcvb",
        "-",
        "asdfg",
        "12345",
        "東",
        "京",
    ]


def test_pairs_with_one_query_are_held_out_and_need_pairs_ever_after(
    base_model, classifier, review_file, tmp_path
):
    rows = [row | {"text": "we saw", "text_pair": row["text"]} for row in reviews(100)]
    pairs = write_json_lines(tmp_path / "pairs.jsonl", rows)
    log = train(base_model, pairs, tmp_path / "out", "--epochs", 1, "--learning-rate", 1e-12).stderr
    assert "10 to validate on" in log and "no better than" in log
    assert "trained on pairs" in refusal(
        "evaluate", tmp_path / "out", review_file, "--label-map=-1=Negative,1=positive"
    )
    assert "trained on pairs" in refusal(
        "compile", tmp_path / "out", "--data", review_file, "--output", tmp_path / "int8"
    )
    assert "trained on single" in refusal("evaluate", classifier, pairs, "--pair-column", "text_pair")


def test_predict_reads_prose_with_commas_as_lines(classifier, tmp_path):
    lines = ["Great dress", "awful, poor fit", "lovely, great review", "Poor fit, review", "awful, broken"]
    (tmp_path / "lines.txt").write_text("\n".join(lines))
    answers = json_lines("predict", classifier, "--input", tmp_path / "lines.txt", "--with-input")
    assert [answer["text"] for answer in answers] == lines
    assert "--input" in refusal("predict", classifier, tmp_path / "lines.txt")


def test_texts_after_the_separator_are_taken_as_they_are(classifier, review_file):
    texts = ["--top-k", str(review_file), "[a, b]"]
    assert [line["text"] for line in json_lines("predict", classifier, "--with-input", "--", *texts)] == texts
