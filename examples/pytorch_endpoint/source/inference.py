"""Handlers for the classifier that ../../pytorch_estimator trains: JSON Lines in and out."""

import json
import re
import zlib
from pathlib import Path

import torch

BUCKETS = 4096
LABELS = ["negative", "neutral", "positive"]


def model_fn(model_dir: str) -> torch.nn.Module:
    model = torch.nn.Linear(BUCKETS, len(LABELS))
    model.load_state_dict(torch.load(Path(model_dir, "model.pth"), weights_only=True))
    return model.eval()


def input_fn(body: bytes, content_type: str) -> torch.Tensor:
    texts = [json.loads(line)["features"][0] for line in body.decode().splitlines()]
    features = torch.zeros(len(texts), BUCKETS)
    for index, text in enumerate(texts):
        features[
            index, [zlib.crc32(word.encode()) % BUCKETS for word in re.findall(r"\w+", text.lower())]
        ] = 1
    return features


def output_fn(logits: torch.Tensor, accept: str) -> str:
    return "".join(json.dumps({"predicted_label": LABELS[best]}) + "\n" for best in logits.argmax(1))
