"""Embedders and rankers: tiny ones against NumPy, and real ones against sentence-transformers."""

import base64
import csv
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import ROOT, clary, data_file, json_lines, refusal, write_json_lines
from numpy.testing import assert_allclose
from safetensors.numpy import load_file
from serving import Server
from test_model_sources import Hub
from tiny_models import edit_config, make_embedder, make_model, make_ranker, reviews, token_vectors, train

FP32 = ["--precision", "fp32"]
TEXTS = ["the dress is great", "poor", "alice met bob in paris and we saw this very lovely dress"]
QUERY = "lovely dress"
POOLINGS = {
    "cls": lambda x: x[0],
    "max": lambda x: x.max(0),
    "mean": lambda x: x.mean(0),
    "mean_sqrt_len_tokens": lambda x: x.sum(0) / np.sqrt(len(x)),
    "weightedmean": lambda x: np.average(x, 0, np.arange(1, len(x) + 1)),
    "lasttoken": lambda x: x[-1],
}
MEAN = {"pooling_mode": "mean"}
# Every kind of setting at once.
ELABORATE = {
    "pooling": {"pooling_mode_mean_tokens": True, "pooling_mode_max_tokens": True, "include_prompt": False},
    "dense": [(64, 24, "Tanh", True), (24, 16, "Identity", False)],
    "normalize": True,
    "encoder": {"max_seq_length": 12, "do_lower_case": True},
    "settings": {"prompts": {"query": "we saw ", "document": ""}, "default_prompt_name": "query"},
}


def unit(x):
    return np.asarray(x) / np.linalg.norm(x, axis=-1, keepdims=True)


def cosines(a, b):
    return (unit(a) * unit(b)).sum(-1)


def sigmoid(x):
    return 1 / (1 + np.exp(-np.asarray(x)))


def assert_close(actual, expected):
    assert np.shape(actual) == np.shape(expected)
    assert_allclose(actual, expected, atol=3e-5)


def predict(model, *arguments, **options):
    return json_lines("predict", model, *FP32, *arguments, **options)


def post(server, path, **fields):
    return server.request("POST", path, json.dumps(fields), {"Content-Type": "application/json"})


def mean_vectors(folder):
    return np.array([token_vectors(folder, text).mean(0) for text in TEXTS])


def ranker_logits(folder):
    weights = load_file(folder / "model.safetensors")
    first = np.array([token_vectors(folder, QUERY, text)[0] for text in TEXTS])
    pooled = np.tanh(first @ weights["bert.pooler.dense.weight"].T + weights["bert.pooler.dense.bias"])
    return pooled @ weights["classifier.weight"][0] + weights["classifier.bias"]


@pytest.fixture(scope="module")
def embedder(tmp_path_factory):
    return make_embedder(tmp_path_factory.mktemp("models") / "embedder", MEAN, normalize=True)


@pytest.fixture(scope="module")
def elaborate(tmp_path_factory):
    folder = make_embedder(tmp_path_factory.mktemp("models") / "elaborate", **ELABORATE)
    (folder / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": False}))
    return folder


@pytest.fixture(scope="module")
def ranker(tmp_path_factory):
    return make_ranker(tmp_path_factory.mktemp("models") / "ranker")


@pytest.fixture(scope="module")
def embedding_server(embedder):
    with Server(embedder, *FP32) as server:
        yield server


@pytest.fixture(scope="module")
def ranking_server(ranker):
    with Server(ranker, *FP32) as server:
        yield server


@pytest.mark.parametrize("modes", [*POOLINGS, ["lasttoken", "cls"]])
def test_each_pooling(tmp_path, modes):
    make_embedder(tmp_path, {"pooling_mode": modes})
    names = [modes] if isinstance(modes, str) else modes
    expected = [np.concatenate([POOLINGS[name](token_vectors(tmp_path, t)) for name in names]) for t in TEXTS]
    assert_close(predict(tmp_path, *TEXTS), expected)


def test_prompts_case_window_and_dense_layers(elaborate):
    first, second = (load_file(elaborate / f"{index}_Dense/model.safetensors") for index in [2, 3])

    def expected(text, skipped):
        x = token_vectors(elaborate, text, max_length=12)[skipped:]
        x = np.tanh(first["linear.weight"] @ np.concatenate([x.max(0), x.mean(0)]) + first["linear.bias"])
        return unit(second["linear.weight"] @ x)

    assert_close(predict(elaborate, *map(str.upper, TEXTS)), [expected(f"we saw {t}", 3) for t in TEXTS])
    assert_close(predict(elaborate, "--prompt-name", "document", *TEXTS), [expected(t, 0) for t in TEXTS])
    assert_close(predict(elaborate, "--prompt", "in ", *TEXTS), [expected(f"in {t}", 2) for t in TEXTS])
    assert "no prompt called" in refusal("predict", elaborate, "--prompt-name", "typo", "poor")


def test_the_files_or_the_user_choose_the_task(tmp_path, base_model):
    assert_close(predict(base_model, *TEXTS), mean_vectors(base_model))
    make_model(tmp_path)
    assert_close(predict(tmp_path, "--task", "feature-extraction", *TEXTS), mean_vectors(tmp_path))
    assert predict(tmp_path, "--task", "sentiment-analysis", "poor") == predict(tmp_path, "poor")
    for task in ["ner", "text-ranking"]:
        assert "has no head for" in refusal("predict", tmp_path, "--task", task, "poor")
    edit_config(tmp_path, architectures=["BertForMaskedLM"])
    assert "does not run the head of a BertForMaskedLM" in refusal("predict", tmp_path, "poor")


@pytest.mark.parametrize(
    ("index", "change", "message"),
    [
        (2, {"type": "sentence_transformers.models.LayerNorm"}, "LayerNorm is not supported"),
        (1, {"type": "custom.Pooling"}, "custom.Pooling is not supported"),
        (1, {"path": "../1_Pooling"}, "not a folder beside it"),
        (1, {"path": "1_Gone"}, "1_Gone/config.json is missing"),
    ],
)
def test_a_module_that_cannot_run_is_never_skipped(embedder, tmp_path, index, change, message):
    folder = shutil.copytree(embedder, tmp_path / "model")
    modules = json.loads((folder / "modules.json").read_text())
    modules[index] |= change
    (folder / "modules.json").write_text(json.dumps(modules))
    assert message in refusal("predict", folder, "poor")


def test_modules_come_from_the_hub_once(elaborate, tmp_path):
    hub = Hub(tmp_path)
    paths = [path for path in elaborate.rglob("*") if path.is_file()]
    hub.publish({str(path.relative_to(elaborate)): path.read_bytes() for path in paths})
    expected = predict(elaborate, *TEXTS)
    assert predict("org/tiny", *TEXTS, env=hub.env) == expected
    hub.requests.clear()
    assert (
        predict("org/tiny", *TEXTS, env=hub.env) == predict("org/tiny", *TEXTS, env=hub.offline) == expected
    )
    assert len(hub.requests) == 1
    # As transformers would have left the cache.
    next(tmp_path.glob("**/snapshots/*/modules.json")).unlink()
    assert "does not say how it pools" in refusal("predict", "org/tiny", *TEXTS, env=hub.offline)
    hub.stop()
    hub.storage.stop()


def test_training_an_embedder_gives_a_classifier(embedder, review_file, tmp_path):
    shutil.copytree(embedder / "1_Pooling", tmp_path / "1_Pooling")
    shutil.copy(embedder / "modules.json", tmp_path)
    train(embedder, review_file, tmp_path, "--max-steps", 2)
    assert predict(tmp_path, "poor")[0].keys() == {"label", "score"}
    assert "no labels to evaluate" in refusal("evaluate", embedder, review_file)


def test_every_route_gives_the_model_that_was_asked_for(embedder, elaborate, ranker):
    with Server(embedder, elaborate, ranker, *FP32) as server:
        for path in ["/v1/embeddings", "/invocations"]:

            def width(header=None, path=path, **fields):
                headers = {"X-Amzn-SageMaker-Target-Model": header} if header else {}
                answer = server.request("POST", path, json.dumps({"input": QUERY, **fields}), headers)
                return len(answer.json()["data"][0]["embedding"])

            assert width() == width("embedder", model="elaborate") == 32
            assert width(model="elaborate") == width("elaborate") == 16
            assert post(server, path, input=QUERY, model="absent").status == 404
        ranking = {"query": QUERY, "texts": TEXTS}
        assert post(server, "/invocations", **ranking).json() == post(server, "/rerank", **ranking).json()
        assert np.shape(server.post('the "query" and "input"', "text/plain").json()) == (1, 32)


def test_each_payload_of_an_embedder(embedder, embedding_server):
    server, expected = embedding_server, unit(mean_vectors(embedder))
    assert_close(server.invoke(TEXTS).json(), expected)
    assert_close(server.invoke(TEXTS[0]).json(), expected[0])
    assert_close(server.post(TEXTS[0], "text/plain").json(), expected[:1])
    assert_close(server.post("\n".join(TEXTS), "text/csv").json(), expected)
    lines = server.post("\n".join(json.dumps({"features": [t]}) for t in TEXTS), "application/jsonlines")
    assert_close([json.loads(line)["embedding"] for line in lines.body.splitlines()], expected)
    assert_close(server.invoke(TEXTS, normalize=False).json(), mean_vectors(embedder))
    assert_close(server.invoke(TEXTS[0], pooling="cls").json(), unit(token_vectors(embedder, TEXTS[0])[0]))
    assert_close(server.invoke(TEXTS[0], pooling="none").json(), [token_vectors(embedder, TEXTS[0])])


def test_a_named_task_gives_the_toolkits_token_vectors(embedder):
    with Server(embedder, *FP32, "--task", "feature-extraction") as server:
        assert_close(server.invoke(TEXTS[0]).json(), [token_vectors(embedder, TEXTS[0])])
        answers = server.invoke(TEXTS, tokenize_kwargs={"truncation": True, "max_length": 8}).json()
        for answer, text in zip(answers, TEXTS, strict=True):
            assert_close(answer, [token_vectors(embedder, text, max_length=8)])
        expected = unit(mean_vectors(embedder))
        assert_close(server.invoke(TEXTS, pooling="model").json(), expected)
        assert_close(
            post(server, "/v1/embeddings", input=TEXTS[0]).json()["data"][0]["embedding"], expected[0]
        )
        status, message = server.invoke(["poor " * 62] * 2049).error()
        assert status == 413 and "at most 2048" in message


def test_a_vector_does_not_depend_on_its_batch(embedder):
    requests = [(row["text"], pooling) for row in reviews(30) for pooling in ["cls", "model", "none"]]
    with Server(embedder) as server, ThreadPoolExecutor(16) as pool:

        def ask(request):
            return server.invoke(request[0], pooling=request[1]).json()

        alone = [ask(request) for request in requests]
        assert list(pool.map(ask, requests)) == alone
        assert server.invoke([text for text, _ in requests[1::3]]).json() == alone[1::3]


@pytest.mark.parametrize("path", ["/v1/embeddings", "/invocations"])
def test_openais_payloads(embedder, embedding_server, path):
    def vectors(**fields):
        return [item["embedding"] for item in post(embedding_server, path, **fields).json()["data"]]

    expected = unit(mean_vectors(embedder))
    answer = post(embedding_server, path, input=TEXTS, model="embedder", user="ann").json()
    tokens = sum(len(text.split()) + 2 for text in TEXTS)
    assert [(item["object"], item["index"]) for item in answer.pop("data")] == [
        ("embedding", i) for i in range(3)
    ]
    assert answer == {
        "object": "list",
        "model": "embedder",
        "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
    }
    floats = np.float32(vectors(input=TEXTS))
    assert_close(floats, expected)
    packed = vectors(input=TEXTS, encoding_format="base64")
    assert np.array_equal([np.frombuffer(base64.b64decode(text), "<f4") for text in packed], floats)
    assert_close(vectors(input=TEXTS[0], dimensions=8), unit(expected[:1, :8]))
    ids = [line["ids"] for line in json_lines("tokenize", embedder, *TEXTS)]
    assert np.array_equal(np.float32(vectors(input=ids)), floats)
    assert np.array_equal(np.float32(vectors(input=ids[0])), floats[:1])


@pytest.mark.parametrize(
    ("fields", "status", "message"),
    [
        ({}, 400, '"input"'),
        ({"input": []}, 400, "empty"),
        ({"input": ["poor", ""]}, 400, "input 2 is empty"),
        ({"input": [None]}, 400, "not a text"),
        ({"input": [[20, 21, 22]]}, 400, "this model's own"),
        ({"input": [2, 99999, 3]}, 400, "this model's own"),
        ({"input": "poor", "dimensions": 33}, 400, "have 32"),
        ({"input": "poor", "encoding_format": "int8"}, 400, "float or base64"),
        ({"input": "poor", "pooling": "none"}, 400, "cannot be none"),
        ({"input": "poor", "prompt": "a" * 5000}, 400, "at most 4096"),
        ({"input": "poor " * 99, "truncation": False}, 400, "101 tokens"),
        ({"input": ["poor"] * 10001}, 413, "at most 10000"),
    ],
)
def test_openais_errors(embedding_server, fields, status, message):
    answer = post(embedding_server, "/v1/embeddings", **fields)
    error = json.loads(answer.body)["error"]
    assert (answer.status, error["type"]) == (status, "invalid_request_error")
    assert message in error["message"]


@pytest.mark.parametrize("path", ["/rerank", "/v1/rerank", "/invocations"])
def test_both_shapes_of_reranking(ranker, ranking_server, path):
    def ask(**fields):
        return post(ranking_server, path, query=QUERY, **fields)

    logits = ranker_logits(ranker)
    order = np.argsort(-logits).tolist()
    results = ask(texts=TEXTS, return_text=True).json()
    assert_close([result.pop("score") for result in results], logits[order])
    assert results == [{"index": index, "text": TEXTS[index]} for index in order]
    assert_close(
        [result["score"] for result in ask(texts=TEXTS, raw_scores=False).json()], sigmoid(logits[order])
    )

    results = ask(documents=[{"text": TEXTS[0]}, *TEXTS[1:]], top_n=2, return_documents=True).json()[
        "results"
    ]
    assert_close([result.pop("relevance_score") for result in results], logits[order[:2]])
    assert results == [{"index": index, "document": {"text": TEXTS[index]}} for index in order[:2]]

    assert ask(texts=[]).json() == []
    long = ["poor " * 99]
    assert ask(texts=long).headers["X-Amzn-SageMaker-Custom-Attributes"] == "truncated=1,max_length=64"
    for fields in [{}, {"texts": [1]}, {"texts": TEXTS, "top_n": 0}, {"texts": TEXTS, "rank_fields": []}]:
        assert ask(**fields).status == 400
    assert ask(texts=long, truncate=False).status == 400


def test_pairs(ranker, ranking_server, tmp_path):
    logits = ranker_logits(ranker)
    pairs = [[QUERY, text] for text in TEXTS]

    def scores(answers):
        assert all(answer.keys() == {"score"} for answer in answers)
        return [answer["score"] for answer in answers]

    assert_close(scores(predict(ranker, "--query", QUERY, *TEXTS)), logits)
    assert_close(scores(predict(ranker, *pairs[0], *pairs[1])), logits[:2])
    assert_close(scores(ranking_server.post("\n".join(map(",".join, pairs)), "text/csv").json()), logits)
    assert "needs a pair" in ranking_server.post("poor", "text/plain").error()[1]
    as_pipeline = ranking_server.invoke(pairs).json()
    assert [answer.pop("label") for answer in as_pipeline] == ["LABEL_0"] * 3
    assert_close(scores(as_pipeline), sigmoid(logits))
    with Server(ranker, *FP32, "--task", "text-ranking") as server:
        assert_close(scores(server.invoke(pairs).json()), logits)
    with Server(make_ranker(tmp_path, activation=None), *FP32) as server:
        assert_close(
            scores(predict(tmp_path, "--task", "text-ranking", "--query", QUERY, *TEXTS)), sigmoid(logits)
        )
        assert post(server, "/rerank", query=QUERY, texts=TEXTS).json()[0]["index"] == logits.argmax()


def test_a_compiled_embedder_keeps_its_modules(elaborate, review_file, tmp_path):
    arguments = ["compile", elaborate, "--data", review_file, "--output", tmp_path]
    assert clary(*arguments, "--min-cosine", 1, check=False).returncode == 3
    [report] = json_lines(*arguments, "--json")
    assert report["unit"] == "vectors" and 0.99 < report["lowest_cosine"] < report["mean_cosine"] < 1
    texts = [text.upper() for text in TEXTS]
    compiled = json_lines("predict", tmp_path, *texts)
    assert_close(np.linalg.norm(compiled, axis=1), np.ones(3))
    assert cosines(compiled, predict(elaborate, *texts)).min() > 0.995


@pytest.mark.parametrize("kind", ["ranker", "regression"])
def test_scores_are_checked_when_compiling(ranker, tmp_path, kind):
    model = ranker
    if kind == "regression":
        model = make_model(tmp_path / "model", labels=["price", "size"])
        edit_config(model, problem_type="regression")
    rows = [{"query": QUERY, "passage": row["text"]} for row in reviews(1500)]
    data = write_json_lines(tmp_path / "pairs.jsonl", rows)
    arguments = ["compile", model, "--data", data, "--output", tmp_path / "int8"]
    assert clary(*arguments, "--score-distance", 1e-6, check=False).returncode == 3
    assert json_lines(*arguments, "--json")[0]["unit"] == "scores"
    expected, actual = (
        np.array([answer["score"] for answer in json_lines("predict", folder, "--input", data)])
        for folder in [model, tmp_path / "int8"]
    )
    assert np.abs(actual - expected).mean() < 0.1 * expected.std()


MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MARCO = "cross-encoder/ms-marco-MiniLM-L6-v2"


@pytest.fixture(scope="module")
def real_pairs():
    with data_file("sts/dev.csv").open() as file:
        return [(row["sentence1"], row["sentence2"]) for row in csv.DictReader(file)][::10]


@pytest.fixture(scope="module")
def real_texts(real_pairs):
    texts = [first for first, _ in real_pairs]
    with data_file("ner/wnut17/dev.conll").open() as file:
        tweets = " ".join(line.split("\t")[0].strip() for line in list(file)[:600])
    return [*texts, tweets, "東京は日本の首都です。", " Ünïcödé, ÉTÉ  à Zürich 🙂 "]


@pytest.mark.full
@pytest.mark.parametrize(
    "name", [MINILM, "intfloat/e5-small-v2", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"]
)
def test_the_openai_client_agrees_with_sentence_transformers(name, real_texts):
    import openai
    from sentence_transformers import SentenceTransformer

    expected = SentenceTransformer(name, device="cpu").encode(real_texts)
    with Server(name, *FP32) as server:
        client = openai.OpenAI(base_url=f"http://127.0.0.1:{server.port}/v1", api_key="unused")
        answer = client.embeddings.create(model=name, input=real_texts)
        with pytest.raises(openai.BadRequestError, match="have 384"):
            client.embeddings.create(model=name, input="text", dimensions=385)
    actual = np.array([item.embedding for item in answer.data])
    print(name, "lowest cosine", cosines(actual, expected).min())
    assert cosines(actual, expected).min() >= 0.9999
    assert_allclose(np.linalg.norm(actual, axis=1), np.linalg.norm(expected, axis=1), rtol=1e-4)


@pytest.mark.full
def test_what_sentence_transformers_reads_and_saves_today(elaborate, ranker, tmp_path):
    from sentence_transformers import CrossEncoder, SentenceTransformer

    texts = [text.upper() for text in TEXTS]
    model = SentenceTransformer(str(elaborate), device="cpu")
    assert_close(predict(elaborate, *texts), model.encode(texts))
    model.truncate_dim = 8
    model.save(str(tmp_path / "embedder"), create_model_card=False)
    # Not against a reloaded copy, in which sentence-transformers has lost its lower-casing.
    assert_close(predict(tmp_path / "embedder", *texts), model.encode(texts))

    model = CrossEncoder(str(ranker), device="cpu")
    model.save(str(tmp_path / "ranker"), create_model_card=False)
    answers = predict(tmp_path / "ranker", "--query", QUERY, *TEXTS)
    assert_close([answer["score"] for answer in answers], model.predict([(QUERY, text) for text in TEXTS]))


@pytest.mark.full
def test_token_vectors_agree_with_the_pipeline(real_texts):
    from transformers import pipeline

    expected = pipeline("feature-extraction", MINILM, device="cpu")
    texts = real_texts[-6:]
    with Server(MINILM, *FP32, "--task", "feature-extraction") as server:
        assert_close(server.invoke(texts[0]).json(), expected(texts[0]))
        for ours, theirs in zip(server.invoke(texts).json(), expected(texts, truncation=True), strict=True):
            assert np.shape(ours) == np.shape(theirs)
            assert cosines(ours, theirs).min() >= 0.9999


@pytest.mark.full
def test_a_real_cross_encoder(real_texts, real_pairs):
    from sentence_transformers import CrossEncoder
    from transformers import pipeline

    query = "Who is playing an instrument?"
    expected = CrossEncoder(MARCO, device="cpu").predict([(query, text) for text in real_texts])
    pairs = [{"text": first, "text_pair": second} for first, second in real_pairs[:30]]
    with Server(MARCO, *FP32) as server:
        results = post(server, "/rerank", query=query, texts=real_texts).json()
        labels = server.invoke(pairs).json()
    actual = [result["score"] for result in sorted(results, key=lambda result: result["index"])]
    print("largest difference", np.abs(actual - expected).max())
    assert_allclose(actual, expected, atol=1e-4)
    theirs = pipeline("text-classification", MARCO, device="cpu")(pairs)
    assert labels == [{**answer, "score": pytest.approx(answer["score"], abs=1e-4)} for answer in theirs]


@pytest.mark.full
def test_real_models_compile(real_texts, real_pairs, tmp_path):
    for name in [MINILM, MARCO]:
        print(
            json_lines(
                "compile", name, "--data", data_file("sts/train.csv"), "--output", tmp_path / name, "--json"
            )
        )
    close = cosines(json_lines("predict", tmp_path / MINILM, *real_texts), predict(MINILM, *real_texts))
    print("cosine with fp32: mean", close.mean(), "lowest", close.min())
    assert close.mean() > 0.998 and close.min() > 0.99
    texts = [text for pair in real_pairs for text in pair]
    compiled, expected = (
        np.array([answer["score"] for answer in answers])
        for answers in [json_lines("predict", tmp_path / MARCO, *texts), predict(MARCO, *texts)]
    )
    print("correlation", np.corrcoef(compiled, expected)[0, 1], "largest", np.abs(compiled - expected).max())
    assert np.corrcoef(compiled, expected)[0, 1] > 0.999


@pytest.mark.full
def test_mpnet_is_refused():
    assert '"mpnet" is not supported' in refusal("predict", "sentence-transformers/all-mpnet-base-v2", "text")


@pytest.mark.full
def test_the_search_example():
    with Server(MINILM, MARCO) as server:
        arguments = [f"http://127.0.0.1:{server.port}", "How long does the battery last?"]
        output = subprocess.check_output(
            [sys.executable, ROOT / "examples/embeddings/search.py", *arguments], text=True
        )
    assert len(output.splitlines()) == 3 and "battery" in output.splitlines()[0].lower()
