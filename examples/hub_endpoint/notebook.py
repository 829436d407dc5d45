"""A HuggingFaceModel from the hub. It has no script, so the engine serves it."""

import json

import sagemaker
from sagemaker.huggingface import HuggingFaceModel

model = HuggingFaceModel(
    env={"HF_MODEL_ID": "dslim/bert-base-NER", "HF_TASK": "token-classification"},
    transformers_version="4.49.0",
    pytorch_version="2.6.0",
    py_version="py312",
    role=sagemaker.get_execution_role(),
)
predictor = model.deploy(1, "ml.c5.xlarge")
text = "Marie Curie left Warsaw for the University of Paris."
print(json.dumps(predictor.predict({"inputs": text, "parameters": {"aggregation_strategy": "simple"}})))
predictor.delete_model()
predictor.delete_endpoint()
