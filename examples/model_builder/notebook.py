"""SDK v3's ModelBuilder, and then plain boto3 with no Content-Type."""

import json

import boto3
from sagemaker.core.helper.session_helper import get_execution_role
from sagemaker.serve.model_builder import ModelBuilder

builder = ModelBuilder(
    image_uri="763104351884.dkr.ecr.us-east-1.amazonaws.com/"
    "huggingface-pytorch-inference:2.6.0-transformers4.49.0-cpu-py312-ubuntu22.04",
    env_vars={"HF_MODEL_ID": "distilbert/distilbert-base-uncased-finetuned-sst-2-english"},
    role_arn=get_execution_role(),
    instance_type="ml.c5.xlarge",
)
builder.build()
endpoint = builder.deploy(endpoint_name="sentiment")
body = json.dumps({"inputs": "Fits well and looks great"})
print("SDK:", endpoint.invoke(body=body, content_type="application/json").body.read().decode())

answer = boto3.client("sagemaker-runtime").invoke_endpoint(EndpointName="sentiment", Body=body)
print("boto3:", answer["Body"].read().decode())
endpoint.delete()
