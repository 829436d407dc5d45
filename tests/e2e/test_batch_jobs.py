"""Transform and compilation jobs, through boto3."""

import csv
import gzip
import io
import json
import re
import time
from pathlib import Path

import pytest
from botocore.exceptions import ClientError
from deploying import Endpoint, create_model, files_of
from harness import clary, json_lines
from local_aws import ROLE, archive_of, wait_until
from tiny_models import reviews

UPPER = """
import os, random, time
def model_fn(folder):
    return folder
def transform_fn(model, body, content_type, accept):
    assert os.environ["SAGEMAKER_BATCH"] == "true"
    body = body if isinstance(body, str) else bytes(body).decode()
    time.sleep(random.random() * float(os.environ.get("JITTER", 0)))
    if "poison" in body:
        raise ValueError("cannot digest this")
    return str(body.count("\\n")) if "COUNT" in os.environ else body.upper()
"""


def start_transform(aws, model, objects, source=None, output=None, **fields):
    name = f"transform-{next(aws.serials)}"
    for key, content in objects.items():
        aws.put(f"{name}/in/{key}", content)
    aws.sagemaker.create_transform_job(
        TransformJobName=name,
        ModelName=model,
        TransformInput={
            "DataSource": {"S3DataSource": {"S3DataType": "S3Prefix", "S3Uri": f"s3://tests/{name}/in"}},
            "SplitType": "Line",
        }
        | (source or {}),
        TransformOutput={"S3OutputPath": f"s3://tests/{name}/out"} | (output or {}),
        TransformResources={"InstanceType": "ml.m5.large", "InstanceCount": 1},
        **fields,
    )
    return name


def results_of(aws, name):
    def describe():
        return aws.sagemaker.describe_transform_job(TransformJobName=name)

    wait_until(lambda: "TransformEndTime" in describe(), 300)
    return describe(), {
        key.split("/out/")[1]: aws.get(f"s3://tests/{key}").decode() for key in aws.keys(f"{name}/out/")
    }


def transform(aws, *arguments, **options):
    return results_of(aws, start_transform(aws, *arguments, **options))


def test_order_is_kept_with_one_output_for_each_input(aws):
    lines = "".join(f"line {index}\n" for index in range(200))
    model = create_model(aws, UPPER, env={"JITTER": "0.005", "SAGEMAKER_MODEL_SERVER_WORKERS": "4"})
    objects = {"a.txt": lines, "deep/b.txt": "\ufeffone\r\n\r\ntwo", "empty": ""}
    job, outputs = transform(aws, model, objects, BatchStrategy="SingleRecord", MaxConcurrentTransforms=4)
    assert job["TransformJobStatus"] == "Completed"
    assert outputs == {"a.txt.out": lines.upper(), "deep/b.txt.out": "ONE\nTWO\n", "empty.out": ""}
    assert "Transformed 3 of 3" in aws.jobs("logs", job["TransformJobName"], "--kind", "transform").stdout
    assert (
        aws.sagemaker.list_transform_jobs()["TransformJobSummaries"][0]["TransformJobName"]
        == job["TransformJobName"]
    )


def test_batches_fill_the_payload_limit_and_gzip_is_read(aws):
    model = create_model(aws, UPPER, env={"COUNT": "1"})
    packed = gzip.compress((b"x" * 1023 + b"\n") * 1250) * 2
    job, outputs = transform(
        aws,
        model,
        {"a.gz": packed, "cut.gz": packed[:-9]},
        {"CompressionType": "Gzip"},
        {"AssembleWith": "Line"},
        MaxPayloadInMB=1,
    )
    assert outputs == {"a.gz.out": "1024\n1024\n452\n"}
    assert re.search("ClientError: s3://.*cut.gz: its gzip data ends early", job["FailureReason"])
    job, outputs = transform(
        aws, model, {"whole": "a\n\nb\n", "large": b"x" * 1048577}, {"SplitType": "None"}, MaxPayloadInMB=1
    )
    assert outputs == {"whole.out": "3"} and "larger than MaxPayloadInMB" in job["FailureReason"]


def test_a_failed_object_gets_no_output_and_the_reason_names_its_line(aws):
    objects = {"bad": "fine\npoison\nfine\n", "good": "fine\n"}
    job, outputs = transform(
        aws,
        create_model(aws, UPPER),
        objects,
        BatchStrategy="SingleRecord",
        ModelClientConfig={"InvocationsMaxRetries": 0},
    )
    assert job["TransformJobStatus"] == "Failed" and outputs == {"good.out": "FINE\n"}
    assert re.search(r"in/bad: line 2: .*cannot digest this", job["FailureReason"], re.DOTALL)
    job, _ = transform(aws, create_model(aws, "import no_such_module"), objects)
    assert "no_such_module" in job["FailureReason"]


def test_a_transform_job_can_be_stopped(aws):
    name = start_transform(
        aws, create_model(aws, UPPER, env={"JITTER": "1"}), {"a": "x\n" * 1000}, BatchStrategy="SingleRecord"
    )
    wait_until(lambda: "TransformStartTime" in aws.sagemaker.describe_transform_job(TransformJobName=name))
    aws.sagemaker.stop_transform_job(TransformJobName=name)
    job, outputs = results_of(aws, name)
    assert job["TransformJobStatus"] == "Stopped" and not outputs


def test_the_engine_gives_a_line_for_each_record_in_every_format(aws, classifier):
    texts = [row["text"] for row in reviews(300)] + ['great, "lovely"']
    expected = [answer["label"] for answer in json_lines("predict", classifier, *texts)]
    model = create_model(aws, files_of(classifier), "clary")
    table = io.StringIO()
    csv.writer(table).writerows([text.replace(" ", "\n", 1)] for text in texts)
    for content_type, content, label_of in [
        ("text/csv", table.getvalue(), lambda answer: answer["label"]),
        ("text/plain", "\n".join(texts), lambda answer: answer["label"]),
        (
            "application/json",
            "\n".join(json.dumps({"inputs": text}) for text in texts),
            lambda answer: answer[0]["label"],
        ),
        (
            "application/jsonlines",
            "\n".join(json.dumps({"features": [text]}) for text in texts),
            lambda answer: str(answer["predicted_label"]),
        ),
    ]:
        job, outputs = transform(
            aws, model, {"a": content}, {"ContentType": content_type}, {"AssembleWith": "Line"}
        )
        assert job["TransformJobStatus"] == "Completed", job
        assert [label_of(json.loads(line)) for line in outputs["a.out"].splitlines()] == expected


def test_inputs_are_filtered_and_joined_to_their_answers(aws, classifier):
    processing = {"InputFilter": "$[1:]", "JoinSource": "Input", "OutputFilter": "$[0,-1]"}
    _, outputs = transform(
        aws,
        create_model(aws, UPPER),
        {"a": 'id1,x,"y,z"\nid2,p,q\n'},
        {"ContentType": "text/csv"},
        {"Accept": "text/csv"},
        DataProcessing=processing,
    )
    assert outputs == {"a.out": 'id1,"Y,Z"\nid2,Q\n'}
    processing = {
        "InputFilter": "$.review",
        "JoinSource": "Input",
        "OutputFilter": "$['id','SageMakerOutput']",
    }
    records = '{"id": 7, "review": "great"}\n{"id": 8, "review": "awful"}'
    model = create_model(aws, files_of(classifier), "clary")
    _, outputs = transform(
        aws, model, {"a": records}, {"ContentType": "application/jsonlines"}, DataProcessing=processing
    )
    rows = [json.loads(line) for line in outputs["a.out"].splitlines()]
    assert [(row["id"], row["SageMakerOutput"]["predicted_label"], len(row)) for row in rows] == [
        (7, 1, 2),
        (8, -1, 2),
    ]
    processing = {"InputFilter": "$[1]", "JoinSource": "Input", "OutputFilter": "$[0,2]"}
    table = {"a": '7,"great, lovely"\n8,awful'}
    _, outputs = transform(
        aws, model, table, {"ContentType": "text/csv"}, {"Accept": "text/csv"}, DataProcessing=processing
    )
    assert outputs == {"a.out": "7,1\n8,-1\n"}
    with pytest.raises(ClientError, match="filter .* is not valid"):
        start_transform(
            aws, model, {"a": records}, {"ContentType": "text/csv"}, DataProcessing={"InputFilter": "$..a"}
        )


@pytest.mark.full
def test_a_transform_s_memory_does_not_grow_with_its_input(aws):
    def peak_of(megabytes):
        name = start_transform(aws, model, {"a": (b"x" * 1023 + b"\n") * 1024 * megabytes}, MaxPayloadInMB=1)
        peak = 0
        while "TransformEndTime" not in (job := aws.sagemaker.describe_transform_job(TransformJobName=name)):
            for path in Path("/proc").glob("[0-9]*/cmdline"):
                try:
                    if f"\0transform-job\0{name}\0" in path.read_text():
                        peak = max(
                            [
                                peak,
                                *map(
                                    int, re.findall(r"VmHWM:\s*(\d+)", (path.parent / "status").read_text())
                                ),
                            ]
                        )
                except OSError:
                    continue
            time.sleep(0.01)
        assert job["TransformJobStatus"] == "Completed" and peak > 0
        return peak / 1024

    model = create_model(aws, UPPER)
    assert peak_of(500) < peak_of(50) + 20


def compile_archive(aws, files, **output):
    name = f"compile-{next(aws.serials)}"
    aws.sagemaker.create_compilation_job(
        CompilationJobName=name,
        RoleArn=ROLE,
        InputConfig={
            "S3Uri": aws.put(f"{name}/model.tar.gz", archive_of(files)),
            "DataInputConfig": '{"input0": [1, 128]}',
            "Framework": "PYTORCH",
        },
        OutputConfig={"S3OutputLocation": "s3://tests/compiled", "TargetDevice": "ml_inf1"} | output,
        StoppingCondition={"MaxRuntimeInSeconds": 900},
    )
    wait_until(
        lambda: "CompilationEndTime" in aws.sagemaker.describe_compilation_job(CompilationJobName=name), 300
    )
    return aws.sagemaker.describe_compilation_job(CompilationJobName=name)


def test_an_inferentia_target_compiles_for_this_machine_and_deploys(aws, classifier, review_file):
    options = {
        "dtype": "int64",
        "data": aws.put("sample/reviews.jsonl", review_file.read_bytes()),
        "min_agreement": 0.95,
    }
    job = compile_archive(aws, files_of(classifier), CompilerOptions=f"\n{json.dumps(options)}\n")
    assert (job["CompilationJobStatus"], job["InferenceImage"]) == ("COMPLETED", "clary"), job
    log = aws.jobs("logs", job["CompilationJobName"], "--kind", "compilation").stdout
    assert "in place of the target ml_inf1" in log and "dtype does not apply" in log
    artifact = job["ModelArtifacts"]["S3ModelArtifacts"]
    assert aws.get(artifact) == aws.get("s3://tests/compiled/model-ml_inf1.tar.gz")
    with Endpoint(aws, create_model(aws, aws.unpacked(artifact), "clary")) as endpoint:
        assert [answer["label"] for answer in endpoint.ask({"inputs": ["great", "awful"]})] == ["1", "-1"]
        assert "int8" in endpoint.log()
    assert (
        clary("deploy", job["CompilationJobName"], "--data-dir", aws.data_dir).stdout.strip()
        == job["CompilationJobName"]
    )
    listed = aws.sagemaker.list_compilation_jobs(StatusEquals="COMPLETED")["CompilationJobSummaries"]
    assert [item["CompilationJobStatus"] for item in listed] == ["COMPLETED"]


def test_a_model_that_the_engine_cannot_read_fails_to_compile(aws):
    job = compile_archive(aws, {"model.pth": "traced"})
    assert job["CompilationJobStatus"] == "FAILED" and "config.json" in job["FailureReason"]
