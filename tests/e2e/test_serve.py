import json
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import refusal
from safetensors.numpy import load_file, save_file
from serving import Server
from tiny_models import VOCABULARY, make_embedder, make_model, make_ranker, reviews

GOOD, BAD = "the dress is lovely", "this was awful"
TAGGER = {"X-Amzn-SageMaker-Target-Model": "tagger"}


@pytest.fixture(scope="module")
def server(classifier, tagger):
    with Server(classifier, tagger) as running:
        yield running


@pytest.fixture(scope="module")
def slow_model(tmp_path_factory):
    return make_model(tmp_path_factory.mktemp("slow"), hidden=512, positions=512, spread=0.02)


def slow_request(texts):
    return json.dumps({"inputs": ["a " * 500] * texts})


def labels(answers):
    return [answer["label"] for answer in answers]


def test_json_has_the_shapes_of_the_pipeline(server):
    (good,) = server.invoke(GOOD).json()
    assert good == {"label": "1", "score": pytest.approx(1, abs=0.1)}
    assert server.post(json.dumps({"text": GOOD})).json() == [good]
    assert server.invoke({"text": GOOD}).json() == good
    assert labels(server.invoke([GOOD, BAD]).json()) == ["1", "-1"]
    assert labels(server.invoke(GOOD, top_k=None).json()) == ["1", "-1"]
    assert [labels(ranked) for ranked in server.invoke([GOOD, BAD], top_k=1).json()] == [["1"], ["-1"]]
    assert labels(server.invoke(GOOD, return_all_scores=True).json()[0]) == ["-1", "1"]
    assert server.request("POST", "/invocations", json.dumps({"inputs": GOOD})).json() == [good]


def test_json_lines_keep_the_label_s_type(server):
    body = "".join(json.dumps({"features": [text]}) + "\r\n\r\n" for text in [GOOD, BAD])
    answer = server.post(body, "application/jsonlines")
    assert answer.headers["Content-Type"] == "application/jsonlines"
    records = [json.loads(line) for line in answer.body.splitlines()]
    assert [record["predicted_label"] for record in records] == [1, -1]
    assert [record["probability"] for record in records] == [
        row["score"] for row in server.invoke([GOOD, BAD]).json()
    ]
    assert server.post(body, "application/jsonlines", {"Accept": "application/json"}).json() == records


def test_text_and_csv(server):
    assert labels(server.post(GOOD, "text/plain; charset=utf-8").json()) == ["1"]
    assert labels(server.post(f'\ufeff"{GOOD},\nvery"\r\n{BAD}\r\n', "text/csv").json()) == ["1", "-1"]


def test_an_entity_s_word_is_the_input_between_its_offsets(server):
    text = "😀 We met ALICE  7 in Pàris"
    entities = server.post(
        json.dumps({"inputs": text, "parameters": {"aggregation_strategy": "first"}}), headers=TAGGER
    ).json()
    assert [(entity["entity_group"], entity["word"]) for entity in entities] == [
        ("PER", "ALICE  7"),
        ("LOC", "Pàris"),
    ]
    assert all(text[entity["start"] : entity["end"]] == entity["word"] for entity in entities)
    assert server.post(text, "text/plain", TAGGER).json() == [entities]
    tokens = server.post(json.dumps({"inputs": text}), headers=TAGGER).json()
    assert [(token["entity"], token["index"]) for token in tokens] == [
        ("B-PER", 4),
        ("I-PER", 5),
        ("B-LOC", 7),
    ]
    assert server.post(json.dumps({"inputs": "\u200b"}), headers=TAGGER).json() == []


def test_the_tokens_of_a_request_for_entities_are_limited(server):
    status, message = server.post(json.dumps({"inputs": ["." * 200_000] * 2}), headers=TAGGER).error()
    assert status == 400 and "only 62144 more fit" in message


def test_a_cut_text_is_announced_or_refused(server):
    header = "X-Amzn-SageMaker-Custom-Attributes"
    assert server.invoke([GOOD, "very " * 99]).headers[header] == "truncated=1,max_length=64"
    assert header not in server.invoke(GOOD).headers
    assert server.invoke("very " * 99, truncation=False).error() == (
        400,
        'input 1 has 101 tokens, the limit is 64, and "truncation" is false',
    )


@pytest.mark.parametrize(
    ("body", "content_type", "status", "message"),
    [
        (b'{"inputs": "a', "application/json", 400, "invalid JSON at byte"),
        (b'{"inputs": "\\ud800"}', "application/json", 400, "invalid JSON"),
        (b"[" * 100_000, "application/json", 400, "too deep"),
        (b'{"inputs": "caf\xe9"}', "application/json", 400, "invalid UTF-8 at byte 15"),
        (b"caf\xe9", "text/plain", 400, "invalid UTF-8"),
        (b"", "application/json", 400, "is empty"),
        (b'{"inputs": ["a", " "]}', "application/json", 400, "input 2 is empty"),
        (b'{"inputs": []}', "application/json", 400, "is empty"),
        (b'{"inputs": 3}', "application/json", 400, "must be a string"),
        (b'{"input": "a"}', "application/json", 400, '"inputs"'),
        (b'{"inputs": "a", "parameters": {"topk": 2}}', "application/json", 400, '"topk" is not supported'),
        (b'{"inputs": "a", "parameters": {"top_k": 0}}', "application/json", 400, "at least 1"),
        (b'{"inputs": "a", "parameters": {"max_length": 999}}', "application/json", 400, "3 to 64"),
        (b'{"features": ["a"]}\n{oops}', "application/jsonlines", 400, "line 2"),
        (b'{"features": ["a", "b"]}', "application/jsonlines", 400, "trained on single texts"),
        (b'{"inputs": "a", "parameters": {}}', "application/jsonlines", 400, 'takes no "parameters"'),
        (b'{"inputs": "a", "top_k": 2}', "application/json", 400, 'inside "parameters"'),
        (b"good, but small", "text/csv", 400, "Quote a text"),
        (b"a\n" * 10_001, "text/csv", 413, "at most 10000"),
        (b"a" * 7_000_000, "text/plain", 413, "6291456"),
        (b"a", "image/png", 415, "image/png"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_explained_and_harms_nothing(server, body, content_type, status, message):
    actual_status, actual_message = server.post(body, content_type).error()
    assert actual_status == status and message in actual_message
    assert labels(server.invoke(GOOD).json()) == ["1"]


def test_routes_and_metrics(server):
    assert server.request("GET", "/ping").status == 200
    assert server.request("GET", "/invocations").status == 405
    assert server.request("GET", "/nowhere").status == 404
    assert server.post(GOOD, "text/plain", {"Accept": "image/png"}).status == 406
    assert (
        "classifier, tagger"
        in server.post(GOOD, headers={"X-Amzn-SageMaker-Target-Model": "other"}).error()[1]
    )
    counter = 'clary_requests_total{code="200",model="classifier"}'
    before = server.metric(counter)
    server.invoke(GOOD).json()
    assert server.metric(counter) == before + 1


def test_the_body_s_model_chooses_among_those_that_suit_the_route(server, classifier, tmp_path):
    def embed(running, name):
        return running.request("POST", "/v1/embeddings", json.dumps({"input": GOOD, "model": name}))

    def width(running, name):
        return len(embed(running, name).json()["data"][0]["embedding"])

    narrow = make_embedder(tmp_path / "narrow", {"pooling_mode_cls_token": True})
    wide = make_embedder(tmp_path / "wide", {"pooling_mode_cls_token": True}, hidden=64)
    assert embed(server, "classifier").status == 400
    with Server(classifier, narrow, make_ranker(tmp_path / "ranker")) as running:
        assert width(running, "text-embedding-3-small") == 32
        assert embed(running, "ranker").status == 400
        assert (
            len(running.request("POST", "/rerank", json.dumps({"query": GOOD, "texts": [BAD]})).json()) == 1
        )
    with Server(narrow, wide) as running:
        assert [width(running, name) for name in ["wide", "narrow", None]] == [64, 32, 32]
        unknown = embed(running, "wdie")
        assert unknown.status == 404 and "narrow, wide" in json.loads(unknown.body)["error"]["message"]


def test_a_busy_port_is_named(server, classifier):
    assert str(server.port) in refusal("serve", classifier, "--port", server.port)


def test_concurrent_clients_each_get_their_own_answer(server):
    texts = [row["text"] for row in reviews(300, seed=3)]
    expected = [server.invoke(text).json() for text in texts]
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(lambda text: server.invoke(text).json(), texts)) == expected


def test_waiting_requests_share_a_batch_and_one_failure_stays_alone(slow_model, tmp_path):
    model = make_model(tmp_path / "poisoned")
    weights = load_file(model / "model.safetensors")
    weights["bert.embeddings.word_embeddings.weight"][VOCABULARY.index("oslo")] = np.nan
    save_file(weights, model / "model.safetensors")
    texts = ["paris", "oslo", "tokyo"] * 4
    with Server(model, slow_model, "--batch-tokens", 32768) as server, ThreadPoolExecutor(13) as pool:
        expected = {text: server.invoke(text).body for text in texts}
        batches = server.metric("clary_batch_tokens_count")
        pool.submit(server.post, slow_request(60), headers={"X-Amzn-SageMaker-Target-Model": slow_model.name})
        server.await_metric("clary_queued_requests", 1)
        answers = list(pool.map(server.invoke, texts))
        assert [answer.status for answer in answers] == [200, 500, 200] * 4
        assert [answer.body for answer in answers] == [expected[text] for text in texts]
        assert server.metric("clary_batch_tokens_count") - batches < len(texts)


def test_a_full_queue_answers_429_and_an_abandoned_request_leaves_it(slow_model):
    with Server(slow_model, "--max-queue", 2) as server:
        first, second = server.connect(), server.connect()
        first.request("POST", "/invocations", slow_request(5000))
        server.await_metric("clary_queued_requests", 1)
        # A short request takes its turn instead of waiting for the long one.
        assert server.invoke(GOOD).status == 200
        second.request("POST", "/invocations", slow_request(5000))
        server.await_metric("clary_queued_requests", 2)
        refused = server.invoke(GOOD)
        assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
        assert server.request("GET", "/ping").status == 200
        first.close()
        second.close()
        server.await_metric("clary_queued_requests", 0)
        assert server.metric("clary_sequences_total") < 5000
        assert server.invoke(GOOD).status == 200


def test_sigterm_answers_what_is_in_flight(slow_model):
    with Server(slow_model) as server, ThreadPoolExecutor(1) as pool:
        pending = pool.submit(server.post, slow_request(40))
        server.await_metric("clary_queued_requests", 1)
        server.stop()
        assert len(pending.result().json()) == 40
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", server.port))
