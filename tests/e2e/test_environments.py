"""Real installs, through real jobs. The environments are kept between runs."""

import shutil

import pytest
from local_aws import LocalAws

pytestmark = pytest.mark.full

needs_micromamba = pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")

REGISTRY = "763104351884.dkr.ecr.us-east-1.amazonaws.com"
PYTORCH = f"{REGISTRY}/pytorch-training:2.5.1-cpu-py311"


def log_of_completed(aws, job):
    log = aws.log_of(job["TrainingJobName"])
    assert job["TrainingJobStatus"] == "Completed", log[-30:]
    return log


@needs_micromamba
def test_a_pytorch_image_has_its_versions_and_no_cuda(tmp_path):
    script = """
import sys, boto3, pandas, sklearn, torch, torchvision
print("found", sys.version_info[:2], torch.__version__[:5], torch.version.cuda, torch.ones(2).numpy().sum())
"""
    with LocalAws(tmp_path) as aws:
        log = log_of_completed(aws, aws.run_job(script, image=PYTORCH))
    assert "found (3, 11) 2.5.1 None 2.0" in log
    assert not any("in place of" in line for line in log)


@needs_micromamba
def test_requirements_reach_torchrun_and_no_other_job(tmp_path):
    script = """
import subprocess
subprocess.run(["torchrun", "--master-addr=127.0.0.1", "--master-port=29761", "worker.py"], check=True)
"""
    worker = "import tqdm; print('tqdm is', tqdm.__version__)"
    with LocalAws(tmp_path) as aws:
        files = {"worker.py": worker, "requirements.txt": "tqdm==4.64.0"}
        assert "tqdm is 4.64.0" in log_of_completed(aws, aws.run_job(script, image=PYTORCH, files=files))
        assert "tqdm is 4.64.0" not in log_of_completed(aws, aws.run_job(worker, image=PYTORCH))


def test_tensorflow_1_is_substituted_where_its_python_is_missing(tmp_path):
    system_path = "/usr/bin:/bin"
    if any(shutil.which(name, path=system_path) for name in ("micromamba", "uv", "python3.6", "python3.7")):
        pytest.skip("the system itself can install TensorFlow 1")
    script = "import tensorflow as tf; print('sum', int(tf.reduce_sum([1, 2])))"
    with LocalAws(tmp_path, env={"PATH": system_path}) as aws:
        job = aws.run_job(script, image=f"{REGISTRY}/tensorflow-training:1.15.2-cpu-py37")
        log = log_of_completed(aws, job)
    assert "sum 3" in log
    assert "in place of 1.15.2" in log[0]
    assert any("in place of 1.15.2" in step["StatusMessage"] for step in job["SecondaryStatusTransitions"])


@needs_micromamba
def test_a_mapping_can_name_a_conda_file(tmp_path):
    file = tmp_path / "environment.yml"
    file.write_text("""
name: team
channels: [conda-forge]
dependencies:
  - python=3.10
  - pip
  - pip: [six==1.16.0]
""")
    script = "import sys, six; print('found', sys.version_info[:2], six.__version__)"
    with LocalAws(tmp_path / "data", {"images": {"team-trainer": {"conda": str(file)}}}) as aws:
        log = log_of_completed(aws, aws.run_job(script, image=f"{REGISTRY}/team-trainer:latest"))
    assert "found (3, 10) 1.16.0" in log
