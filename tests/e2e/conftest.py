import os

import pytest
from harness import write_json_lines
from local_aws import LocalAws
from tiny_models import make_model, reviews, sentences_with_entities, train

# Set before any peer library is imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["DO_NOT_TRACK"] = "1"
os.environ["TOKENIZERS_PARALLELISM"] = "false"


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the tests marked `full`")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--full"):
        return
    for item in items:
        if "full" in item.keywords:
            item.add_marker(pytest.mark.skip(reason="needs `scripts/test --full`"))


@pytest.fixture(scope="session")
def base_model(tmp_path_factory):
    """A tiny encoder with no head."""
    return make_model(tmp_path_factory.mktemp("base"), head=None, spread=0.05)


@pytest.fixture(scope="session")
def review_file(tmp_path_factory):
    return write_json_lines(tmp_path_factory.mktemp("data") / "reviews.jsonl", reviews(400, labels=(-1, 1)))


@pytest.fixture(scope="session")
def conll_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "names.conll"
    sentences = ["".join(f"{word}\t{tag}\n" for word, tag in words) for words in sentences_with_entities(400)]
    path.write_text("\n".join(sentences))
    return path


@pytest.fixture(scope="session")
def classifier(tmp_path_factory, base_model, review_file):
    output = tmp_path_factory.mktemp("trained") / "classifier"
    train(base_model, review_file, output)
    return output


@pytest.fixture(scope="session")
def tagger(tmp_path_factory, base_model, conll_file):
    output = tmp_path_factory.mktemp("trained") / "tagger"
    train(base_model, conll_file, output, "--max-length", 16)
    return output


@pytest.fixture(scope="session")
def aws(tmp_path_factory):
    """A server with room for several jobs at once."""
    settings = {"cores": 64, "memory_gb": 512, "stop_grace_seconds": 2}
    with LocalAws(tmp_path_factory.mktemp("server"), settings) as server:
        yield server
