"""Each feature through each interface, at one size and at ten times that.

The models are tiny, so that what surrounds them is the cost. `python growth.py WORD` runs only the rows
with that word.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import common

sys.path.insert(0, str(common.ROOT / "tests/e2e"))

from deploying import Endpoint, create_model, files_of
from harness import clary, write_json_lines
from local_aws import BUCKET, LocalAws
from serving import Server
from test_batch_jobs import transform
from tiny_models import TAGS, make_model, reviews
from visits import NAMING, SMALL, records, visits, write_csv

# Given a size, it prepares the work and returns what is timed.
Work = Callable[[int], Callable[[], object]]
Rows = Iterator[tuple[str, int, Work]]


def texts(count: int) -> list[str]:
    return [row["text"] for row in reviews(count)]


def run(*arguments: object) -> Callable[[], object]:
    return lambda: clary(*arguments)


def command_line(folder: Path) -> Rows:
    def rows(count: int) -> Path:
        return write_json_lines(folder / "rows.jsonl", reviews(count))

    def one_text(count: int) -> Path:
        return write_json_lines(folder / "rows.jsonl", [{"text": " ".join(texts(count))}])

    model, output = folder / "classifier", ["--output", folder / "out", "--overwrite"]
    yield "`tokenize`, texts", 20_000, lambda n: run("tokenize", model, "--input", rows(n))
    yield "`predict`, texts", 20_000, lambda n: run("predict", model, "--input", rows(n))
    yield (
        "`predict`, sentences in one text of entities",
        2000,
        lambda n: run("predict", folder / "tagger", "--input", one_text(n)),
    )
    yield "`evaluate`, texts", 20_000, lambda n: run("evaluate", model, rows(n))
    yield (
        "`compile`, texts",
        20_000,
        lambda n: run("compile", model, "--data", rows(n), "--min-agreement", 0, *output),
    )
    training = ["train", "--model", model, *output, "--train"]
    yield "`train` for one step, texts", 20_000, lambda n: run(*training, rows(n), "--max-steps", 1)
    debugging = ["debug", "--output", folder / "debug", "--", common.BUILD / "clary", *training]

    def debugged(steps: int) -> Callable[[], object]:
        debugging[2] = folder / f"debug-{steps}"
        return lambda: clary(*debugging, rows(20_000), "--max-steps", steps, "--patience", 0, check=False)

    yield "`debug` with the default rules, steps", 1000, debugged


def tables(folder: Path) -> Rows:
    def log(count: int) -> Path:
        return write_csv(folder / "log.csv", visits(count // 5)[:count])

    model = folder / "table"
    training = [
        "train",
        *NAMING,
        *SMALL,
        "--label-column",
        "bought",
        "--max-steps",
        1,
        "--overwrite",
        "--output",
        model,
    ]
    clary(*training, "--ignore-columns", "spent,stayed", "--train", log(1000))
    yield "`predict`, a table's rows", 20_000, lambda n: run("predict", model, "--input", log(n))
    yield "`evaluate`, a table's rows", 20_000, lambda n: run("evaluate", model, log(n))
    with Server(model) as server:

        def history(count: int) -> str:
            return json.dumps(
                {"records": [row | {"visitor": "v"} for row in records(visits(count // 5)[:count])]}
            )

        yield "`/invocations`, a table's rows", 1000, lambda n: post(server, log(n).read_text(), "text/csv")
        yield "`/invocations`, records of one history", 5000, lambda n: post(server, history(n))
    yield "`train` for one step, a table's rows", 20_000, lambda n: run(*training, "--train", log(n))


def post(server: Any, body: str, content_type: str = "application/json") -> Callable[[], object]:
    def send() -> None:
        answer = server.post(body, content_type)
        assert answer.status == 200, answer.body

    return send


def features(count: int) -> str:
    return "".join(json.dumps({"features": [text]}) + "\n" for text in texts(count))


def invocations(folder: Path) -> Rows:
    with Server(folder / "classifier") as server:
        yield "`/invocations`, texts in JSON", 1000, lambda n: post(server, json.dumps({"inputs": texts(n)}))
        yield "`/invocations`, JSON Lines", 1000, lambda n: post(server, features(n), "application/jsonlines")
    with Server(folder / "classifier", "--task", "feature-extraction") as server:
        yield "`/invocations`, embeddings", 1000, lambda n: post(server, json.dumps({"inputs": texts(n)}))
    with Server(folder / "tagger") as server:
        yield (
            "`/invocations`, sentences in one text of entities",
            2000,
            lambda n: post(server, " ".join(texts(n)), "text/plain"),
        )


def endpoints(aws: LocalAws, folder: Path) -> Rows:
    model = create_model(aws, files_of(folder / "classifier"), "clary")

    def transformed(objects: dict[str, str], **fields: object) -> Callable[[], object]:
        def job() -> None:
            described, _ = transform(aws, model, objects, {"ContentType": "application/jsonlines"}, **fields)
            assert described["TransformJobStatus"] == "Completed", described

        return job

    with Endpoint(aws, model) as endpoint:

        def invoked(count: int) -> Callable[[], object]:
            body = {"inputs": texts(count)}
            return lambda: endpoint.ask(body)

        yield "InvokeEndpoint, texts", 1000, invoked
    yield "Batch transform, lines", 20_000, lambda n: transformed({"all": features(n)})
    yield (
        "Batch transform, single records",
        2000,
        lambda n: transformed({"all": features(n)}, BatchStrategy="SingleRecord"),
    )
    yield (
        "Batch transform, objects",
        100,
        lambda n: transformed(dict.fromkeys(map(str, range(n)), features(5))),
    )


def storage_and_logs(aws: LocalAws) -> Rows:
    def completed(script: str, **options: object) -> str:
        job = aws.run_job(script, **options)
        assert job["TrainingJobStatus"] == "Completed", job
        return str(job["TrainingJobName"])

    def put(count: int) -> Callable[[], object]:
        return lambda: [aws.put(f"many-{count}/{index}", "text") for index in range(count)]

    def pages(service: Any, operation: str, **fields: object) -> Callable[[], object]:
        return lambda: list(service.get_paginator(operation).paginate(**fields))

    def logged(count: int) -> str:
        return completed(f"for step in range({count}): print('step', step, 'and a few more words')")

    def searched(count: int, **fields: object) -> Callable[[], object]:
        group = "/aws/sagemaker/TrainingJobs"
        return pages(
            aws.logs,
            "filter_log_events",
            logGroupName=group,
            logStreamNamePrefix=f"{logged(count)}/",
            **fields,
        )

    yield "S3 PutObject, objects", 500, put
    yield (
        "S3 ListObjectsV2, objects",
        500,
        lambda n: pages(aws.s3, "list_objects_v2", Bucket=BUCKET, Prefix=f"many-{n}/"),
    )
    yield (
        "A job's input, files",
        500,
        lambda n: lambda: completed("", channels={"train": f"s3://{BUCKET}/many-{n}/"}),
    )
    writing = "for i in range({}): open(f'/opt/ml/model/{{i}}', 'w').write('text')"
    yield "A job's model, files", 2000, lambda n: lambda: completed(writing.format(n))
    yield "`jobs logs`, lines", 100_000, lambda n: run("jobs", "logs", logged(n), "--data-dir", aws.data_dir)
    yield "FilterLogEvents for all, lines", 10_000, searched
    yield "FilterLogEvents for a rare word, lines", 100_000, lambda n: searched(n, filterPattern="Traceback")


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def main() -> None:
    common.print_header("Work", "Size", "ms", "At ten times the size", "Growth")
    with tempfile.TemporaryDirectory() as name, LocalAws(Path(name, "data")) as aws:
        folder = Path(name)
        make_model(folder / "classifier")
        make_model(folder / "tagger", "token", TAGS)
        for rows in [
            command_line(folder),
            tables(folder),
            invocations(folder),
            endpoints(aws, folder),
            storage_and_logs(aws),
        ]:
            for title, size, work in rows:
                if all(word in title for word in sys.argv[1:]):
                    small, large = (1000 * seconds_of(work(count)) for count in [size, 10 * size])
                    common.print_row(
                        title, f"{size:,}", f"{small:,.0f}", f"{large:,.0f}", f"{large / small:.1f}x"
                    )


if __name__ == "__main__":
    main()
