"""Clary's own engine as a built-in algorithm: no script, and no Python in the job."""

from pathlib import Path

import sagemaker
from sagemaker.estimator import Estimator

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
