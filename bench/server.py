"""The server's start-up, request, storage and log rates, with moto beside it for DescribeTrainingJob.

Request rates come from wrk, repeating one signed request, so that no Python client limits them.
"""

import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import common

sys.path.insert(0, str(common.ROOT / "tests/e2e"))

from local_aws import BUCKET, LocalAws, wait_until

ROUNDS = 5


def requests_per_second(call: Any, client: Any) -> float:
    sent = []
    client.meta.events.register("before-send", lambda request, **_: sent.append(request), unique_id="capture")
    call()
    client.meta.events.unregister("before-send", unique_id="capture")
    request = sent[-1]
    lines = ['wrk.method = "POST"', f"wrk.body = [==[{request.body.decode()}]==]"]
    for name, value in request.headers.items():
        if name.lower() not in {"content-length", "host"}:
            lines.append(
                f'wrk.headers["{name}"] = [==[{value.decode() if isinstance(value, bytes) else value}]==]'
            )
    with tempfile.NamedTemporaryFile("w") as script:
        print(*lines, sep="\n", file=script, flush=True)
        report = subprocess.check_output(
            ["wrk", "-t1", "-c4", "-d1s", "-s", script.name, request.url], text=True
        )
    assert "Non-2xx" not in report, report
    return float(report.split("Requests/sec:")[1].split()[0])


def describe_rate(client: Any, name: str) -> float:
    return requests_per_second(lambda: client.describe_training_job(TrainingJobName=name), client)


def time_to_first_line(aws: LocalAws) -> None:
    delays = []
    for _ in range(20):
        request = aws.job_request("import time; print(time.time())")
        start = time.time()
        aws.sagemaker.create_training_job(**request)
        time.sleep(0.5)
        delays.append(
            1000 * (float(aws.log_of(aws.wait(request["TrainingJobName"])["TrainingJobName"])[-1]) - start)
        )
    common.print_row("CreateTrainingJob to the script's first line, ms", common.median_and_range(delays))


def describe_beside_moto(aws: LocalAws) -> None:
    request = aws.job_request("")
    aws.sagemaker.create_training_job(**request)
    name = aws.wait(request["TrainingJobName"])["TrainingJobName"]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
            moto = aws.client("sagemaker", endpoint_url=f"http://127.0.0.1:{port}")
            moto.create_training_job(**request)
            rates = [(describe_rate(aws.sagemaker, name), describe_rate(moto, name)) for _ in range(ROUNDS)]
        finally:
            server.terminate()
    ours, theirs = (statistics.median(side) for side in zip(*rates, strict=True))
    common.print_row("DescribeTrainingJob a second", f"{ours:,.0f}; moto {theirs:,.0f}; {ours / theirs:.0f}x")


def large_object(aws: LocalAws, folder: Path) -> None:
    block = os.urandom(1 << 20)
    with open(folder / "up", "wb") as file:
        file.writelines([block] * 2048)
    os.sync()
    start = time.perf_counter()
    aws.s3.upload_file(str(folder / "up"), BUCKET, "large")
    middle = time.perf_counter()
    aws.s3.download_file(BUCKET, "large", str(folder / "down"))
    end = time.perf_counter()
    subprocess.run(["cmp", folder / "up", folder / "down"], check=True)
    peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{aws.process.pid}/status").read_text())[0]
    figures = (
        f"up {middle - start:.1f} s, down {end - middle:.1f} s; the server's peak {int(peak) / 1000:.0f} MB"
    )
    common.print_row("A 2 GiB object through boto3", figures)


def log_rate(aws: LocalAws) -> None:
    count = 1_000_000
    script = f"""
import os, sys, time
def rate(file):
    start = time.perf_counter()
    for step in range({count}):
        os.write(file, b"epoch 3 step %d loss=0.4213 and a few more words of output\\n" % step)
    return {count} / (time.perf_counter() - start)
print(rate(1), rate(os.open("/tmp/plain-file", os.O_WRONLY | os.O_CREAT)))
"""
    job = aws.run_job(script, algorithm={"MetricDefinitions": [{"Name": "loss", "Regex": "loss=([0-9.]+)"}]})
    lines = aws.jobs("logs", job["TrainingJobName"]).stdout.splitlines()
    assert len(lines) == count + 2
    logged, plain = map(float, lines[-1].split())
    common.print_row("Log lines a second, each a metric", f"{logged:,.0f}; {plain:,.0f} to a plain file")


def many_jobs(aws: LocalAws) -> None:
    # An unmapped image ends each job at once.
    request = aws.job_request("", image="unmapped")
    client = aws.sagemaker
    for first, end in [(0, 1000), (1000, 10_000)]:
        for index in range(first, end):
            client.create_training_job(**request | {"TrainingJobName": f"many-{index}"})
        rates = [
            (requests_per_second(client.list_training_jobs, client), describe_rate(client, "many-500"))
            for _ in range(ROUNDS)
        ]
        listed, described = (statistics.median(side) for side in zip(*rates, strict=True))
        common.print_row(
            f"List and Describe a second, at {end:,} jobs", f"{listed:,.0f} and {described:,.0f}"
        )


def main() -> None:
    common.print_header("Work", "Result")
    common.WORK.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=common.WORK) as folder, LocalAws(Path(folder, "data")) as aws:
        time_to_first_line(aws)
        describe_beside_moto(aws)
        large_object(aws, Path(folder))
        log_rate(aws)
        many_jobs(aws)


if __name__ == "__main__":
    main()
