"""Model folders that are unusual, incomplete or damaged."""

import json

import numpy as np
import pytest
from harness import clary, json_lines, refusal
from safetensors.numpy import load_file, save_file
from tiny_models import edit_config, make_model, train_arguments


@pytest.fixture
def model(tmp_path):
    return make_model(tmp_path / "model")


def rewrite_weights(model, change):
    save_file(change(load_file(model / "model.safetensors")), model / "model.safetensors")


def answer_of(model):
    return json_lines("predict", model, "a lovely dress", "--precision", "fp32")


def test_old_names_and_shards_give_the_same_answer(model):
    expected = answer_of(model)
    weights = load_file(model / "model.safetensors")
    (model / "model.safetensors").unlink()
    renamed = {
        name.removeprefix("bert.")
        .replace("Norm.weight", "Norm.gamma")
        .replace("Norm.bias", "Norm.beta"): value
        for name, value in weights.items()
    }
    shard_of = {name: f"model-{index % 2}.safetensors" for index, name in enumerate(renamed)}
    for shard in set(shard_of.values()):
        save_file({name: value for name, value in renamed.items() if shard_of[name] == shard}, model / shard)
    (model / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shard_of}))
    assert answer_of(model) == expected


def test_float16_weights_are_widened_exactly(model):
    rewrite_weights(
        model, lambda weights: {name: value.astype(np.float16) for name, value in weights.items()}
    )
    narrow = answer_of(model)
    rewrite_weights(
        model, lambda weights: {name: value.astype(np.float32) for name, value in weights.items()}
    )
    assert answer_of(model) == narrow


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "gpt2"}, "Choose a BERT, RoBERTa, XLM-R or DistilBERT"),
        ({"position_embedding_type": "relative_key"}, "relative positions"),
        ({"hidden_act": "swish"}, '"swish" is not supported'),
        ({"intermediate_size": 128}, "has the shape [64, 32], but config.json implies [128, 32]"),
        ({"num_hidden_layers": 1}, "more than the 1 layers"),
        ({"num_hidden_layers": 3}, "layer.2.attention.self.query.weight is missing"),
        ({"num_attention_heads": 5}, "not a multiple"),
        ({"hidden_size": -1}, '"hidden_size" is -1'),
        ({"vocab_size": 10}, "the tokenizer has"),
        ({"id2label": {"0": "a", "2": "b"}}, "no name for 1"),
        ({"architectures": ["BertForMaskedLM"]}, "clary train"),
        ({"clary": {"format": 2}}, "newer Clary"),
    ],
)
def test_a_config_that_does_not_fit_is_explained(model, changes, message):
    edit_config(model, **changes)
    assert message in refusal("predict", model, "text")


@pytest.mark.parametrize(
    "name", ["bert.encoder.layer.1.output.dense.bias", "bert.pooler.dense.weight", "classifier.weight"]
)
def test_a_missing_weight_is_never_made_up(model, review_file, tmp_path, name):
    rewrite_weights(model, lambda weights: {key: value for key, value in weights.items() if key != name})
    assert f"{name} is missing" in refusal("predict", model, "text")
    assert f"{name} is missing" in refusal(*train_arguments(model, review_file, tmp_path / "out"))
    assert not (tmp_path / "out").exists()


def test_a_truncated_file_stops_the_server_from_starting(model):
    path = model / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-100])
    assert "model.safetensors is not a usable weights file: it is truncated" in refusal(
        "serve", model, "--port", 0
    )


@pytest.mark.parametrize("name", ["embeddings.LayerNorm.bias", "encoder.layer.0.intermediate.dense.weight"])
def test_weights_that_are_not_numbers_fail_the_trial_inference(model, name, tmp_path):
    rewrite_weights(model, lambda weights: weights | {f"bert.{name}": weights[f"bert.{name}"] * np.nan})
    for command in [["serve", "--port", 0], ["compile", "--output", tmp_path / "out"]]:
        result = clary(*command, model, check=False, timeout=60)
        assert result.returncode == 1 and "not a number" in result.stderr and "listening" not in result.stderr


def test_a_pickle_is_refused_with_the_way_to_convert_it(model):
    (model / "model.safetensors").rename(model / "pytorch_model.bin")
    assert "save_pretrained()" in refusal("predict", model, "text")
