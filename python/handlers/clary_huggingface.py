"""The defaults of the Hugging Face inference toolkit."""

import io
import json
import os
import re
from typing import Any, Dict, Optional, Tuple

import clary_pytorch as base
from clary_context import StartError, server_error, written_bytes

IMAGE_TYPES = {"image/" + kind: kind.upper() for kind in ("jpeg", "png", "tiff", "bmp", "gif", "webp")}
IMAGE_TYPES["image/x-image"] = "PNG"
# What curl and the SageMaker SDK send when they are told nothing.
UNSTATED_TYPES = ("application/x-www-form-urlencoded", "application/octet-stream")

TASK_OF_ARCHITECTURE_ENDING: Any = [
    ("TapasForQuestionAnswering", "table-question-answering"),
    ("ForQuestionAnswering", "question-answering"),
    ("ForTokenClassification", "token-classification"),
    ("ForSequenceClassification", "text-classification"),
    ("ForImageClassification", "image-classification"),
    ("ForMaskedLM", "fill-mask"),
    (
        ("ForConditionalGeneration", "MTModel", "EncoderDecoderModel", "T5WithLMHeadModel"),
        "text2text-generation",
    ),
    (("ForCausalLM", "LMHeadModel"), "text-generation"),
]


def download(repository: str, revision: str) -> str:
    """The model's folder in the hub's cache, with weights in one format only."""
    from huggingface_hub import snapshot_download

    others = ["*.h5", "*.msgpack", "*.ot", "*.onnx*", "*.tflite", "*.ckpt*", "*.gguf", "*.tar.gz"]
    others += ["onnx/*", "openvino/*", "coreml/*"]
    folder = snapshot_download(repository, revision=revision, ignore_patterns=[*others, "*pytorch_model*"])
    if not any(name.endswith(".safetensors") for name in os.listdir(folder)):
        folder = snapshot_download(repository, revision=revision, ignore_patterns=others)
    return folder


def task_of(model_dir: str) -> str:
    path = os.path.join(model_dir, "config.json")
    if not os.path.exists(path):
        raise StartError(f"there is no model_fn, and {model_dir} has no config.json")
    with open(path, encoding="utf-8") as file:
        architecture = (json.load(file).get("architectures") or ["this model"])[0]
    # An embedder may name a head whose weights it lacks, and the pipeline would make those up.
    if os.path.exists(os.path.join(model_dir, "modules.json")) and "Classification" not in architecture:
        raise StartError(
            "this is a sentence-transformers model, which no pipeline pools. Load it in a model_fn, "
            "or set HF_TASK or --task to feature-extraction for a vector a token."
        )
    for ending, task in TASK_OF_ARCHITECTURE_ENDING:
        if architecture.endswith(ending):
            return task
    raise StartError(f"the task of {architecture} is not known; set HF_TASK or --task")


def model_fn(model_dir: str, context: Any) -> Any:
    task = os.environ.get("HF_TASK") or task_of(model_dir)
    from transformers import pipeline

    options: Dict[str, Any] = {}
    if os.environ.get("HF_TRUST_REMOTE_CODE", "").lower() in ("1", "true", "t", "yes", "y", "on"):
        options["trust_remote_code"] = True
    context.choose_gpu()
    gpu = context.system_properties["gpu_id"]
    return pipeline(task, model=model_dir, device=-1 if gpu is None else gpu, **options)


def decode_csv(text: str) -> Dict[str, Any]:
    import csv

    table = csv.DictReader(io.StringIO(text))
    if not {"inputs", "question", "context"}.intersection(table.fieldnames or []):
        raise ValueError("The CSV needs a header with the column inputs, or question and context.")
    rows = list(table)
    if any(None in row or None in row.values() for row in rows):
        raise ValueError("A row and the CSV's header differ in length. Quote a text that has commas.")
    return {"inputs": [row.get("inputs", row) for row in rows]}


def input_fn(body: Any, content_type: Optional[str] = base.JSON) -> Any:
    kind = base.media_type(content_type)
    if not content_type or kind in UNSTATED_TYPES:
        kind = base.JSON if re.match(r'\s*({|\[\s*["{[\d-])', base.as_text(body)) else "text/plain"
    if kind == base.JSON:
        return json.loads(base.as_text(body))
    if kind == "text/plain":
        return {"inputs": base.as_text(body)}
    if kind == base.CSV:
        return decode_csv(base.as_text(body))
    if kind in IMAGE_TYPES:
        from PIL import Image

        return {"inputs": Image.open(io.BytesIO(body)).convert("RGB")}
    if kind.startswith("audio/"):
        return {"inputs": bytes(body)}
    return base.decode(body, content_type)


def predict_fn(data: Any, model: Any) -> Any:
    if not isinstance(data, dict):
        return model(data)
    parameters = data.pop("parameters", None) or {}
    return model(data.get("inputs", data), **parameters)


def as_json_value(value: Any) -> Any:
    import base64
    import datetime

    if isinstance(value, datetime.datetime):
        return str(value)
    if type(value).__module__.startswith("PIL."):
        return base64.b64encode(encode(value, "image/png")).decode()
    return base.as_list(value)


def encode(value: Any, accept_type: str = base.JSON) -> Any:
    if accept_type == base.JSON:
        return json.dumps(
            value, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=as_json_value
        )
    if accept_type == base.CSV:
        import csv

        rows = [value] if isinstance(value, dict) else list(value)
        if not all(isinstance(row, dict) for row in rows):
            raise ValueError("This answer is not one table, so it cannot be CSV. Accept application/json.")
        text = io.StringIO()
        writer = csv.DictWriter(text, rows[0] if rows else [])
        writer.writeheader()
        writer.writerows(rows)
        return text.getvalue()
    if accept_type in IMAGE_TYPES:
        return written_bytes(lambda stream: value.save(stream, format=IMAGE_TYPES[accept_type]))
    return base.encode(value, accept_type)


def output_fn(prediction: Any, accept: str, context: Any) -> Any:
    content_type = base.first_accepted(accept, (base.JSON, base.CSV, base.NPY, *IMAGE_TYPES))
    context.set_response_content_type(0, content_type)
    return encode(prediction, content_type)


def describe_error(error: BaseException) -> Tuple[int, str, str]:
    return server_error(400, str(error))
