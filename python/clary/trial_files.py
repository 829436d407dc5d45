"""The files of a trial, in a folder or in S3, and the record that holds one tensor."""

from __future__ import annotations

import os
from typing import Any, Iterator

import numpy as np

TYPES = {1: "<f4", 2: "<f8", 3: "<i4", 4: "u1", 9: "<i8", 10: "?", 18: "<c16", 19: "<f2"}


class LocalFiles:
    def __init__(self, path: str) -> None:
        self.path = os.path.expanduser(path)

    def names(self, folder: str, after: str = "") -> list[str]:
        """The paths under `folder` that sort after `after`, in order."""
        try:
            entries = sorted(os.scandir(os.path.join(self.path, folder)), key=lambda entry: entry.name)
        except FileNotFoundError:
            return []
        names: list[str] = []
        for entry in entries:
            name = f"{folder}/{entry.name}"
            if not entry.is_dir():
                names += [name] if name > after else []
            elif name >= after[: len(name)]:
                names += self.names(name, after)
        return names

    def has(self, name: str) -> bool:
        return os.path.exists(os.path.join(self.path, name))

    def read(self, name: str, start: int = 0, length: int = -1) -> bytes:
        with open(os.path.join(self.path, name), "rb") as file:
            file.seek(start)
            return file.read(length)


class S3Files:
    def __init__(self, uri: str) -> None:
        import boto3

        self.client = boto3.client("s3")
        self.bucket, _, prefix = uri[len("s3://") :].partition("/")
        self.prefix = prefix.rstrip("/") + "/" if prefix else ""

    def names(self, folder: str, after: str = "") -> list[str]:
        start = {"StartAfter": self.prefix + after} if after else {}
        pages = self.client.get_paginator("list_objects_v2").paginate(
            Bucket=self.bucket, Prefix=f"{self.prefix}{folder}/", **start
        )
        return [entry["Key"][len(self.prefix) :] for page in pages for entry in page.get("Contents", [])]

    def has(self, name: str) -> bool:
        return "Contents" in self.client.list_objects_v2(Bucket=self.bucket, Prefix=self.prefix + name)

    def read(self, name: str, start: int = 0, length: int = -1) -> bytes:
        span = {"Range": f"bytes={start}-{start + length - 1}"} if length >= 0 else {}
        return self.client.get_object(Bucket=self.bucket, Key=self.prefix + name, **span)["Body"].read()


def read_varint(data: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for place, byte in enumerate(data[at : at + 10]):
        value |= (byte & 127) << (7 * place)
        if byte < 128:
            return value, at + place + 1
    raise ValueError("a tensor's record is damaged")


def fields(message: memoryview, wanted: int) -> Iterator[Any]:
    """The values of one field of a protobuf message: numbers, or views of bytes."""
    at = 0
    while at < len(message):
        key, at = read_varint(message, at)
        value: Any
        if key & 7 == 0:
            value, at = read_varint(message, at)
        else:
            size, at = read_varint(message, at) if key & 7 == 2 else (8 if key & 7 == 1 else 4, at)
            value, at = message[at : at + size], at + size
        if key >> 3 == wanted:
            yield value


def tensor_of(record: bytes) -> np.ndarray:
    if int.from_bytes(record[:8], "little") != len(record) - 16:
        raise ValueError("a tensor's record is cut short")
    nothing = memoryview(b"")
    tensor = memoryview(record)[12:-4]
    for field in (5, 1, 8):  # Event.summary, Summary.value, Value.tensor
        tensor = next(fields(tensor, field), nothing)
    kind = next(fields(tensor, 1), 0)
    if kind not in TYPES:
        raise ValueError(f"a tensor has type {kind}, which is not a number's")
    shape = [next(fields(axis, 1), 0) for axis in fields(next(fields(tensor, 2), nothing), 2)]
    return np.frombuffer(next(fields(tensor, 4), nothing), TYPES[kind]).reshape(shape).copy()
