"""The SageMaker, Logs and CloudWatch calls, the scheduler and `clary jobs`."""

import datetime
import json
import time

import pytest
from botocore.exceptions import ClientError
from harness import clary, refusal
from local_aws import BUCKET, LocalAws, channel_of, wait_until

GROUP = "/aws/sagemaker/TrainingJobs"
SLEEP = "import time; print('up'); time.sleep(600)"


def error_of(call, **request):
    with pytest.raises(ClientError) as caught:
        call(**request)
    return caught.value.response["Error"]["Code"], caught.value.response["Error"]["Message"]


def test_a_description_tells_the_whole_story(aws):
    job = aws.run_job("", Tags=[{"Key": "a", "Value": "1"}])
    steps = job["SecondaryStatusTransitions"]
    assert [step["Status"] for step in steps] == [
        "Pending",
        "Starting",
        "Downloading",
        "Training",
        "Uploading",
        "Completed",
    ]
    assert (
        job["CreationTime"] <= job["TrainingStartTime"] <= job["TrainingEndTime"] <= job["LastModifiedTime"]
    )
    name, arn = job["TrainingJobName"], job["TrainingJobArn"]
    assert "python" in json.loads(aws.jobs("describe", name, "--json").stdout)["ClaryEnvironment"]
    aws.sagemaker.add_tags(ResourceArn=arn, Tags=[{"Key": "b", "Value": "東"}, {"Key": "c", "Value": ""}])
    aws.sagemaker.delete_tags(ResourceArn=arn, TagKeys=["c"])
    assert aws.sagemaker.list_tags(ResourceArn=arn)["Tags"] == [
        {"Key": "a", "Value": "1"},
        {"Key": "b", "Value": "東"},
    ]
    assert (
        error_of(aws.sagemaker.create_training_job, **aws.job_request("", TrainingJobName=name))[0]
        == "ResourceInUse"
    )
    assert "in status Completed" in error_of(aws.sagemaker.stop_training_job, TrainingJobName=name)[1]
    code, message = error_of(aws.sagemaker.describe_training_job, TrainingJobName="absent")
    assert code == "ValidationException" and "Requested resource not found" in message
    assert (
        aws.cli(
            "sagemaker", "describe-training-job", "--training-job-name", name, "--query", "TrainingJobStatus"
        ).stdout
        == '"Completed"\n'
    )


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"algorithm": {"TrainingInputMode": "Pipe"}}, "TrainingInputMode is Pipe"),
        ({"algorithm": {"MetricDefinitions": [{"Name": "a", "Regex": "("}]}}, "MetricDefinitions[0].Regex"),
        ({"algorithm": {"AlgorithmName": "marketplace"}}, "AlgorithmName is not supported"),
        (
            {"DebugRuleConfigurations": [{"RuleConfigurationName": "a", "RuleEvaluatorImage": "b"}]},
            "needs rule_to_invoke",
        ),
        ({"hyperparameters": {"sagemaker_mpi_enabled": True}}, "sagemaker_mpi_enabled"),
        ({"channels": {"train": f"s3://{BUCKET}/nothing-here"}}, "No S3 objects found"),
        ({"InputDataConfig": [channel_of("..", f"s3://{BUCKET}/")]}, "ChannelName"),
        ({"TrainingJobName": "../up"}, "TrainingJobName"),
        ({"OutputDataConfig": {"S3OutputPath": "s3://absent/out"}}, "does not exist"),
    ],
)
def test_what_is_not_honoured_is_refused_by_name(aws, changes, named):
    code, message = error_of(aws.sagemaker.create_training_job, **aws.job_request("", **changes))
    assert code == "ValidationException" and named in message


def test_listing_pages_sorts_and_filters(aws):
    names = [f"listed-{letter}" for letter in "cadbe"]
    for name in names:
        aws.start_job("", image="unmapped", TrainingJobName=name)
        time.sleep(0.002)

    def listed(**options):
        pages = aws.sagemaker.get_paginator("list_training_jobs").paginate(
            NameContains="listed-", PaginationConfig={"PageSize": 2}, **options
        )
        return [job["TrainingJobName"] for page in pages for job in page["TrainingJobSummaries"]]

    assert listed() == names[::-1]
    assert (
        listed(SortBy="Name", SortOrder="Ascending", StatusEquals="Failed")
        == listed(SortBy="Status")[::-1]
        == sorted(names)
    )
    assert (
        listed(CreationTimeAfter=aws.describe(names[1])["CreationTime"], SortOrder="Ascending") == names[2:]
    )
    assert listed(StatusEquals="Completed") == []


def test_jobs_wait_for_cores_and_run_in_order(tmp_path):
    with LocalAws(tmp_path, {"cores": 4, "memory_gb": 64}) as aws:

        def start(script, instance_type):
            resources = {"InstanceType": instance_type, "InstanceCount": 1, "VolumeSizeInGB": 1}
            return aws.start_job(script, ResourceConfig=resources)

        first, huge, small, cancelled = (
            start(SLEEP, "ml.m5.large"),
            start("", "ml.p4d.24xlarge"),
            start("", "ml.m5.large"),
            start("", "ml.m5.large"),
        )
        wait_until(lambda: "up" in aws.log_of(first))
        assert [aws.describe(name)["SecondaryStatus"] for name in [huge, small]] == ["Pending", "Pending"]
        aws.jobs("stop", cancelled, first)
        jobs = [aws.wait(name) for name in [first, huge, small, cancelled]]
        assert [job["TrainingJobStatus"] for job in jobs] == ["Stopped", "Completed", "Completed", "Stopped"]
        assert (
            jobs[0]["TrainingEndTime"]
            <= jobs[1]["TrainingStartTime"]
            <= jobs[1]["TrainingEndTime"]
            <= jobs[2]["TrainingStartTime"]
        )
        assert "TrainingStartTime" not in jobs[3]


def test_any_output_becomes_lines_and_metrics(aws):
    script = r"""
import sys
for step in range(1, 30001):
    print(f"step {step} loss={1 / step:.3e};")
print("loss=nan;\n")
print("on stderr", file=sys.stderr)
sys.stdout.buffer.write(b"10%\r20%\r\nbad \xff byte\n" + "東".encode() * 50000 + b"\nno line end")
"""
    metrics = [{"Name": "loss", "Regex": "loss=(.*?);"}, {"Name": "step", "Regex": r"step (\d+)"}]
    job = aws.run_job(script, algorithm={"MetricDefinitions": metrics})
    lines = aws.log_of(job["TrainingJobName"])
    assert lines[0].startswith("[clary] Running on Python 3")
    assert [line.split()[1] for line in lines[1:30001]] == [str(step) for step in range(1, 30001)]
    assert lines[30001:30006] == ["loss=nan;", "on stderr", "10%", "20%", "bad \ufffd byte"]
    assert ("".join(lines[30006:-1]), lines[-1]) == ("東" * 50000, "no line end")
    assert {metric["MetricName"]: metric["Value"] for metric in job["FinalMetricDataList"]} == {
        "loss": 3.333e-5,
        "step": 30000,
    }

    query = {
        "Namespace": GROUP,
        "MetricName": "step",
        "Dimensions": [{"Name": "TrainingJobName", "Value": job["TrainingJobName"]}],
        "StartTime": job["TrainingStartTime"],
        "EndTime": job["TrainingEndTime"] + datetime.timedelta(minutes=1),
    }
    statistics = {"SampleCount": 30000, "Average": 15000.5, "Minimum": 1, "Maximum": 30000}
    (point,) = aws.cloudwatch.get_metric_statistics(**query, Period=3600, Statistics=list(statistics))[
        "Datapoints"
    ]
    assert point.items() >= statistics.items()
    listed = aws.cloudwatch.list_metrics(Namespace=GROUP, Dimensions=query["Dimensions"])["Metrics"]
    assert sorted(metric["MetricName"] for metric in listed) == ["loss", "step"]


def test_metrics_that_a_client_puts(aws):
    start = datetime.datetime(2026, 1, 1, tzinfo=datetime.UTC)
    data = [
        {"MetricName": "m", "Timestamp": start + datetime.timedelta(seconds=40 * i), "Value": i + 1}
        for i in range(3)
    ]
    aws.cloudwatch.put_metric_data(
        Namespace="mine",
        MetricData=[*data, {"MetricName": "m", "Timestamp": start, "Values": [10], "Counts": [2]}],
    )
    points = aws.cloudwatch.get_metric_statistics(
        Namespace="mine",
        MetricName="m",
        StartTime=start,
        EndTime=start + datetime.timedelta(hours=1),
        Period=60,
        Statistics=["Sum"],
    )["Datapoints"]
    assert [((point["Timestamp"] - start).seconds, point["Sum"]) for point in points] == [(0, 23), (60, 3)]


def test_log_events_page_in_both_directions_and_merge_by_time(aws):
    aws.logs.create_log_group(logGroupName="mine")
    for stream, times in {"a": [10, 20, 20, 40], "b": [20, 30]}.items():
        aws.logs.create_log_stream(logGroupName="mine", logStreamName=stream)
        events = [{"timestamp": at, "message": f"{stream}{index}\nat {at}"} for index, at in enumerate(times)]
        aws.logs.put_log_events(logGroupName="mine", logStreamName=stream, logEvents=events)

    def page(**options):
        answer = aws.logs.get_log_events(logGroupName="mine", logStreamName="a", **options)
        return (
            [event["message"][:2] for event in answer["events"]],
            answer["nextForwardToken"],
            answer["nextBackwardToken"],
        )

    newest, end, before = page(limit=3)
    assert (newest, page(nextToken=before)[0], page(nextToken=end)[:2]) == (
        ["a1", "a2", "a3"],
        ["a0"],
        ([], end),
    )
    oldest, after, _ = page(startFromHead=True, limit=1, startTime=20)
    assert (oldest, page(nextToken=after, endTime=40)[0]) == (["a1"], ["a2"])

    def found(**options):
        pages = aws.logs.get_paginator("filter_log_events").paginate(
            logGroupName="mine", PaginationConfig={"PageSize": 1}, **options
        )
        return [event["message"][:2] for page in pages for event in page["events"]]

    assert found() == ["a0", "a1", "a2", "b0", "b1", "a3"]
    assert found(startTime=20, endTime=30, filterPattern='-a2 "at 20"') == ["a1", "b0"]
    assert found(filterPattern="?a0 ?b1") == ["a0", "b1"]
    streams = aws.logs.describe_log_streams(logGroupName="mine", orderBy="LastEventTime")["logStreams"]
    assert [(stream["logStreamName"], stream["lastEventTimestamp"]) for stream in streams] == [
        ("b", 30),
        ("a", 40),
    ]
    assert error_of(aws.logs.describe_log_streams, logGroupName="absent")[0] == "ResourceNotFoundException"
    assert (
        error_of(aws.logs.filter_log_events, logGroupName="mine", filterPattern="{$.a = 1}")[0]
        == "InvalidParameterException"
    )


def bytes_under(folder):
    return sum(
        path.stat().st_size
        for name in ["objects", "logs", "jobs"]
        for path in (folder / name).rglob("*")
        if path.is_file()
    )


def test_the_command_line_follows_describes_and_frees_the_disk(tmp_path):
    script = "sleep 0.5; echo working; head -c 1000000 /dev/urandom > /opt/ml/model/m; echo broke; exit 1"
    with LocalAws(tmp_path) as aws:
        name = aws.start_job(script, entry="run.sh", hyperparameters={"depth": 4})
        aws.put(f"{name}/output/model-evaluation.json", b"mine")
        assert "stop it first" in refusal("jobs", "rm", name, "--data-dir", tmp_path)
        followed = aws.jobs("logs", "-f", name, check=False)
        assert (followed.returncode, followed.stdout.splitlines()[1:]) == (1, ["working", "broke"])
        assert aws.jobs("list").stdout.splitlines()[1].split()[:2] == [name, "Failed"]
        assert json.loads(aws.jobs("list", "--json", "--status", "completed").stdout) == []
        described = aws.jobs("describe", name).stdout
        assert "depth" in described and "broke, exit code: 1" in described
        assert bytes_under(tmp_path) > 10**6
        aws.jobs("rm", name)
        assert (bytes_under(tmp_path), aws.keys("")) == (4, [f"{name}/output/model-evaluation.json"])
        assert "not found" in refusal("jobs", "describe", name, "--data-dir", tmp_path)
        assert "another server" in refusal("server", "--data-dir", tmp_path, "--port", 0)
    assert "clary server" in clary("jobs", "list", "--data-dir", tmp_path, check=False).stderr
