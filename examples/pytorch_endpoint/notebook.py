"""A PyTorchModel from a training job, behind an endpoint and then in a batch transform."""

import json
from pathlib import Path

import sagemaker
from sagemaker.deserializers import JSONLinesDeserializer
from sagemaker.pytorch import PyTorch, PyTorchModel
from sagemaker.s3 import S3Downloader
from sagemaker.serializers import JSONLinesSerializer

here = Path(__file__).parent
session = sagemaker.Session()
role = sagemaker.get_execution_role()
reviews = session.upload_data(str(here.parent / "reviews.csv"))
estimator = PyTorch(
    entry_point="train.py",
    source_dir=str(here.parent / "pytorch_estimator/source"),
    framework_version="2.5.1",
    py_version="py311",
    hyperparameters={"epochs": 20, "learning-rate": 0.05},
    role=role,
    instance_type="ml.c5.xlarge",
    instance_count=1,
)
estimator.fit({"train": reviews, "validation": reviews}, logs="None")

model = PyTorchModel(
    model_data=estimator.model_data,
    entry_point="inference.py",
    source_dir=str(here / "source"),
    framework_version="2.5.1",
    py_version="py311",
    role=role,
)
predictor = model.deploy(
    1, "ml.m5.large", serializer=JSONLinesSerializer(), deserializer=JSONLinesDeserializer()
)
inputs = [
    {"features": ["I love it, excellent quality"]},
    {"features": ["Terrible, it broke and I want a refund"]},
]
print("endpoint:", predictor.predict(inputs))
predictor.update_endpoint(initial_instance_count=2, instance_type="ml.m5.large")
print("updated:", predictor.predict(inputs))
predictor.delete_model()
predictor.delete_endpoint()

lines = session.upload_string_as_file_body(
    "\n".join(map(json.dumps, inputs)), session.default_bucket(), "batch/reviews.jsonl"
)
transformer = model.transformer(1, "ml.m5.large", accept="application/jsonlines", assemble_with="Line")
transformer.transform(lines, content_type="application/jsonlines", split_type="Line")
print("batch:", S3Downloader.read_file(f"{transformer.output_path}/reviews.jsonl.out").splitlines())
