"""A JSON `records` handler with a helper module, a requirements.txt and a fixed /opt/ml/model path."""

import json
import tarfile
import tempfile
from pathlib import Path

import sagemaker
from sagemaker.deserializers import JSONDeserializer
from sagemaker.pytorch import PyTorchModel
from sagemaker.serializers import JSONSerializer

with tempfile.TemporaryDirectory() as folder:
    Path(folder, "weights.json").write_text(json.dumps({"pricing": 0.5, "contact-us": 0.25}))
    with tarfile.open(Path(folder, "model.tar.gz"), "w:gz") as archive:
        archive.add(Path(folder, "weights.json"), "weights.json")
    model_data = sagemaker.Session().upload_data(f"{folder}/model.tar.gz", key_prefix="visits")

model = PyTorchModel(
    model_data=model_data,
    entry_point="inference.py",
    source_dir=str(Path(__file__).parent / "source"),
    framework_version="2.5.1",
    py_version="py311",
    role=sagemaker.get_execution_role(),
)
predictor = model.deploy(1, "ml.m5.large", serializer=JSONSerializer(), deserializer=JSONDeserializer())
print(predictor.predict({"records": [{"page": "Home"}, {"page": "Pricing"}, {"page": "Contact Us!"}]}))
predictor.delete_model()
predictor.delete_endpoint()
