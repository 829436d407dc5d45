"""A PyTorch estimator with the profiler, its report and a custom rule."""

from pathlib import Path

import sagemaker
from sagemaker.debugger import (
    CollectionConfig,
    FrameworkProfile,
    ProfilerConfig,
    ProfilerRule,
    Rule,
    rule_configs,
)
from sagemaker.pytorch import PyTorch
from sagemaker.s3 import S3Downloader

here = Path(__file__).parent
custom = Rule.custom(
    name="LargeGradient",
    image_uri="864354269164.dkr.ecr.us-east-1.amazonaws.com/sagemaker-debugger-rule-evaluator:latest",
    instance_type="ml.t3.medium",
    volume_size_in_gb=1,
    source=str(here / "large_gradient.py"),
    rule_to_invoke="LargeGradient",
    rule_parameters={"threshold": "0.001"},
    collections_to_save=[CollectionConfig("gradients", {"save_interval": "20"})],
)
estimator = PyTorch(
    entry_point="train.py",
    source_dir=str(here / "source"),
    framework_version="2.5.1",
    py_version="py311",
    profiler_config=ProfilerConfig(
        system_monitor_interval_millis=200,
        framework_profile_params=FrameworkProfile(start_step=5, num_steps=3),
    ),
    rules=[ProfilerRule.sagemaker(rule_configs.ProfilerReport()), custom],
    role=sagemaker.get_execution_role(),
    instance_type="ml.c5.xlarge",
    instance_count=1,
)
estimator.fit()
for rule in estimator.latest_training_job.rule_job_summary():
    print(rule["RuleConfigurationName"], "ended with", rule["RuleEvaluationStatus"], rule["StatusDetails"])
folder = (
    f"{estimator.output_path}{estimator.latest_training_job.name}/rule-output/ProfilerReport/profiler-output"
)
S3Downloader.download(f"{folder}/profiler-report.html", ".")
