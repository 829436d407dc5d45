"""Every route refuses what is not properly signed, and says so in its own protocol."""

import json
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest
import urllib3
from botocore import UNSIGNED
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.credentials import Credentials
from local_aws import BUCKET, wait_until
from test_s3 import error_of

CALLS = {
    "s3": ("s3", "put_object", {"Bucket": BUCKET, "Key": "signed", "Body": b"original"}),
    "sagemaker": ("json", "list_training_jobs", {"NameContains": "original"}),
    "logs": ("json", "describe_log_groups", {"logGroupNamePrefix": "original"}),
    "cloudwatch": ("json", "list_metrics", {"Namespace": "original"}),
    "sts": ("query", "get_caller_identity", {}),
    "iam": ("query", "get_role", {"RoleName": "original"}),
}
CODES = {
    "unsigned": ("AccessDenied", "MissingAuthenticationTokenException", "MissingAuthenticationToken"),
    "unknown key": ("InvalidAccessKeyId", "UnrecognizedClientException", "InvalidClientTokenId"),
    "wrong secret": ("SignatureDoesNotMatch", "InvalidSignatureException", "SignatureDoesNotMatch"),
    "old": ("RequestTimeTooSkewed", "InvalidSignatureException", "SignatureDoesNotMatch"),
    "early": ("RequestTimeTooSkewed", "InvalidSignatureException", "SignatureDoesNotMatch"),
    "changed body": ("XAmzContentSHA256Mismatch", "InvalidSignatureException", "SignatureDoesNotMatch"),
    "unsigned header": ("AccessDenied", "AccessDeniedException", "AccessDenied"),
    "another site": ("AccessDenied", "AccessDeniedException", "AccessDenied"),
}
CLIENT_OPTIONS = {
    "unsigned": {"config": Config(signature_version=UNSIGNED)},
    "unknown key": {"aws_access_key_id": "AKIAUNKNOWN"},
    "wrong secret": {"aws_secret_access_key": "wrong"},
}
CLOCK_MINUTES = {"old": -16, "early": 16}
ADDED_HEADERS = {
    "unsigned header": {"X-Amz-Meta-Added": "1"},
    "another site": {"Origin": "http://site.invalid"},
}


def clock_moved_by(minutes):
    """With awscrt installed, as it is for the checksums, botocore signs through it."""
    now = datetime.now(UTC) + timedelta(minutes=minutes)
    return mock.patch("botocore.crt.auth.get_current_datetime", return_value=now)


def post(aws, service, body, headers, unsigned_headers=None):
    request = AWSRequest("POST", aws.endpoint + "/", data=body, headers=headers)
    SigV4Auth(Credentials(aws.access_key, aws.secret_key), service, "us-east-1").add_auth(request)
    return urllib3.request(
        "POST", request.url, body=body, headers=dict(request.headers) | (unsigned_headers or {})
    )


@pytest.fixture(autouse=True)
def stored(aws):
    return aws.put("signed", b"original")


@pytest.mark.parametrize("service", CALLS)
def test_any_region_and_a_slow_clock_are_accepted(aws, service):
    _, operation, arguments = CALLS[service]
    with clock_moved_by(-14):
        answer = getattr(aws.client(service, region_name="ap-south-1"), operation)(**arguments)
    assert answer["ResponseMetadata"]["RequestId"]


@pytest.mark.parametrize("fault", CODES)
@pytest.mark.parametrize("service", CALLS)
def test_faults_are_refused(aws, stored, service, fault):
    def tamper(request, **_):
        request.headers.update(ADDED_HEADERS.get(fault, {}))
        if fault == "changed body":
            request.body = b"x" * int(request.headers["Content-Length"])

    protocol, operation, arguments = CALLS[service]
    client = aws.client(service, **CLIENT_OPTIONS.get(fault, {}))
    client.meta.events.register("before-send", tamper)
    with clock_moved_by(CLOCK_MINUTES.get(fault, 0)):
        error = error_of(getattr(client, operation), **arguments)
    assert error["Code"] == CODES[fault][["s3", "json", "query"].index(protocol)]
    assert aws.get(stored) == b"original"


@pytest.mark.parametrize("version", [None, "s3v4"])
def test_a_presigned_url_does_one_thing_for_a_time(aws, stored, version):
    def refusal(method, url, **options):
        answer = urllib3.request(method, url, **options)
        assert answer.status == 403
        return answer.data.decode()

    s3 = aws.client("s3", config=Config(signature_version=version))
    at = {"Bucket": BUCKET, "Key": "signed"}
    url = s3.generate_presigned_url("get_object", at)
    assert urllib3.request("GET", url).data == b"original"
    assert "SignatureDoesNotMatch" in refusal("DELETE", url)
    assert "SignatureDoesNotMatch" in refusal("GET", url.replace("/signed?", "/other?"))
    assert "SignatureDoesNotMatch" in refusal("GET", url.replace("Expires=", "Expires=1"))
    assert "SignatureDoesNotMatch" in refusal("GET", url + "&response-content-type=text/html")
    refusal("PUT", s3.generate_presigned_url("put_object", at), headers={"x-amz-copy-source": "tests/other"})
    with clock_moved_by(-2), mock.patch("botocore.auth.time.time", return_value=1e9):
        expired = s3.generate_presigned_url("get_object", at, ExpiresIn=60)
    assert "Request has expired" in refusal("GET", expired)


def test_only_s3_takes_presigned_urls(aws):
    answer = urllib3.request("POST", aws.client("sts").generate_presigned_url("get_caller_identity"))
    assert (answer.status, b"only S3" in answer.data) == (403, True)


def test_the_operation_must_be_signed_and_of_the_signed_service(aws):
    target = {"X-Amz-Target": "SageMaker.ListTrainingJobs"}
    assert post(aws, "sagemaker", "{}", target).status == 200
    assert (
        post(aws, "sagemaker", "{}", {}, target).json()["message"] == "the header x-amz-target is not signed"
    )
    assert post(aws, "logs", "{}", target).json()["__type"] == "UnknownOperationException"


def test_a_jobs_keys_reach_storage_while_it_runs_and_never_job_control(aws):
    script = "echo keys $AWS_ACCESS_KEY_ID $AWS_SECRET_ACCESS_KEY; sleep 99"
    name = aws.start_job(script, entry="train.sh")

    def printed_keys():
        try:
            return next((line.split()[1:] for line in aws.log_of(name) if line.startswith("keys ")), None)
        except aws.logs.exceptions.ResourceNotFoundException:
            return None

    keys = dict(zip(["aws_access_key_id", "aws_secret_access_key"], wait_until(printed_keys), strict=True))
    s3 = aws.client("s3", **keys)
    assert s3.get_object(Bucket=BUCKET, Key="signed")["Body"].read() == b"original"
    assert (
        error_of(aws.client("sagemaker", **keys).stop_training_job, TrainingJobName=name)["Code"]
        == "AccessDeniedException"
    )
    aws.sagemaker.stop_training_job(TrainingJobName=name)
    aws.wait(name)
    assert error_of(s3.list_buckets)["Code"] == "InvalidAccessKeyId"


def test_identity(aws):
    assert (
        aws.client("sts")
        .get_caller_identity()["Arn"]
        .startswith("arn:aws:sts::000000000000:assumed-role/Clary/")
    )
    assert aws.client("iam").get_role(RoleName="Any")["Role"]["Arn"] == "arn:aws:iam::000000000000:role/Any"


def test_what_is_unknown_is_refused_by_name(aws):
    assert "sagemaker:ListDomains" in error_of(aws.sagemaker.list_domains)["Message"]
    assert error_of(aws.client("iam").list_users)["Code"] == "InvalidAction"
    for service, operation in {
        "ecr": "describe_repositories",
        "sns": "list_topics",
        "lambda": "list_functions",
    }.items():
        assert f"the service {service}" in error_of(getattr(aws.client(service), operation))["Message"]
    assert "CBOR" in post(aws, "monitoring", b"\xa0", {"smithy-protocol": "rpc-v2-cbor"}).json()["message"]


def test_bodies_have_limits(aws):
    target = {"X-Amz-Target": "SageMaker.ListTrainingJobs"}
    assert (
        post(aws, "sagemaker", json.dumps({"a": "x" * (4 << 20)}), target).json()["__type"]
        == "RequestEntityTooLarge"
    )
    assert post(aws, "sagemaker", "[" * 1000, target).json()["__type"] == "SerializationException"


def test_cloudwatch_also_speaks_the_query_protocol(aws):
    def call(form):
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        return post(aws, "monitoring", f"Namespace=Form&{form}", headers).data.decode()

    call("Action=PutMetricData&MetricData.member.1.MetricName=loss&MetricData.member.1.Value=2")
    assert "<MetricName>loss</MetricName>" in call("Action=ListMetrics")
    assert "<Code>InvalidAction</Code>" in call("Action=PutDashboard")
