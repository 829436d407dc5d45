"""Models, endpoints and invocations through plain boto3."""

import json

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from local_aws import PLAIN_IMAGE, ROLE, archive_of, wait_until


def files_of(folder, prefix=""):
    return {
        prefix + str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


def create_model(aws, files=None, image=PLAIN_IMAGE, env=None, **fields):
    """`files` may be the text of code/inference.py."""
    name = f"model-{next(aws.serials)}"
    container = {"Image": image, "Environment": {"SAGEMAKER_MODEL_SERVER_WORKERS": "1"} | (env or {})}
    if files is not None:
        files = {"code/inference.py": files} if isinstance(files, str) else files
        container["ModelDataUrl"] = aws.put(f"{name}/model.tar.gz", archive_of(files))
    aws.sagemaker.create_model(ModelName=name, ExecutionRoleArn=ROLE, PrimaryContainer=container, **fields)
    return name


def variant(model, name="AllTraffic", **fields):
    return {
        "VariantName": name,
        "ModelName": model,
        "InstanceType": "ml.m5.large",
        "InitialInstanceCount": 1,
    } | fields


def create_config(aws, *variants):
    name = f"config-{next(aws.serials)}"
    variants = [variant(item) if isinstance(item, str) else item for item in variants]
    aws.sagemaker.create_endpoint_config(EndpointConfigName=name, ProductionVariants=variants)
    return name


class Endpoint:
    def __init__(self, aws, *variants):
        self.aws = aws
        self.name = f"endpoint-{next(aws.serials)}"
        self.runtime = aws.client("sagemaker-runtime")
        aws.sagemaker.create_endpoint(
            EndpointName=self.name, EndpointConfigName=create_config(aws, *variants)
        )

    def __enter__(self):
        assert self.settle()["EndpointStatus"] == "InService", self.describe()
        return self

    def __exit__(self, *failure):
        self.aws.sagemaker.delete_endpoint(EndpointName=self.name)

    def describe(self):
        return self.aws.sagemaker.describe_endpoint(EndpointName=self.name)

    def settle(self, seconds=120):
        wait_until(lambda: self.describe()["EndpointStatus"] in {"InService", "Failed"}, seconds)
        return self.describe()

    def update(self, *variants, **fields):
        config = create_config(self.aws, *variants)
        self.aws.sagemaker.update_endpoint(EndpointName=self.name, EndpointConfigName=config, **fields)
        return self.settle()

    def call(self, body=b"{}", **fields):
        return self.runtime.invoke_endpoint(EndpointName=self.name, Body=body, **fields)

    def ask(self, value=None, **fields):
        return json.load(self.call(json.dumps(value), ContentType="application/json", **fields)["Body"])

    def signed_request(self, value):
        """The bytes of an invocation, to send without waiting for a client."""
        url = f"{self.aws.endpoint}/endpoints/{self.name}/invocations"
        request = AWSRequest("POST", url, {"Host": f"127.0.0.1:{self.aws.port}"}, json.dumps(value).encode())
        SigV4Auth(Credentials(self.aws.access_key, self.aws.secret_key), "sagemaker", "us-east-1").add_auth(
            request
        )
        headers = "".join(f"{name}: {text}\r\n" for name, text in request.prepare().headers.items())
        return f"POST {url.removeprefix(self.aws.endpoint)} HTTP/1.1\r\n{headers}\r\n".encode() + request.data

    def log(self):
        pages = self.aws.logs.get_paginator("filter_log_events").paginate(
            logGroupName=f"/aws/sagemaker/Endpoints/{self.name}"
        )
        return "\n".join(event["message"] for page in pages for event in page["events"])
