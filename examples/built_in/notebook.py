"""Clary's own engine as a built-in algorithm, trained, compiled and deployed with no script and no Python."""

from pathlib import Path

import sagemaker
from sagemaker.deserializers import JSONDeserializer
from sagemaker.estimator import Estimator
from sagemaker.serializers import JSONSerializer

session = sagemaker.Session()
header, *rows = (Path(__file__).parents[1] / "reviews.csv").read_text().splitlines(keepends=True)
bucket = session.default_bucket()

estimator = Estimator(
    image_uri="clary",
    hyperparameters={
        "model": "sentence-transformers/all-MiniLM-L6-v2",
        "epochs": 5,
        "label_column": "sentiment",
    },
    role=sagemaker.get_execution_role(),
    instance_type="ml.c5.xlarge",
    instance_count=1,
)
training = session.upload_string_as_file_body("".join([header, *rows[60:]]), bucket, "built-in/train.csv")
validation = session.upload_string_as_file_body(
    "".join([header, *rows[:60]]), bucket, "built-in/held-out.csv"
)
estimator.fit({"train": training, "validation": validation})

print(estimator.training_job_analytics.dataframe())
print("the model is at", estimator.model_data)

compiled = estimator.compile_model(
    target_instance_family="ml_inf1",
    input_shape={"input_ids": [1, 128]},
    output_path=f"s3://{bucket}/compiled",
    framework="pytorch",
    framework_version="2.5",
)
predictor = compiled.deploy(1, "ml.inf1.xlarge", serializer=JSONSerializer(), deserializer=JSONDeserializer())
print(predictor.predict({"inputs": ["I love it, excellent quality", "Terrible, it broke in a day"]}))
predictor.delete_model()
predictor.delete_endpoint()
