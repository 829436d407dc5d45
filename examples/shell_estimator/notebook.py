"""A generic Estimator with a shell entry point, a dependency and hard-coded /opt/ml paths."""

import tarfile
import tempfile
from pathlib import Path

import sagemaker
from sagemaker.estimator import Estimator
from sagemaker.s3 import S3Downloader

here = Path(__file__).parent
session = sagemaker.Session()
data = session.upload_data(str(here.parent / "reviews.csv"), key_prefix="reviews")

estimator = Estimator(
    image_uri=sagemaker.image_uris.retrieve(
        "pytorch", session.boto_region_name, "2.5.1", "py311", "ml.m5.large", image_scope="training"
    ),
    entry_point="run.sh",
    source_dir=str(here / "source"),
    dependencies=[str(here / "toolbox")],
    hyperparameters={"data": "/opt/ml/input/data/training/reviews.csv", "title": "most used words", "top": 3},
    role=sagemaker.get_execution_role(),
    instance_type="ml.m5.large",
    instance_count=1,
)
estimator.fit(data)

with tempfile.TemporaryDirectory() as folder:
    S3Downloader.download(estimator.model_data, folder)
    with tarfile.open(Path(folder, "model.tar.gz")) as archive:
        print("the model holds", archive.getnames())
