"""Scores a visit from the pages in it."""

import json

from visits.scoring import score


def model_fn(model_dir: str) -> dict[str, float]:
    with open("/opt/ml/model/weights.json") as file:
        return json.load(file)


def input_fn(body: str, content_type: str) -> list[dict[str, str]]:
    return json.loads(body)["records"]


def predict_fn(records: list[dict[str, str]], weights: dict[str, float]) -> dict[str, float]:
    return {"score": score(records, weights)}


def output_fn(prediction: dict[str, float], accept: str) -> str:
    return json.dumps(prediction)
