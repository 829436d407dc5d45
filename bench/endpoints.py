"""How soon a compiled BERT-base is in service, and what the server adds to an invocation."""

import io
import json
import socket
import statistics
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import common

sys.path.insert(0, str(common.ROOT / "tests/e2e"))

from deploying import Endpoint, create_model, files_of
from local_aws import ROLE, LocalAws
from tiny_models import make_model


def time_to_service(aws: LocalAws, folder: Path) -> None:
    common.clary("compile", "dslim/bert-base-NER", "--output", folder / "compiled")
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=6) as archive:
        archive.add(folder / "compiled", ".")
    container = {"Image": "clary", "ModelDataUrl": aws.put("ner/model.tar.gz", packed.getvalue())}
    aws.sagemaker.create_model(ModelName="ner", ExecutionRoleArn=ROLE, PrimaryContainer=container)
    seconds = []
    for _ in range(7):
        start = time.perf_counter()
        with Endpoint(aws, "ner") as endpoint:
            seconds.append(time.perf_counter() - start)
            assert endpoint.ask({"inputs": "Marie Curie left Warsaw."})
        time.sleep(1)
    common.print_row(
        f"CreateEndpoint to InService, a compiled BERT-base of {packed.tell() / 1e6:.0f} MB, s",
        common.median_and_range(seconds),
    )


def round_trip_ms(connection: socket.socket, request: bytes) -> float:
    times = []
    for _ in range(2000):
        start = time.perf_counter()
        connection.sendall(request)
        answer = connection.recv(65536)
        times.append(time.perf_counter() - start)
        assert answer.startswith(b"HTTP/1.1 200") and answer.endswith(b"]"), answer
    return 1000 * statistics.median(times)


def added_latency(aws: LocalAws, folder: Path) -> None:
    """One signed request to a tiny model, through the server and straight to the same instance's socket."""
    with Endpoint(aws, create_model(aws, files_of(make_model(folder / "tiny")), "clary")) as endpoint:
        through = endpoint.signed_request({"inputs": "this dress is lovely"})
        body = json.dumps({"inputs": "this dress is lovely"}).encode()
        straight = b"POST /invocations HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
        with (
            socket.create_connection(("127.0.0.1", aws.port)) as server,
            socket.socket(socket.AF_UNIX) as instance,
        ):
            instance.connect(str(next(aws.data_dir.glob("endpoints/*/serve/socket"))))
            rounds = [(round_trip_ms(server, through), round_trip_ms(instance, straight)) for _ in range(7)]
    added = statistics.median(slow - fast for slow, fast in rounds)
    common.print_row(
        "What the server adds to an invocation, ms",
        f"{added:.3f}, to {statistics.median(fast for _, fast in rounds):.3f}",
    )


def main() -> None:
    common.print_header("Work", "Result")
    with tempfile.TemporaryDirectory() as folder, LocalAws(Path(folder, "data")) as aws:
        time_to_service(aws, Path(folder))
        added_latency(aws, Path(folder))


if __name__ == "__main__":
    main()
