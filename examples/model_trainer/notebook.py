"""SDK v3's ModelTrainer."""

import logging
from pathlib import Path

from sagemaker.core.training.configs import Compute, InputData, SourceCode
from sagemaker.train.model_trainer import ModelTrainer

# The SDK shows the job's log through Python's.
logging.basicConfig(level=logging.INFO)
here = Path(__file__).parent
trainer = ModelTrainer(
    training_image="763104351884.dkr.ecr.us-east-1.amazonaws.com/pytorch-training:2.5.1-cpu-py311",
    source_code=SourceCode(source_dir=str(here / "source"), entry_script="train.py"),
    compute=Compute(instance_type="ml.m5.large", instance_count=1),
    hyperparameters={"label": "positive"},
    base_job_name="share",
)
trainer.train(
    input_data_config=[InputData(channel_name="train", data_source=str(here.parent / "reviews.csv"))]
)
