"""Stands in for `clary capture`: wants everything, and keeps each message for the tests to read."""

import json
import pickle
import struct
import sys

ROLES = "weight bias gradient metric relu_input relu_output tanh_input sigmoid_input"
ROLES += " activation input label prediction"


def answer(value):
    print(json.dumps(value), flush=True)


answer({"classes": True, "rows": True, "facts": True, "timeline": True})
messages, steps = [], 0
while lengths := sys.stdin.buffer.read(12):
    header, payload = struct.unpack("<IQ", lengths)
    message = json.loads(sys.stdin.buffer.read(header)) | {"payload": sys.stdin.buffer.read(payload)}
    if message["op"] == "wants":
        answer([True] * len(message["tensors"]))
        continue
    messages.append(message)
    if message["op"] == "step":
        answer({"roles": ROLES.split(), "operators": steps == 1})
        steps += 1
with open(sys.argv[2], "ab") as file:
    pickle.dump(messages, file)
