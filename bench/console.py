"""How soon the console's pages appear in Chromium, with 10,000 jobs and a log of a million lines."""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import common

sys.path.insert(0, str(common.ROOT / "tests/e2e"))

from browsing import chromium, go, open_console
from local_aws import LocalAws


def main() -> None:
    common.print_header("Page", "ms")
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalAws(Path(folder, "data")) as aws,
        chromium() as browser,
    ):
        script = "for step in range(1_000_000): print(f'step {step} loss={1 / (1 + step):.7f} and so on')"
        metrics = {"MetricDefinitions": [{"Name": "loss", "Regex": "loss=([0-9.]+)"}]}
        aws.run_job(script, algorithm=metrics, TrainingJobName="talkative")
        # An unmapped image ends each job at once.
        request = aws.job_request("", image="unmapped")
        for index in range(10_000):
            aws.sagemaker.create_training_job(**request | {"TrainingJobName": f"many-{index}"})
        page = open_console(browser, aws)

        def measure(title: str, path: str, action: Callable[[], object], shown: str) -> None:
            times = []
            for _ in range(5):
                go(page, "storage")
                page.get_by_text("The disk has").wait_for()
                start = time.perf_counter()
                go(page, path)
                action()
                page.wait_for_function("text => document.body.textContent.includes(text)", arg=shown)
                times.append(1000 * (time.perf_counter() - start))
            common.print_row(title, common.median_and_range(times))

        job = "jobs/training/talkative"
        measure("The jobs", "jobs", lambda: None, "many-9999")
        measure(
            "The oldest job, by name",
            "jobs",
            lambda: page.get_by_label("Name contains").fill("talk"),
            "talkative",
        )
        measure("A job, to its last line", job, lambda: None, "step 999999")
        measure(
            "The same, and a search through all lines",
            job,
            lambda: page.get_by_label("Search the log").fill("step 999000 "),
            "1 matching",
        )


if __name__ == "__main__":
    main()
