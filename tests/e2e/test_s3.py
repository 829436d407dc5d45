"""S3 as boto3 and the AWS CLI use it."""

import base64
import hashlib
import io
import itertools
import random
import re
import zlib
from datetime import timedelta
from pathlib import Path

import pytest
import urllib3
from awscrt import checksums
from botocore.config import Config
from botocore.exceptions import ClientError
from local_aws import LocalAws, wait_until

MIB = 1 << 20
SERIALS = itertools.count()
DIGESTS = {
    "CRC32": lambda data: zlib.crc32(data).to_bytes(4),
    "CRC32C": lambda data: checksums.crc32c(data).to_bytes(4),
    "CRC64NVME": lambda data: checksums.crc64nvme(data).to_bytes(8),
    "SHA1": lambda data: hashlib.sha1(data).digest(),
    "SHA256": lambda data: hashlib.sha256(data).digest(),
}
AWKWARD_KEYS = [
    "a b+c%20&=?#.txt",
    "../../outside",
    "/lead//double/./",
    "日本語/é",
    "<x>'\"",
    " ",
    "k" * 1024,
]


def checksum(algorithm, data):
    return base64.b64encode(DIGESTS[algorithm](data)).decode()


def noise(size):
    return random.Random(size).randbytes(size)


def error_of(call, **arguments):
    with pytest.raises(ClientError) as caught:
        call(**arguments)
    return caught.value.response["Error"]


def code_of(call, **arguments):
    return error_of(call, **arguments)["Code"]


@pytest.fixture
def s3(aws):
    return aws.s3


@pytest.fixture
def bucket(s3):
    name = f"bucket-{next(SERIALS)}"
    s3.create_bucket(Bucket=name)
    return name


@pytest.fixture
def at(bucket):
    return {"Bucket": bucket, "Key": "object"}


def test_buckets(aws, s3, bucket):
    assert "CreationDate" in next(entry for entry in s3.list_buckets()["Buckets"] if entry["Name"] == bucket)
    assert s3.get_bucket_location(Bucket=bucket)["LocationConstraint"] is None
    s3.head_bucket(Bucket=bucket, ExpectedBucketOwner="000000000000")
    assert code_of(s3.head_bucket, Bucket=bucket, ExpectedBucketOwner="111111111111") == "403"
    assert code_of(s3.create_bucket, Bucket="Not_Valid") == "InvalidBucketName"
    elsewhere = aws.client("s3", region_name="eu-west-1")
    configuration = {"LocationConstraint": "eu-west-1"}
    assert (
        code_of(elsewhere.create_bucket, Bucket=bucket, CreateBucketConfiguration=configuration)
        == "BucketAlreadyOwnedByYou"
    )
    s3.put_object(Bucket=bucket, Key="a")
    assert code_of(s3.delete_bucket, Bucket=bucket) == "BucketNotEmpty"
    s3.delete_object(Bucket=bucket, Key="a")
    s3.delete_bucket(Bucket=bucket)
    # The SageMaker SDK creates its default bucket only on these very words.
    assert error_of(s3.head_bucket, Bucket=bucket) == {"Code": "404", "Message": "Not Found"}
    assert code_of(s3.put_object, Bucket=bucket, Key="a", Body=noise(4 * MIB)) == "NoSuchBucket"


def test_an_object_keeps_its_headers(s3, at):
    described = {"ContentType": "text/html", "ContentEncoding": "gzip", "Metadata": {"note": "two  spaces"}}
    s3.put_object(**at, Body=b"hello", ServerSideEncryption="aws:kms", **described)
    answer = s3.get_object(**at)
    assert answer["Body"].read() == b"hello"
    assert answer["ETag"] == f'"{hashlib.md5(b"hello").hexdigest()}"'
    assert described.items() <= answer.items()
    assert described.items() <= s3.head_object(**at).items()
    headers = answer["ResponseMetadata"]["HTTPHeaders"]
    assert (headers["x-content-type-options"], headers["content-security-policy"]) == ("nosniff", "sandbox")
    assert s3.get_object(**at, ResponseContentType="text/csv")["ContentType"] == "text/csv"
    assert code_of(s3.put_object, **at, Metadata={"long": "x" * 3000}) == "MetadataTooLarge"


def test_any_key_is_only_a_name(s3, bucket):
    for key in AWKWARD_KEYS:
        s3.put_object(Bucket=bucket, Key=key, Body=key.encode())
        s3.copy_object(Bucket=bucket, Key="copy", CopySource={"Bucket": bucket, "Key": key})
        assert s3.get_object(Bucket=bucket, Key="copy")["Body"].read() == key.encode()
    keys = sorted([*AWKWARD_KEYS, "copy"])
    assert [entry["Key"] for entry in s3.list_objects_v2(Bucket=bucket)["Contents"]] == keys
    deleted = s3.delete_objects(Bucket=bucket, Delete={"Objects": [{"Key": key} for key in keys]})["Deleted"]
    assert [entry["Key"] for entry in deleted] == keys
    assert s3.list_objects_v2(Bucket=bucket)["KeyCount"] == 0
    assert code_of(s3.put_object, Bucket=bucket, Key="k" * 1025) == "KeyTooLongError"
    assert code_of(s3.get_object, Bucket=bucket, Key="missing\x01") == "NoSuchKey"


def test_ranges_and_conditions(s3, at):
    etag = s3.put_object(**at, Body=b"0123456789", IfNoneMatch="*")["ETag"]
    part = s3.get_object(**at, Range="bytes=2-4", IfMatch=etag)
    assert (part["Body"].read(), part["ContentRange"]) == (b"234", "bytes 2-4/10")
    assert code_of(s3.get_object, **at, Range="bytes=10-") == "InvalidRange"
    assert code_of(s3.get_object, **at, IfMatch='"other"') == "PreconditionFailed"
    assert code_of(s3.get_object, **at, IfNoneMatch=etag) == "304"
    assert code_of(s3.get_object, **at, IfModifiedSince=part["LastModified"]) == "304"
    assert (
        code_of(s3.get_object, **at, IfUnmodifiedSince=part["LastModified"] - timedelta(seconds=1))
        == "PreconditionFailed"
    )
    assert code_of(s3.put_object, **at, IfNoneMatch="*") == "PreconditionFailed"
    assert code_of(s3.put_object, **at, IfMatch='"other"') == "PreconditionFailed"
    s3.put_object(**at, Body=b"", IfMatch=etag)
    assert s3.get_object(**at)["Body"].read() == b""


@pytest.mark.parametrize("operation", ["list_objects", "list_objects_v2"])
def test_listing_pages_through_keys_and_folders(s3, bucket, operation):
    for key in ["o", "p/a +", "p/b c/1", "p/b c/2", "p/d/1", "p/e", "q"]:
        s3.put_object(Bucket=bucket, Key=key)
    pages = s3.get_paginator(operation).paginate(
        Bucket=bucket, Prefix="p/", Delimiter="/", PaginationConfig={"PageSize": 1}
    )
    assert list(pages.search("Contents[].Key || CommonPrefixes[].Prefix")) == [
        "p/a +",
        "p/b c/",
        "p/d/",
        "p/e",
    ]


def test_copies(s3, bucket, at):
    s3.put_object(**at, Body=b"data", Metadata={"a": "1"})
    copy = {"Bucket": bucket, "Key": "copy"}
    s3.copy_object(**copy, CopySource=at)
    assert s3.head_object(**copy)["Metadata"] == {"a": "1"}
    assert code_of(s3.copy_object, **at, CopySource=at) == "InvalidRequest"
    assert code_of(s3.copy_object, **copy, CopySource=at, CopySourceIfMatch='"other"') == "PreconditionFailed"
    s3.copy_object(
        **copy, CopySource=copy, MetadataDirective="REPLACE", Metadata={"b": "2"}, ChecksumAlgorithm="SHA1"
    )
    s3.delete_object(**at)
    answer = s3.get_object(**copy)
    assert (answer["Body"].read(), answer["Metadata"], answer["ChecksumSHA1"]) == (
        b"data",
        {"b": "2"},
        checksum("SHA1", b"data"),
    )


@pytest.mark.parametrize("algorithm", DIGESTS)
def test_checksums_are_verified_and_returned(s3, at, algorithm):
    data, member = noise(100_003), f"Checksum{algorithm}"
    assert s3.put_object(**at, Body=data, ChecksumAlgorithm=algorithm)[member] == checksum(algorithm, data)
    assert code_of(s3.put_object, **at, Body=b"other", **{member: checksum(algorithm, data)}) == "BadDigest"
    answer = s3.get_object(**at)
    assert (answer["Body"].read(), answer[member]) == (data, checksum(algorithm, data))


def test_content_md5_is_verified(s3, at):
    digest = base64.b64encode(hashlib.md5(b"data").digest()).decode()
    s3.put_object(**at, Body=b"data", ContentMD5=digest)
    assert code_of(s3.put_object, **at, Body=b"else", ContentMD5=digest) == "BadDigest"


def test_aws_chunked_bodies(aws, at):
    def use_a_trailer(params, **_):
        """As botocore does over https."""
        params["context"]["checksum"]["request_algorithm"]["in"] = "trailer"

    s3 = aws.client("s3")
    forms = []
    s3.meta.events.register("before-call.s3.PutObject", use_a_trailer)
    s3.meta.events.register(
        "before-send.s3.PutObject", lambda request, **_: forms.append(request.headers["X-Amz-Content-SHA256"])
    )
    data = noise(3 * MIB + 1)
    assert s3.put_object(**at, Body=data)["ChecksumCRC32"] == checksum("CRC32", data)
    assert forms == [b"STREAMING-UNSIGNED-PAYLOAD-TRAILER"]
    answer = s3.get_object(**at)
    assert answer["Body"].read() == data
    assert "ContentEncoding" not in answer


@pytest.mark.parametrize(
    "algorithm, kind", [("CRC64NVME", "FULL_OBJECT"), ("CRC32", "FULL_OBJECT"), ("SHA256", "COMPOSITE")]
)
def test_multipart_by_hand(s3, bucket, at, algorithm, kind):
    pieces, member = [noise(5 * MIB), b"end"], f"Checksum{algorithm}"
    created = s3.create_multipart_upload(
        **at, ChecksumAlgorithm=algorithm, ChecksumType=kind, ContentType="a/b"
    )
    upload = at | {"UploadId": created["UploadId"]}
    for number in (2, 1):
        s3.upload_part(**upload, PartNumber=number, Body=pieces[number - 1], ChecksumAlgorithm=algorithm)
    assert [entry["UploadId"] for entry in s3.list_multipart_uploads(Bucket=bucket)["Uploads"]] == [
        created["UploadId"]
    ]
    assert code_of(s3.head_object, **at) == "404"
    listed = (
        s3.get_paginator("list_parts").paginate(**upload, PaginationConfig={"PageSize": 1}).search("Parts")
    )
    parts = {"Parts": [{name: part[name] for name in ("PartNumber", "ETag", member)} for part in listed]}
    assert (
        code_of(
            s3.complete_multipart_upload,
            **upload,
            MultipartUpload=parts,
            **{member: checksum(algorithm, b"")},
        )
        == "BadDigest"
    )
    done = s3.complete_multipart_upload(**upload, MultipartUpload=parts)

    whole = b"".join(pieces)
    composite = checksum(algorithm, b"".join(map(DIGESTS[algorithm], pieces))) + "-2"
    assert done[member] == (composite if kind == "COMPOSITE" else checksum(algorithm, whole))
    assert (
        done["ETag"]
        == '"' + hashlib.md5(b"".join(hashlib.md5(piece).digest() for piece in pieces)).hexdigest() + '-2"'
    )
    answer = s3.get_object(**at)
    assert (answer["Body"].read() == whole, answer["ContentType"], answer["ChecksumType"]) == (
        True,
        "a/b",
        kind,
    )
    assert s3.get_object(**at, Range="bytes=-5")["Body"].read() == whole[-5:]
    assert code_of(s3.abort_multipart_upload, **upload) == "NoSuchUpload"


def test_managed_transfers(s3, bucket, at):
    data = noise(17 * MIB)
    s3.upload_fileobj(io.BytesIO(data), **at)
    s3.copy(at, bucket, "copy")
    received = io.BytesIO()
    s3.download_fileobj(bucket, "copy", received)
    assert received.getvalue() == data


def test_the_cli(aws, bucket, tmp_path):
    files = {"large.bin": noise(9 * MIB), "deep/a b+.txt": b"text", "empty": b""}
    for name, content in files.items():
        (tmp_path / "up" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "up" / name).write_bytes(content)
    aws.cli("s3", "sync", tmp_path / "up", f"s3://{bucket}/one")
    aws.cli("s3", "mv", "--recursive", f"s3://{bucket}/one", f"s3://{bucket}/two")
    aws.cli("s3", "cp", "--recursive", f"s3://{bucket}/two", tmp_path / "down")
    assert {name: (tmp_path / "down" / name).read_bytes() for name in files} == files
    url = aws.cli("s3", "presign", f"s3://{bucket}/two/deep/a b+.txt").stdout.strip()
    assert urllib3.request("GET", url).data == b"text"
    aws.cli("s3", "rb", "--force", f"s3://{bucket}")
    assert code_of(aws.s3.head_bucket, Bucket=bucket) == "404"


@pytest.mark.parametrize("version", [None, "s3v4"])
def test_presigned_urls(aws, bucket, version):
    s3 = aws.client("s3", config=Config(signature_version=version))
    at = {"Bucket": bucket, "Key": "a b+é/~(1).txt"}
    url = s3.generate_presigned_url("put_object", at | {"ContentType": "text/plain", "Metadata": {"a": "1"}})
    headers = {"Content-Type": "text/plain"} | ({"x-amz-meta-a": "1"} if version else {})
    assert urllib3.request("PUT", url, body=b"data", headers=headers).status == 200
    answer = urllib3.request(
        "GET",
        s3.generate_presigned_url(
            "get_object", at | {"ResponseContentDisposition": "attachment; filename=a"}
        ),
    )
    assert (answer.data, answer.headers["x-amz-meta-a"], answer.headers["Content-Disposition"]) == (
        b"data",
        "1",
        "attachment; filename=a",
    )
    assert urllib3.request("GET", s3.generate_presigned_url("list_objects", {"Bucket": bucket})).status == 200


def test_what_is_not_implemented_is_refused_by_name(s3, bucket, at):
    s3.put_object(**at, Body=b"kept")
    refusals = {
        "?acl": error_of(s3.put_object_acl, **at, ACL="private"),
        "?tagging": error_of(s3.delete_object_tagging, **at),
        "?versioning": error_of(
            s3.put_bucket_versioning, Bucket=bucket, VersioningConfiguration={"Status": "Enabled"}
        ),
        "?policy": error_of(s3.delete_bucket_policy, Bucket=bucket),
        "?versionId": error_of(s3.delete_object, **at, VersionId="1"),
        "?partNumber": error_of(s3.get_object, **at, PartNumber=1),
        "If-Match": error_of(s3.delete_object, **at, IfMatch='"a"'),
        "x-amz-acl": error_of(s3.put_object, **at, ACL="public-read"),
        "x-amz-object-lock-legal-hold": error_of(s3.put_object, **at, ObjectLockLegalHoldStatus="ON"),
        "encryption-customer": error_of(
            s3.put_object, **at, SSECustomerAlgorithm="AES256", SSECustomerKey="k" * 32
        ),
    }
    for name, error in refusals.items():
        assert (error["Code"], name in error["Message"]) == ("NotImplemented", True), error
    assert s3.get_object(**at)["Body"].read() == b"kept"


@pytest.mark.parametrize("size", [200 * MIB, pytest.param(2049 * MIB, marks=pytest.mark.full)])
def test_a_large_object_takes_little_memory_and_frees_its_disk(tmp_path, size):
    with (tmp_path / "large").open("w+b") as file, LocalAws(tmp_path / "data") as aws:
        file.truncate(size)
        at = {"Bucket": "large", "Key": "object"}
        aws.s3.create_bucket(Bucket="large")
        aws.s3.put_object(**at, Body=file)
        # botocore holds the bytes to their checksum.
        assert sum(map(len, aws.s3.get_object(**at)["Body"].iter_chunks(MIB))) == size
        aws.s3.upload_file(file.name, **at)
        peak = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{aws.process.pid}/status").read_text())
        aws.s3.delete_object(**at)
        wait_until(lambda: not any((aws.data_dir / "objects").iterdir()), 10)
        if "libasan" in Path(f"/proc/{aws.process.pid}/maps").read_text():
            pytest.skip("peak memory says nothing under AddressSanitizer; the rest passed")
        assert int(peak[1]) < 100_000
