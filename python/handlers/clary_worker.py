"""Loads a handler, then answers the server's requests one at a time.

The messages are described in src/serve/handlers/worker.h.
"""

import faulthandler
import fcntl
import io
import json
import logging
import os
import signal
import struct
import sys
from typing import Any, Dict

import clary_sagemaker
import clary_torchserve
from clary_context import Context, Exchange, end_if_forked, to_bytes, users_traceback

THREE_NUMBERS = struct.Struct("=III")


def prepare_process(settings: Dict[str, Any]) -> None:
    # Whole lines, so that those of different workers do not mix.
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(stream.detach(), "utf-8", "backslashreplace", line_buffering=True)  # type: ignore[union-attr]
        for stream in (sys.stdout, sys.stderr)
    )
    vars(sys).update(__stdout__=sys.stdout, __stderr__=sys.stderr)
    faulthandler.enable()
    # The server asks where a hung handler is before it kills it.
    faulthandler.register(signal.SIGUSR1, all_threads=False)
    level = os.environ.get("SAGEMAKER_CONTAINER_LOG_LEVEL", "")
    logging.basicConfig(format="%(message)s", level=int(level) if level.isdigit() else logging.INFO)
    for hub_client in ("httpx", "httpx2"):
        logging.getLogger(hub_client).setLevel(logging.WARNING)
    sys.path[:0] = settings["import_path"]
    # For the programs that the script starts.
    folders = [*settings["import_path"], os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))


def message(status: int, headers: Dict[str, Any], body: bytes) -> bytes:
    lines = [str(text).replace("\n", " ") for header in headers.items() for text in header]
    head = "\n".join(lines).encode("utf-8", "replace")
    return THREE_NUMBERS.pack(status, len(head), len(body)) + head + body


def serve(handler: Any, context: Context, requests: Any, answers: Any) -> None:
    while True:
        sizes = requests.read(THREE_NUMBERS.size)
        if not sizes:
            return
        head_size, fields_size, body_size = THREE_NUMBERS.unpack(sizes)
        lines = iter(requests.read(head_size).decode("utf-8", "replace").split("\n"))
        fields = json.loads(requests.read(fields_size)) if fields_size else None
        body = bytearray(body_size)
        requests.readinto(body)
        exchange = Exchange(dict(zip(lines, lines)))
        context.request_processor = [exchange]
        try:
            result = to_bytes(handler.answer(exchange, body, fields))
            answer = message(exchange.status, exchange.response_headers, result)
        except BaseException as error:
            end_if_forked()
            # Not through sys.stderr, which the script may have closed.
            os.write(2, (users_traceback() + "\n").encode("utf-8", "replace"))
            status, content_type, text = handler.describe_error(error)
            answer = message(status, {"content-type": content_type}, text.encode("utf-8", "replace"))
        end_if_forked()
        answers.write(answer)
        answers.flush()


def main(settings: Dict[str, Any]) -> None:
    # Away from the low numbers that scripts redirect, and closed in programs that they start.
    descriptor = fcntl.fcntl(3, fcntl.F_DUPFD_CLOEXEC, 100)
    os.close(3)
    with open(descriptor, "rb", 1 << 16, closefd=False) as requests, open(descriptor, "wb") as answers:
        prepare_process(settings)
        context = Context(settings)
        try:
            kind = clary_torchserve if settings["toolkit"] == "torchserve" else clary_sagemaker
            handler = kind.Handler(settings, context)
        except BaseException:
            end_if_forked()
            sys.stdout.flush()
            answers.write(message(500, {}, users_traceback().encode("utf-8", "replace")))
            return
        end_if_forked()
        answers.write(message(200, {}, b""))
        answers.flush()
        serve(handler, context, requests, answers)
