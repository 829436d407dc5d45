"""A TensorFlow estimator with two rules. `plot.py` then draws its losses."""

from pathlib import Path

import sagemaker
from sagemaker.debugger import Rule, rule_configs
from sagemaker.tensorflow import TensorFlow

here = Path(__file__).parent
estimator = TensorFlow(
    entry_point="train.py",
    source_dir=str(here / "source"),
    framework_version="1.15.2",
    py_version="py37",
    hyperparameters={"layers": 14},
    rules=[
        Rule.sagemaker(rule_configs.vanishing_gradient()),
        Rule.sagemaker(rule_configs.loss_not_decreasing(), rule_parameters={"diff_percent": "5"}),
    ],
    role=sagemaker.get_execution_role(),
    instance_type="ml.c5.xlarge",
    instance_count=1,
)
estimator.fit(sagemaker.Session().upload_data(str(here.parent / "reviews.csv")))
for rule in estimator.latest_training_job.rule_job_summary():
    print(rule["RuleConfigurationName"], "ended with", rule["RuleEvaluationStatus"], rule["StatusDetails"])
print("the tensors are at", estimator.latest_job_debugger_artifacts_path())
