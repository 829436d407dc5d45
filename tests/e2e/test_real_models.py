"""Hub models on real data. These take about half an hour on two cores."""

import csv
import random
import re

import numpy as np
import pytest
from harness import clary, data_file, evaluate, instruction_sets, json_lines, write_json_lines
from peers import table_rows, without_scores
from serving import Server

pytestmark = pytest.mark.full

NER = "dslim/bert-base-NER"
SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
ROBERTA = "FacebookAI/roberta-base"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TRAINING = "reviews/sentiment-train.tsv.gz"
VALIDATION = "reviews/sentiment-validation.tsv"
WIKIGOLD = "ner/wikigold/wikigold.conll"
TF_IDF_ACCURACY = 0.678


def conll_sentences(name):
    blocks = data_file(name).read_text().strip().split("\n\n")
    return [list(zip(*(line.split("\t") for line in block.split("\n")), strict=True)) for block in blocks]


def wikigold_texts(count):
    return [" ".join(words) for words, _ in conll_sentences(WIKIGOLD)[:count]]


def review_texts(count):
    return [row["review_body"] for row in table_rows(VALIDATION)[:count]]


@pytest.fixture(scope="module")
def roberta(tmp_path_factory):
    output = tmp_path_factory.mktemp("roberta")
    files = ["--train", data_file(TRAINING), "--validation", data_file(VALIDATION)]
    print(clary("train", "--model", ROBERTA, *files, "--epochs", 1, "--output", output).stderr)
    return output


def test_roberta_beats_tf_idf_and_scores_as_scikit_learn_does(roberta):
    from sklearn.metrics import f1_score, log_loss

    figures = evaluate(roberta, data_file(VALIDATION))
    print(figures)
    assert figures["accuracy"] > TF_IDF_ACCURACY
    expected = [row["sentiment"] for row in table_rows(VALIDATION)]
    answers = json_lines("predict", roberta, "--input", data_file(VALIDATION), "--top-k", 3)
    assert figures["f1"] == pytest.approx(
        f1_score(expected, [answer[0]["label"] for answer in answers], average="macro")
    )
    probabilities = np.array([by_label(answer) for answer in answers], dtype=np.float32)
    assert figures["loss"] == pytest.approx(log_loss(expected, probabilities), abs=1e-5)


def test_the_defaults_train_a_good_small_model(tmp_path):
    clary("train", "--model", MINILM, "--train", data_file(TRAINING), "--output", tmp_path)
    figures = evaluate(tmp_path, data_file(VALIDATION))
    print(figures)
    assert figures["accuracy"] > TF_IDF_ACCURACY


def test_the_loss_curve_follows_pytorch_s(tmp_path):
    """Both start from the same head, read the same batches in bf16, and have dropout off."""
    import torch
    from pytorch_recipe import Recipe
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    steps, batch_size = 100, 16
    torch.manual_seed(0)
    model = AutoModelForSequenceClassification.from_pretrained(ROBERTA, id2label=dict(enumerate("012")))
    tokenizer = AutoTokenizer.from_pretrained(ROBERTA)
    model.save_pretrained(tmp_path / "start")
    tokenizer.save_pretrained(tmp_path / "start")
    options = [
        "--train",
        data_file(TRAINING),
        "--label-column",
        "label_id",
        "--validation-fraction",
        0,
        "--no-shuffle",
    ]
    options += [
        "--dropout",
        0,
        "--max-steps",
        steps,
        "--max-length",
        128,
        "--learning-rate",
        2e-5,
        "--log-steps",
        1,
    ]
    log = clary("train", "--model", tmp_path / "start", "--output", tmp_path / "out", *options).stderr
    actual = np.array(re.findall(r" loss: (\S+) grad_norm", log), dtype=float)

    rows = table_rows(TRAINING)
    recipe = Recipe(model, steps, 2e-5, bf16="in bf16" in log)
    expected = []
    for first in range(0, steps * batch_size, batch_size):
        part = rows[first : first + batch_size]
        batch = tokenizer(
            [row["review_body"] for row in part],
            padding=True,
            truncation=True,
            max_length=128,
            return_tensors="pt",
        )
        expected.append(
            recipe.step(batch | {"labels": torch.tensor([int(row["label_id"]) for row in part])})[0]
        )
    ours, theirs = (np.reshape(losses, (-1, 10)).mean(axis=1) for losses in [actual, expected])
    print(f"mean loss of each ten steps:\nClary   {ours.round(3)}\nPyTorch {theirs.round(3)}")
    np.testing.assert_allclose(ours, theirs, atol=0.05)
    assert ours[-1] < ours[0] - 0.25


def by_label(answer):
    return [entry["score"] for entry in sorted(answer, key=lambda entry: entry["label"])]


@pytest.mark.parametrize("name", ["sst2", "roberta"])
def test_fp32_logits_equal_those_of_transformers(name, request):
    from transformers import pipeline

    model = SST2 if name == "sst2" else request.getfixturevalue("roberta")
    texts = review_texts(40) + [" ".join(review_texts(12))]
    expected = pipeline("text-classification", model)(
        texts, top_k=None, function_to_apply="none", truncation=True, max_length=512
    )
    for isa in instruction_sets():
        with Server(model, "--precision", "fp32", env={"CLARY_ISA": isa}) as server:
            actual = server.invoke(texts, top_k=None, function_to_apply="none").json()
        error = np.abs(np.array(list(map(by_label, actual))) - list(map(by_label, expected))).max()
        print(f"{name}, {isa}: largest logit error {error:.1e}")
        assert error < 1e-3


def test_fp32_token_logits_equal_those_of_transformers():
    from transformers import AutoModelForTokenClassification, AutoTokenizer

    model, tokenizer = (
        AutoModelForTokenClassification.from_pretrained(NER),
        AutoTokenizer.from_pretrained(NER),
    )
    texts = wikigold_texts(60) + [" ".join(wikigold_texts(14))]
    expected = np.concatenate(
        [model(**tokenizer(text, return_tensors="pt")).logits[0, 1:-1].detach() for text in texts]
    )
    for isa in instruction_sets():
        answers = json_lines(
            "predict", NER, *texts, "--precision", "fp32", "--logits", env={"CLARY_ISA": isa}
        )
        error = np.abs(np.concatenate(answers) - expected).max()
        print(f"NER, {isa}: largest logit error {error:.1e}")
        assert error < 1e-3


def test_entities_and_their_f1_equal_the_references(tmp_path):
    from seqeval.metrics import f1_score
    from transformers import pipeline

    reference = pipeline("token-classification", NER)
    texts = wikigold_texts(60)
    with Server(NER, "--precision", "fp32") as server:
        for strategy in ["simple", "first", "average", "max"]:
            expected = [
                [
                    entity | {"word": text[entity["start"] : entity["end"]]}
                    for entity in reference(text, aggregation_strategy=strategy)
                ]
                for text in texts
            ]
            assert (
                without_scores(server.invoke(texts, aggregation_strategy=strategy).json())[0]
                == without_scores(expected)[0]
            )

    sentences = conll_sentences(WIKIGOLD)[:200]
    predicted = []
    for words, _ in sentences:
        inputs = reference.tokenizer(list(words), is_split_into_words=True, return_tensors="pt")
        best = reference.model(**inputs).logits[0].argmax(-1).tolist()
        predicted.append(
            [reference.model.config.id2label[best[inputs.word_ids().index(i)]] for i in range(len(words))]
        )
    part = write_json_lines(
        tmp_path / "part.jsonl", [{"tokens": words, "tags": tags} for words, tags in sentences]
    )
    assert evaluate(NER, part, "--precision", "fp32")["f1"] == pytest.approx(
        f1_score([list(tags) for _, tags in sentences], predicted)
    )


def ner_case(request, folder):
    return NER, data_file("ner/wnut17/train.conll"), data_file(WIKIGOLD), "f1"


def sst2_case(request, folder):
    def examples(name):
        rows = table_rows(name, quoting=csv.QUOTE_NONE)
        return list({row["sentence"]: ["NEGATIVE", "POSITIVE"][int(row["label"])] for row in rows}.items())

    phrases = random.Random(0).sample(examples("sst2/train.tsv.gz"), 10_000)
    files = [
        write_json_lines(folder / name, [{"text": text, "label": label} for text, label in rows])
        for name, rows in [
            ("seen.jsonl", phrases[:5000]),
            ("unseen.jsonl", phrases[5000:] + examples("sst2/dev.tsv")),
        ]
    ]
    return SST2, *files, "accuracy"


def reviews_case(request, folder):
    trained_on = {row["review_id"] for row in table_rows(TRAINING)}
    rows = [
        {"text": row["Review Text"], "label": int(np.sign(int(row["Rating"]) - 3))}
        for row in table_rows("reviews/clothing_reviews.csv.gz")
        if row["review_id"] not in trained_on and row["Review Text"].strip()
    ]
    unseen = write_json_lines(folder / "unseen.jsonl", random.Random(0).sample(rows, 4000))
    return request.getfixturevalue("roberta"), data_file(TRAINING), unseen, "accuracy"


@pytest.mark.parametrize("case", [ner_case, sst2_case, reviews_case])
def test_compiling_costs_at_most_half_a_point_and_batching_nothing(case, request, tmp_path):
    model, seen, unseen, measure = case(request, tmp_path)
    print(clary("compile", model, "--data", seen, "--output", tmp_path / "int8").stdout)
    before, after = evaluate(model, unseen, "--precision", "fp32"), evaluate(tmp_path / "int8", unseen)
    print(f"{measure}, {before['examples']} examples: fp32 {before[measure]:.4f}, int8 {after[measure]:.4f}")
    assert after[measure] >= before[measure] - 0.005

    texts = wikigold_texts(20) + review_texts(20)
    exact = np.concatenate(json_lines("predict", model, *texts, "--precision", "fp32", "--logits"), axis=None)
    for isa in instruction_sets():
        with Server(tmp_path / "int8", env={"CLARY_ISA": isa}) as server:
            alone = [server.invoke([text]).json()[0] for text in texts]
            assert server.invoke(texts).json() == alone
            assert server.invoke(texts[::-3]).json() == alone[::-3]
        logits = np.concatenate(
            json_lines("predict", tmp_path / "int8", *texts, "--logits", env={"CLARY_ISA": isa}), axis=None
        )
        assert np.linalg.norm(logits - exact) < 0.05 * np.linalg.norm(exact), isa


def test_japanese_entities_are_learnt_from_spans(tmp_path):
    spans = data_file("ner/ja-wikipedia/ner.jsonl.gz")
    log = clary(
        "train",
        "--model",
        "FacebookAI/xlm-roberta-base",
        "--train",
        spans,
        "--max-steps",
        400,
        "--output",
        tmp_path,
    ).stderr
    print(log)
    assert float(re.findall(r"val_f1: (\S+)", log)[-1]) > 0.6
    (entities,) = json_lines("predict", tmp_path, "夏目漱石は東京で生まれた。")
    assert [(entity["entity_group"], entity["word"]) for entity in entities] == [
        ("人名", "夏目漱石"),
        ("地名", "東京"),
    ]
