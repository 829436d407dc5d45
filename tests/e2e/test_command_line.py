"""What makes the commands one tool: help, suggestions, completion, `doctor` and `evaluate`'s tables."""

import re
import subprocess
from collections import Counter

import pytest
from harness import CLARY, clary, evaluate, json_lines, refusal, write_json_lines
from tiny_models import make_model, reviews


def candidates(*words):
    return clary("complete", "--", *words).stdout.split()


def test_every_help_has_an_example_of_its_own_command():
    commands = [[name] for name in candidates("")]
    commands += [[*outer, inner] for outer in commands for inner in candidates(*outer, "")]
    assert ["jobs", "logs"] in commands and ["supervise"] not in commands
    for command in commands:
        assert re.search(f"Example: .*clary {' '.join(command)}", clary(*command, "--help").stdout), command


@pytest.mark.parametrize(
    ("arguments", "meant"),
    [
        ("trian", "train"),
        ("help train", "--help"),
        ("jobs lsit", "list"),
        ("train --train a --ouptut b", "--output"),
        ("train --train a --output b --learning_rate=1", "--learning-rate"),
        ("train --train a --output b --epoch 3", "--epochs"),
        ("predict model --topk 2", "--top-k"),
    ],
)
def test_a_mistyped_word_gets_a_suggestion(arguments, meant):
    assert re.findall(r"did you mean (\S+)\?", refusal(*arguments.split())) == [meant]


def test_a_word_like_no_other_gets_none():
    assert "did you mean" not in refusal("train", "--train", "a", "--output", "b", "--frobnicate")


def test_bash_completes_commands_options_and_choices():
    def complete(line):
        script = f"""source <({CLARY} completion bash); COMP_WORDS=({CLARY} {line})
        COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _clary; echo "${{COMPREPLY[*]}}" """
        return subprocess.check_output(["bash", "-c", script], text=True).split()

    assert complete("en") == ["env", "endpoints"]
    assert complete("jobs logs my-job --f") == ["--follow"]
    assert complete("train --precision ''") == ["bf16", "fp32"]
    assert complete("train --precision =") == ["bf16", "fp32"]
    assert complete("train --precision = f") == ["fp32"]
    assert complete("train --train ''") == []


def test_doctor_names_each_problem_with_its_remedy(tmp_path):
    def findings(**variables):
        env = {"HF_HUB_OFFLINE": "1"} | variables
        result = clary("doctor", "--data-dir", tmp_path, env=env, check=False)
        assert result.stdout.count("remedy: ") == len(re.findall("^(?:warning|problem)", result.stdout, re.M))
        return result.returncode, dict(re.findall(r"^problem +(.{13}) (.*)", result.stdout, re.M))

    assert findings() == (0, {})
    (tmp_path / "config.yaml").write_text("coers: 3")
    exit_code, problems = findings(PATH=str(tmp_path), CLARY_ISA="mmx")
    assert exit_code == 1 and [name.strip() for name in problems] == ["processor", "settings", "isolation"]
    assert "coers" in str(problems)
    on_a_file = clary(
        "doctor", "--data-dir", tmp_path / "config.yaml", env={"HF_HUB_OFFLINE": "1"}, check=False
    )
    assert on_a_file.returncode == 1 and "is not a folder" in on_a_file.stdout


def test_evaluate_scores_each_label_and_shows_the_confusion(classifier, tmp_path):
    rows = [row | {"label": 1} if index % 10 == 0 else row for index, row in enumerate(reviews(100, (-1, 1)))]
    file = write_json_lines(tmp_path / "rows.jsonl", rows)
    answers = json_lines("predict", classifier, "--input", file)
    assert (
        Counter((row["label"], answer["label"]) for row, answer in zip(rows, answers, strict=True))[1, "-1"]
        == 10
    )
    figures = evaluate(classifier, file)
    assert figures["confusion"] == {"-1": {"-1": 40}, "1": {"-1": 10, "1": 50}}
    assert figures["labels"]["-1"] == pytest.approx(
        {"precision": 0.8, "recall": 1, "f1": 8 / 9, "support": 40}
    )
    printed = [line.split() for line in clary("evaluate", classifier, file).stdout.splitlines()]
    assert printed[-2:] == [["-1", "40", "0"], ["1", "10", "50"]]
    assert ["-1", "0.8000", "1.0000", "0.8889", "40"] in printed


def test_tables_line_up_with_wide_letters(tmp_path):
    labels = ("否定的", "긍정")
    file = write_json_lines(tmp_path / "rows.jsonl", reviews(10, labels))
    printed = clary("evaluate", make_model(tmp_path / "model", labels=labels), file).stdout
    assert re.findall(r"^(\S+ +)(?:precision|[01]\.\d{4}) ", printed, re.M) == [
        "label   ",
        "否定的  ",
        "긍정    ",
    ]


def test_evaluate_scores_each_type_of_entity(tagger, conll_file):
    tags = Counter(re.findall(r"\tB-(\w+)", conll_file.read_text()))
    figures = evaluate(tagger, conll_file)
    assert {name: scores["support"] for name, scores in figures["labels"].items()} == tags
    assert "confusion" not in figures
