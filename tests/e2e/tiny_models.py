"""Tiny models with random weights, written without PyTorch, and text that they can learn."""

import json
import math
import random
import string

import numpy as np
from harness import clary
from safetensors.numpy import load_file, save_file

GOOD = ["great", "lovely", "perfect", "superb"]
BAD = ["awful", "broken", "poor", "useless"]
FILLER = ["the", "dress", "is", "and", "was", "very", "this", "fit", "met", "in", "we", "saw"]
PEOPLE = ["alice", "bob", "carol", "dmitri"]
PLACES = ["paris", "tokyo", "lima", "oslo"]
CHARACTERS = list(string.ascii_lowercase + string.digits)
VOCABULARY = [
    *["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", ",", "!", "東", "京"],
    *CHARACTERS,
    *["##" + character for character in CHARACTERS],
    *GOOD + BAD + FILLER + PEOPLE + PLACES,
]
TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
HEADS = {"text": "BertForSequenceClassification", "token": "BertForTokenClassification", None: "BertModel"}


def make_model(folder, head="text", labels=("negative", "positive"), hidden=32, positions=64, spread=0.2):
    generator = np.random.default_rng(0)
    weights = {}

    def add(name, *shape, mean=0.0, bias=True):
        weights[f"{name}.weight"] = generator.normal(mean, spread, shape).astype(np.float32)
        if bias:
            weights[f"{name}.bias"] = generator.normal(0, spread / 10, shape[0]).astype(np.float32)

    for table, rows in [("word", len(VOCABULARY)), ("position", positions), ("token_type", 2)]:
        add(f"bert.embeddings.{table}_embeddings", rows, hidden, bias=False)
    add("bert.embeddings.LayerNorm", hidden, mean=1)
    for layer in ["bert.encoder.layer.0", "bert.encoder.layer.1"]:
        for part in ["self.query", "self.key", "self.value", "output.dense"]:
            add(f"{layer}.attention.{part}", hidden, hidden)
        add(f"{layer}.attention.output.LayerNorm", hidden, mean=1)
        add(f"{layer}.intermediate.dense", 2 * hidden, hidden)
        add(f"{layer}.output.dense", hidden, 2 * hidden)
        add(f"{layer}.output.LayerNorm", hidden, mean=1)
    if head != "token":
        add("bert.pooler.dense", hidden, hidden)
    if head:
        add("classifier", len(labels), hidden)

    config = {
        "architectures": [HEADS[head]],
        "model_type": "bert",
        "vocab_size": len(VOCABULARY),
        "hidden_size": hidden,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 2 * hidden,
        "max_position_embeddings": positions,
        "id2label": dict(enumerate(labels)),
    }
    folder.mkdir(parents=True, exist_ok=True)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": True}))
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY) + "\n")
    return folder


def make_embedder(folder, pooling, dense=(), normalize=False, encoder=None, settings=None, **options):
    """A sentence-transformers folder. Each of `dense` is (inputs, outputs, activation, bias)."""
    make_model(folder, head=None, **options)
    generator = np.random.default_rng(1)
    modules = [{"idx": 0, "name": "0", "path": "", "type": "sentence_transformers.models.Transformer"}]

    def add(kind, config=None):
        index = len(modules)
        path = f"{index}_{kind}"
        modules.append(
            {"idx": index, "name": str(index), "path": path, "type": f"sentence_transformers.models.{kind}"}
        )
        if config is not None:
            (folder / path).mkdir()
            (folder / path / "config.json").write_text(json.dumps(config))
        return folder / path

    add("Pooling", {"word_embedding_dimension": options.get("hidden", 32), **pooling})
    for inputs, outputs, activation, bias in dense:
        config = {"in_features": inputs, "out_features": outputs, "bias": bias}
        path = add("Dense", {**config, "activation_function": f"torch.nn.{activation}"})
        shapes = {"linear.weight": (outputs, inputs)} | ({"linear.bias": outputs} if bias else {})
        weights = {name: generator.normal(0, 0.1, shape).astype(np.float32) for name, shape in shapes.items()}
        save_file(weights, path / "model.safetensors")
    if normalize:
        add("Normalize")
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "sentence_bert_config.json").write_text(json.dumps(encoder or {}))
    (folder / "config_sentence_transformers.json").write_text(json.dumps(settings or {}))
    return folder


def make_ranker(folder, activation="torch.nn.modules.linear.Identity", **options):
    make_model(folder, labels=["LABEL_0"], **options)
    edit_config(folder, sbert_ce_default_activation_function=activation)
    return folder


def token_vectors(folder, text, pair=None, max_length=64):
    """The encoder's output in NumPy, for texts of whole words from the vocabulary."""
    weights = {
        name: value.astype(np.float64) for name, value in load_file(folder / "model.safetensors").items()
    }

    def linear(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name, x):
        x = (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    first = ["[CLS]", *text.split()[: max_length - 2], "[SEP]"]
    second = [] if pair is None else [*pair.split(), "[SEP]"]
    rows = {
        "word": [VOCABULARY.index(word) for word in first + second],
        "position": list(range(len(first + second))),
        "token_type": [0] * len(first) + [1] * len(second),
    }
    x = sum(weights[f"bert.embeddings.{table}_embeddings.weight"][ids] for table, ids in rows.items())
    x = norm("bert.embeddings", x)
    for layer in ["bert.encoder.layer.0", "bert.encoder.layer.1"]:
        query, key, value = (
            linear(f"{layer}.attention.self.{part}", x).reshape(len(x), 2, -1).swapaxes(0, 1)
            for part in ["query", "key", "value"]
        )
        attention = np.exp(query @ key.swapaxes(1, 2) / math.sqrt(key.shape[-1]))
        mixed = (attention / attention.sum(-1, keepdims=True) @ value).swapaxes(0, 1).reshape(x.shape)
        x = norm(f"{layer}.attention.output", x + linear(f"{layer}.attention.output.dense", mixed))
        wide = linear(f"{layer}.intermediate.dense", x)
        wide *= (1 + np.vectorize(math.erf)(wide / math.sqrt(2))) / 2
        x = norm(f"{layer}.output", x + linear(f"{layer}.output.dense", wide))
    return x


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def reviews(count, labels=("negative", "positive"), seed=0):
    """Texts whose label follows from one word."""
    generator = random.Random(seed)
    rows = []
    for index in range(count):
        words = generator.choices(FILLER, k=generator.randint(3, 12))
        words.insert(generator.randrange(len(words)), generator.choice([BAD, GOOD][index % 2]))
        rows.append({"text": " ".join(words), "label": labels[index % 2]})
    return rows


def sentences_with_entities(count, seed=0):
    """Lists of (word, tag), with names that are never next to each other."""
    generator = random.Random(seed)

    def filler():
        return [(word, "O") for word in generator.choices(FILLER, k=generator.randint(1, 4))]

    def person():
        names = generator.choices(PEOPLE, k=1) + ["7"] * generator.randint(0, 1)
        return list(zip(names, ["B-PER", "I-PER"], strict=False))

    return [filler() + person() + filler() + [(generator.choice(PLACES), "B-LOC")] for _ in range(count)]


def train_arguments(model, data, output, *options):
    """A tiny random model needs a far higher learning rate than a pre-trained one."""
    rate = [] if "--learning-rate" in options else ["--learning-rate", 3e-3]
    return ["train", "--model", model, "--train", data, "--output", output, *rate, *options]


def train(*arguments, **options):
    return clary(*train_arguments(*arguments), **options)
