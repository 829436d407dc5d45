"""`python peer_server.py NAME LANES`: the entity model on another engine, behind aiohttp on uvloop.

The lanes share out the cores. Each takes whatever is waiting as a batch, so an idle server adds no delay.
It is also a handler for TorchServe.
"""

import asyncio
import queue
import socket
import sys
import threading
from functools import cache
from typing import Any

import common
import texts
from pipeline import Pipeline

# isort: split
import orjson
import uvloop
from aiohttp import web


async def serve(name: str, lanes: int) -> None:
    loop = asyncio.get_running_loop()
    waiting: queue.SimpleQueue[tuple[str, asyncio.Future[Any]]] = queue.SimpleQueue()

    def deliver(batch: list[Any], answers: list[Any]) -> None:
        for (_, future), answer in zip(batch, answers, strict=True):
            if not future.done():
                future.set_result(answer)

    def work(pipeline: Pipeline) -> None:
        while True:
            batch = [waiting.get()]
            while len(batch) < 16 // lanes and not waiting.empty():
                batch.append(waiting.get())
            loop.call_soon_threadsafe(deliver, batch, pipeline([text for text, _ in batch]))

    async def invoke(request: Any) -> Any:
        future = loop.create_future()
        waiting.put((orjson.loads(await request.read())["inputs"], future))
        return web.Response(body=orjson.dumps(await future), content_type="application/json")

    for _ in range(lanes):
        threading.Thread(
            target=work, args=[Pipeline(name, texts.NER, max(1, common.CORES // lanes))], daemon=True
        ).start()
    listener = socket.create_server(("127.0.0.1", 0))
    server = await loop.create_server(web.Server(invoke, access_log=None), sock=listener)
    print(listener.getsockname()[1], flush=True)
    await server.serve_forever()


@cache
def pytorch_pipeline() -> Pipeline:
    return Pipeline("PyTorch fp32", texts.NER)


def handle(requests: list[Any] | None, context: object) -> list[bytes] | None:
    pipeline = pytorch_pipeline()
    return requests and list(map(orjson.dumps, pipeline([request["body"]["inputs"] for request in requests])))


if __name__ == "__main__":
    uvloop.run(serve(sys.argv[1], int(sys.argv[2])))
