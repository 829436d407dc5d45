"""A PyTorch estimator with two channels and metrics, started without waiting and attached to later."""

import time
from pathlib import Path

import sagemaker
from sagemaker.pytorch import PyTorch

here = Path(__file__).parent
session = sagemaker.Session()
header, *rows = (here.parent / "reviews.csv").read_text().splitlines(keepends=True)
channels = {
    name: session.upload_string_as_file_body(
        "".join([header, *part]), session.default_bucket(), f"split/{name}/reviews.csv"
    )
    for name, part in {"train": rows[60:], "validation": rows[:60]}.items()
}

estimator = PyTorch(
    entry_point="train.py",
    source_dir=str(here / "source"),
    framework_version="2.5.1",
    py_version="py311",
    hyperparameters={"epochs": 20, "learning-rate": 0.05},
    metric_definitions=[
        {"Name": "train:loss", "Regex": "train_loss=([0-9.]+)"},
        {"Name": "validation:accuracy", "Regex": "val_acc=([0-9.]+)"},
    ],
    tags=[{"Key": "team", "Value": "reviews"}],
    role=sagemaker.get_execution_role(),
    instance_type="ml.c5.xlarge",
    instance_count=1,
)
estimator.fit(channels, wait=False)
job = estimator.latest_training_job
print("status:", job.describe()["TrainingJobStatus"])

# With logs, the SDK's wait takes 45 s or more unless the job has already ended.
while job.describe()["TrainingJobStatus"] == "InProgress":
    time.sleep(1)
job.wait()
print(
    "final metrics:",
    {metric["MetricName"]: metric["Value"] for metric in job.describe()["FinalMetricDataList"]},
)
print(estimator.training_job_analytics.dataframe())

attached = PyTorch.attach(job.name)
print("attached:", attached.hyperparameters()["epochs"], attached.tags, attached.model_data)
