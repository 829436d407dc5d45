"""Tiny models of each family, made by transformers, compared with it in both directions."""

import json
import re
import shutil

import numpy as np
import pytest
from harness import instruction_sets, json_lines, write_json_lines
from peers import hub_tokenizer_files, without_scores
from serving import Server
from tiny_models import TAGS, reviews, train

pytestmark = pytest.mark.full

TOKENIZERS = {
    "bert": "google-bert/bert-base-cased",
    "distilbert": "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "roberta": "FacebookAI/roberta-base",
    "xlm-roberta": "FacebookAI/xlm-roberta-base",
}
TEXTS = [
    "Zoë met Dr. Müller-Wolfenstein in  São Paulo, didn't she?",
    "short",
    "Unbelievably overpriced: $1,299!",
]


def model_class(head):
    import transformers

    return getattr(transformers, f"AutoModelFor{head}Classification")


def make_model(folder, family, head, labels, **settings):
    import torch
    from transformers import AutoConfig

    source = hub_tokenizer_files(TOKENIZERS[family])
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*.safetensors"))
    sizes = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.2}
    sizes["hidden_dim" if family == "distilbert" else "intermediate_size"] = 40
    config = AutoConfig.from_pretrained(source)
    config.update(sizes | settings | {"id2label": dict(enumerate(labels)), "label2id": {}})
    torch.manual_seed(0)
    model = model_class(head).from_config(config).eval()
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.ndim == 1:
                parameter += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    return model


@pytest.mark.parametrize("family", TOKENIZERS)
def test_logits_of_texts_and_cut_pairs(family, tmp_path):
    from transformers import AutoTokenizer

    activation = {"hidden_act": "gelu_new"} if family == "bert" else {}
    model = make_model(tmp_path / "model", family, "Sequence", "abc", **activation)
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "model")
    for rows in [
        [{"text": text} for text in TEXTS],
        [{"text": a, "text_pair": b} for a in TEXTS for b in TEXTS],
    ]:
        expected = [
            model(**tokenizer(**row, truncation=True, max_length=21, return_tensors="pt")).logits[0].tolist()
            for row in rows
        ]
        options = ["--precision", "fp32", "--max-length", 21, "--top-k", 3, "--function-to-apply", "none"]
        for isa in instruction_sets():
            answers = json_lines(
                "predict",
                tmp_path / "model",
                "--input",
                write_json_lines(tmp_path / "rows.jsonl", rows),
                *options,
                env={"CLARY_ISA": isa},
            )
            actual = [
                [entry["score"] for entry in sorted(answer, key=lambda entry: entry["label"])]
                for answer in answers
            ]
            np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_responses_equal_the_classification_pipeline_s(tmp_path):
    from transformers import pipeline

    make_model(tmp_path / "model", "bert", "Sequence", "abc")
    reference = pipeline("text-classification", tmp_path / "model")
    pair = {"text": TEXTS[0], "text_pair": TEXTS[1]}
    with Server(tmp_path / "model", "--precision", "fp32") as server:
        for inputs in [TEXTS[0], TEXTS, TEXTS[:1], pair, [pair, pair]]:
            for parameters in [
                {},
                {"top_k": 1},
                {"top_k": 2},
                {"top_k": None, "function_to_apply": "sigmoid"},
            ]:
                actual, actual_scores = without_scores(server.invoke(inputs, **parameters).json())
                expected, expected_scores = without_scores(reference(inputs, **parameters))
                assert actual == expected
                np.testing.assert_allclose(actual_scores, expected_scores, atol=1e-5)


@pytest.mark.filterwarnings("ignore:Tokenizer does not support real words")
@pytest.mark.parametrize("family", TOKENIZERS)
def test_entities_equal_the_pipeline_s_under_every_strategy(family, tmp_path):
    from transformers import pipeline

    make_model(tmp_path / "model", family, "Token", TAGS)
    reference = pipeline("token-classification", tmp_path / "model")
    with Server(tmp_path / "model", "--precision", "fp32") as server:
        for strategy in ["none", "simple", "first", "average", "max"]:
            for text in TEXTS:
                expected = reference(text, aggregation_strategy=strategy, ignore_labels=[])
                if strategy != "none":
                    expected = [
                        entity
                        for entity in map(lambda entity: as_slice(entity, text), expected)
                        if entity["word"]
                    ]
                actual, scores = without_scores(
                    server.invoke(text, aggregation_strategy=strategy, ignore_labels=[]).json()
                )
                assert actual == without_scores(expected)[0]
                np.testing.assert_allclose(scores, without_scores(expected)[1], atol=1e-5)


def as_slice(entity, text):
    """Clary's word is the input between the offsets, with no space at either end."""
    covered = text[entity["start"] : entity["end"]]
    start = entity["start"] + len(covered) - len(covered.lstrip())
    return entity | {"word": covered.strip(), "start": start, "end": start + len(covered.strip())}


def token_targets(row, encoding, labels):
    targets = []
    (entity,) = row["entities"]
    for (start, end), special in zip(encoding.offsets, encoding.special_tokens_mask, strict=True):
        inside = start < entity["end"] and end > entity["start"]
        tag = "O" if not inside else "I-X" if labels.index("B-X") in targets else "B-X"
        targets.append(-100 if special else labels.index(tag))
    return targets


@pytest.mark.parametrize("head", ["Sequence", "Token"])
@pytest.mark.parametrize("family", TOKENIZERS)
def test_gradients_and_ten_steps_equal_pytorch_s(family, head, tmp_path):
    import torch
    from pytorch_recipe import Recipe
    from transformers import AutoTokenizer

    labels = ["negative", "positive"] if head == "Sequence" else ["O", "B-X", "I-X"]
    model = make_model(tmp_path / "model", family, head, labels)
    before = {name: value.clone() for name, value in model.state_dict().items()}
    rows = reviews(40)
    if head == "Token":
        rows = [
            {"text": "Wolfenstein " + row["text"], "entities": [{"start": 0, "end": 11, "type": "X"}]}
            for row in rows
        ]
    options = [
        "--validation-fraction",
        0,
        "--no-shuffle",
        "--dropout",
        0,
        "--batch-size",
        4,
        "--micro-batch-tokens",
        30,
    ]
    options += [
        "--max-steps",
        10,
        "--learning-rate",
        1e-3,
        "--weight-decay",
        0.1,
        "--precision",
        "fp32",
        "--log-steps",
        1,
    ]
    log = train(
        tmp_path / "model", write_json_lines(tmp_path / "rows.jsonl", rows), tmp_path / "out", *options
    ).stderr

    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "model")
    recipe = Recipe(model, steps=10, learning_rate=1e-3, weight_decay=0.1)
    expected = []
    for first in range(0, 40, 4):
        part = rows[first : first + 4]
        batch = tokenizer([row["text"] for row in part], padding=True, return_tensors="pt")
        targets = [
            labels.index(row["label"]) if head == "Sequence" else token_targets(row, batch[i], labels)
            for i, row in enumerate(part)
        ]
        expected.append(recipe.step(batch | {"labels": torch.tensor(targets)}))
    np.testing.assert_allclose(
        np.array(re.findall(r" loss: (\S+) grad_norm: (\S+)", log), dtype=float), expected, rtol=1e-4
    )

    trained, loading = model_class(head).from_pretrained(tmp_path / "out", output_loading_info=True)
    assert not any(loading.values()), loading
    assert list(trained.config.id2label.values()) == labels
    assert json.loads((tmp_path / "out/config.json").read_text())["model_type"] == family
    assert AutoTokenizer.from_pretrained(tmp_path / "out")(TEXTS[0]) == tokenizer(TEXTS[0])
    used = sorted({token for ids in tokenizer([row["text"] for row in rows]).input_ids for token in ids})
    for name, value in model.state_dict().items():
        # A key's bias cannot change a softmax: its gradient is rounding noise, which Adam magnifies.
        if re.search(r"(key|k_lin)\.bias", name):
            continue
        # Clary leaves the rows of tokens that the data lacks alone; PyTorch decays them.
        kept = used if "word_embeddings" in name else slice(None)
        update = (value - before[name])[kept]
        assert (trained.state_dict()[name] - value)[kept].norm() < 2e-3 * update.norm(), name
