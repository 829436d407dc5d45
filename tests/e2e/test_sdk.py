"""The examples, and other code of users', through the real SageMaker SDKs."""

import json
import re
import sys

import pytest
from harness import ROOT, evaluate
from local_aws import CACHE, ROLE, LocalAws

SDK2, SDK3 = (CACHE / name / "bin/python" for name in ["sdk2", "sdk3"])
EXAMPLES = ROOT / "examples"


@pytest.fixture(scope="module")
def aws(tmp_path_factory, request):
    """Only a full run installs the PyTorch image's environment."""
    images = {} if request.config.getoption("--full") else {"pytorch-*": {"python": sys.executable}}
    settings = {"cores": 64, "memory_gb": 512, "images": images}
    with LocalAws(tmp_path_factory.mktemp("server"), settings) as server:
        yield server


def run_example(aws, python, name, **options):
    """With the SDK's waits of up to 30 s cut short."""
    hurry = (
        "import runpy, sys, time; sleep = time.sleep; time.sleep = lambda seconds: sleep(min(seconds, 0.2))"
    )
    return aws.run_as_user(
        python, "-c", f"{hurry}; runpy.run_path(sys.argv[1])", EXAMPLES / name / "notebook.py", **options
    ).stdout


def last_job(aws):
    return aws.describe(json.loads(aws.jobs("list", "--json").stdout)[0]["TrainingJobName"])


def test_a_shell_entry_point_with_a_dependency(aws):
    printed = aws.run_as_user(SDK2, EXAMPLES / "shell_estimator/notebook.py").stdout
    assert '{"data":"/opt/ml/input/data/training/reviews.csv","title":"most used words","top":3}' in printed
    assert "most used words: ['the', 'and', " in printed
    assert "the model holds ['words.txt']" in printed


@pytest.mark.full
def test_a_pytorch_estimator_with_metrics_and_attach(aws):
    printed = aws.run_as_user(SDK2, EXAMPLES / "pytorch_estimator/notebook.py").stdout
    assert "status: InProgress" in printed
    last_accuracy = float(re.search(r"epoch=19 train_loss=\S+ val_acc=([0-9.]+)", printed)[1])
    assert f"'validation:accuracy': {last_accuracy}" in printed and last_accuracy > 0.5
    assert re.search(r"0\.0 +train:loss +0\.\d+", printed)
    assert re.search(
        r"attached: 20 \[\{'Key': 'team', 'Value': 'reviews'\}\] s3://.*/output/model.tar.gz", printed
    )


@pytest.mark.full
def test_the_built_in_algorithm_on_reviews(aws, tmp_path):
    printed = run_example(aws, SDK2, "built_in")
    assert re.findall(r"'label': '(\w+)'", printed) == ["positive", "negative"]
    assert "val_acc: " in printed and "validation:accuracy" in printed
    (tmp_path / "model.tar.gz").write_bytes(aws.get(re.search(r"the model is at (\S+)", printed)[1]))
    assert evaluate(tmp_path / "model.tar.gz", EXAMPLES / "reviews.csv")["accuracy"] > 0.9


@pytest.mark.full
def test_a_pytorch_model_from_a_training_job_serves_json_lines_and_a_batch(aws):
    printed = run_example(aws, SDK2, "pytorch_endpoint")
    for step in ["endpoint:", "updated:", "batch:"]:
        assert re.search(step + ".*predicted_label.*positive.*predicted_label.*negative", printed)


def test_tabbert_is_pretrained_fine_tuned_and_deployed(aws):
    printed = run_example(aws, SDK2, "event_log")
    assert "endpoint: [True, False]" in printed and "batch: [True, False]" in printed
    assert "validation:auc" in printed


def test_a_records_handler_with_modules_and_requirements(aws):
    assert "{'score': 0.75}" in run_example(aws, SDK2, "records_endpoint")


@pytest.mark.full
def test_a_hub_model_is_native_and_agrees_with_the_pipeline(aws):
    from transformers import pipeline

    printed = run_example(aws, SDK2, "hub_endpoint")
    entities = json.loads(printed[printed.index("[{") :])
    text = "Marie Curie left Warsaw for the University of Paris."
    expected = pipeline("ner", "dslim/bert-base-NER", aggregation_strategy="simple")(text)
    # The endpoint runs in bf16 where the CPU has it.
    assert entities == [entity | {"score": pytest.approx(entity["score"], abs=0.02)} for entity in expected]
    group = aws.logs.describe_log_groups(logGroupNamePrefix="/aws/sagemaker/Endpoints/hugging")["logGroups"][
        0
    ]
    log = str(aws.logs.filter_log_events(logGroupName=group["logGroupName"])["events"])
    assert len(entities) >= 3 and "engine" in log and "Running on Python" not in log


@pytest.mark.full
def test_model_builder_of_v3(aws):
    printed = run_example(aws, SDK3, "model_builder")
    assert 'SDK: [{"label":"POSITIVE"' in printed and 'boto3: [{"label":"POSITIVE"' in printed


BUILDER = """
import sys, time
sleep = time.sleep
time.sleep = lambda seconds: sleep(min(seconds, 0.2))
from sagemaker.serve import model_builder_servers
from sagemaker.serve.builder.schema_builder import SchemaBuilder
from sagemaker.serve.model_builder import ModelBuilder
from sagemaker.serve.spec.inference_spec import InferenceSpec
from sagemaker.serve.utils.types import ModelServer
common = {"role_arn": sys.argv[1], "instance_type": "ml.m5.large"}

class Sum(InferenceSpec):
    def load(self, folder):
        return sum
    def invoke(self, numbers, model):
        return {"sum": float(model(numbers))}

builder = ModelBuilder(
    inference_spec=Sum(), schema_builder=SchemaBuilder([1], {"sum": 1.0}),
    model_server=ModelServer.TORCHSERVE,
    image_uri="763104351884.dkr.ecr.us-east-1.amazonaws.com/pytorch-inference:2.5.1-cpu-py311",
    dependencies={"auto": False}, model_path=sys.argv[2], **common,
)
builder.build()
endpoint = builder.deploy(endpoint_name="sums")
print(endpoint.invoke(body="[1, 2]", content_type="application/json", accept="application/json").body.read())

# These two would ask the hub.
card = {"pipeline_tag": "text-classification", "tags": ["pytorch"]}
ModelBuilder.get_huggingface_model_metadata = lambda *_: card
model_builder_servers._get_model_config_properties_from_hf = lambda *_: {}
model = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
builder = ModelBuilder(model=model, schema_builder=SchemaBuilder("a", "b"), **common)
builder.build()
endpoint = builder.deploy(endpoint_name="hub")
print(endpoint.invoke(body='{"inputs": "Great"}', content_type="application/json").body.read())
"""


@pytest.mark.full
def test_model_builder_with_an_inference_spec_or_a_hub_id(tmp_path):
    with LocalAws(tmp_path / "server", {"images": {"pytorch-*": {"python": SDK3}}}) as aws:
        printed = aws.run_as_user(SDK3, "-c", BUILDER, ROLE, tmp_path / "model").stdout
    assert '{"sum": 3.0}' in printed
    assert '[{"label":"POSITIVE"' in printed


@pytest.mark.full
def test_a_tensorflow_estimator_s_rules_fire_and_smdebug_draws_its_losses(aws, tmp_path):
    printed = run_example(aws, SDK2, "debugger")
    assert re.search(
        r"VanishingGradient ended with IssuesFound .*\nThe mean size of gradients/\S*dense", printed
    )
    assert re.search(r"LossNotDecreasing ended with IssuesFound .*\nloss has ", printed)
    trial = re.search(r"the tensors are at (\S+)", printed)[1]
    drawn = aws.run_as_user(
        CACHE / "smdebug/bin/python", EXAMPLES / "debugger/plot.py", trial, tmp_path / "loss.png"
    )
    assert re.search(r"drew [3-9]\d losses up to step 104", drawn.stdout) and (tmp_path / "loss.png").exists()


@pytest.mark.full
def test_a_profiled_pytorch_estimator_gets_its_report_and_runs_a_custom_rule(aws, tmp_path):
    printed = run_example(aws, SDK2, "profiler", cwd=tmp_path)
    assert "LargeGradient ended with IssuesFound RuleEvaluationConditionMet" in printed
    assert re.search(r"ProfilerReport ended with IssuesFound .*\n.*Dataloader", printed)
    assert "aten::addmm" in (tmp_path / "profiler-report.html").read_text()


NAN_RUN = """
import time, torch
model = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), 0.01)
for step in range(6000):
    if step == 43:
        print("poisoned at", time.time())
    optimizer.zero_grad()
    model(torch.full((8, 4), float("nan") if step >= 43 else 1.0)).pow(2).mean().backward()
    optimizer.step()
    time.sleep(0.02)
"""

STOP_ON_NAN = """
from sagemaker.debugger import Rule, rule_configs
from sagemaker.pytorch import PyTorch
rule = Rule.sagemaker(rule_configs.exploding_tensor(), actions=rule_configs.StopTraining())
place = {"role": "Any", "instance_type": "ml.m5.large", "instance_count": 1}
PyTorch("train.py", "2.5.1", "py311", rules=[rule], **place).fit(wait=False)
"""


@pytest.mark.full
def test_a_nan_run_is_stopped_by_its_rule(aws, tmp_path):
    (tmp_path / "train.py").write_text(NAN_RUN)
    aws.run_as_user(SDK2, "-c", STOP_ON_NAN, cwd=tmp_path)
    job = aws.wait(last_job(aws)["TrainingJobName"])
    assert job["TrainingJobStatus"] == "Stopped"
    assert "ExplodingTensor at step 43 " in job["DebugRuleEvaluationStatuses"][0]["StatusDetails"]
    poisoned = float(aws.log_of(job["TrainingJobName"])[-1].removeprefix("poisoned at"))
    print("from the first NaN to Stopped, s:", job["TrainingEndTime"].timestamp() - poisoned)


def test_model_trainer_of_v3(aws):
    result = aws.run_as_user(SDK3, EXAMPLES / "model_trainer/notebook.py")
    assert "120 of 360 reviews are positive" in re.sub(r"\s+", " ", result.stdout + result.stderr)
    model = aws.unpacked(last_job(aws)["ModelArtifacts"]["S3ModelArtifacts"])
    assert model == {"report.txt": b"120 of 360 reviews are positive"}


FAILING = {
    SDK2: """
from sagemaker.pytorch import PyTorch
PyTorch("train.py", "2.5.1", "py311", role="Any", instance_type="ml.m5.large", instance_count=1).fit()
""",
    SDK3: """
from sagemaker.core.training.configs import SourceCode
from sagemaker.train.model_trainer import ModelTrainer
ModelTrainer(training_image="plain", source_code=SourceCode(source_dir=".", entry_script="train.py")).train()
""",
}


@pytest.mark.parametrize("python", FAILING, ids=["v2", "v3"])
def test_a_failing_script_raises_with_its_last_lines(aws, python, tmp_path):
    (tmp_path / "train.py").write_text("print('loading')\nraise ValueError('no column named rating')")
    result = aws.run_as_user(python, "-c", FAILING[python], check=False, cwd=tmp_path)
    job = last_job(aws)
    assert result.returncode == 1 and "no column named rating" in result.stdout + result.stderr
    assert (
        job["TrainingJobStatus"] == "Failed" and "ValueError: no column named rating" in job["FailureReason"]
    )


def test_clary_env_keeps_the_user_s_own_settings(aws):
    """The guard is the user's sitecustomize here, so it runs only if Clary's passes control on."""
    check = """
import os, pathlib, sitecustomize
assert hasattr(sitecustomize, "refuse_other_hosts")
settings = pathlib.Path.home() / ".config/sagemaker/config.yaml"
settings.parent.mkdir(parents=True)
bucket = "SageMaker: {PythonSDK: {Modules: {Session: {DefaultS3Bucket: mine}}}}"
settings.write_text("SchemaVersion: '1.0'\\n" + bucket)
import sagemaker
session = sagemaker.Session()
opted_out = session.sagemaker_config["SageMaker"]["PythonSDK"]["Modules"]["TelemetryOptOut"]
print(session.default_bucket(), session.account_id(), opted_out)
"""
    assert aws.run_as_user(SDK2, "-c", check).stdout.endswith("mine 000000000000 True\n")


def test_the_guard_stops_a_client_before_it_looks_a_host_up(aws):
    with pytest.raises(AssertionError, match="tried to reach guard.invalid"):
        aws.run_as_user(sys.executable, "-c", "import sys; sys.audit('socket.getaddrinfo', 'guard.invalid')")


ALL_REDUCE = """
import os, pathlib, sys, time
import boto3, torch, torch.distributed as dist

if "RANK" in os.environ:
    dist.init_process_group("gloo")
else:
    hosts = eval(os.environ["SM_HOSTS"])
    dist.init_process_group("gloo", rank=hosts.index(os.environ["SM_CURRENT_HOST"]), world_size=len(hosts))
# Both jobs hold their ports until the other has its own.
s3 = boto3.client("s3")
s3.put_object(Bucket="tests", Key=f"gloo/{os.environ['TRAINING_JOB_NAME']}")
while s3.list_objects_v2(Bucket="tests", Prefix="gloo/")["KeyCount"] < 2:
    time.sleep(0.1)
total = torch.tensor(float(sys.argv[2]) + dist.get_rank())
dist.all_reduce(total)
print("port", os.environ["MASTER_PORT"], "total", total.item())
dist.destroy_process_group()
"""


@pytest.mark.full
def test_two_distributed_jobs_at_once_on_one_port(aws):
    by_hand = aws.start_job(ALL_REDUCE, hyperparameters={"base": 10}, instances=2)
    launched = aws.start_job(
        ALL_REDUCE, hyperparameters={"base": 100, "sagemaker_torch_distributed_enabled": True}, instances=2
    )
    for name, total in [(by_hand, 21), (launched, 201)]:
        assert aws.wait(name, 300)["TrainingJobStatus"] == "Completed", aws.log_of(name)
        assert aws.log_of(name).count(f"port 7777 total {total}.0") == 2
