"""Trains a corpus of small runs under `clary debug`, and counts the faults found and the false alarms.

Run it with the Python of the full tests. Keras cases use CLARY_KERAS_PYTHON, or else a TensorFlow 2
environment in the development cache.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent))

import cases  # noqa: E402
from common import BUILD, DATA, ROOT, WORK, clary, print_row  # noqa: E402

# ClassImbalance, CheckInputImages and NLPSequenceRatio describe the data, and are true of many healthy runs.
RULES = ["DefaultChecks", "AllZero"]


def keras_python() -> str | None:
    cache = Path.home() / ".cache/clary-dev/environments"
    found = sorted(cache.glob("tensorflow-*/lib/*/site-packages/tensorflow-2.*"))
    return os.environ.get("CLARY_KERAS_PYTHON") or (
        str(found[0].parents[3] / "bin/python") if found else None
    )


def train(python: str, file: Path, name: str, folder: Path) -> list[dict[str, Any]]:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    variables = dict.fromkeys(["OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"], "1")
    variables |= {"PYTHONPATH": f"{HERE}:{ROOT / 'tests/e2e'}", "CLARY_TEST_DATA": str(DATA)}
    command = [python, "-c", "import cases; cases.run_one()", str(file), name]
    with (folder / "log").open("w") as log:
        result = subprocess.run(
            [
                BUILD / "clary",
                "debug",
                "--output=run",
                "--json",
                *(f"--rule={rule}" for rule in RULES),
                "--",
                *command,
            ],
            cwd=folder,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
        )
    findings = json.loads(result.stdout or "[]")
    # A fault may end its run, but a run that crashed or went unseen must not pass as healthy.
    statuses = {finding["status"] for finding in findings}
    if "IssuesFound" not in statuses and (result.returncode or "NoIssuesFound" not in statuses):
        raise RuntimeError(f"see {folder / 'log'}")
    return findings


def replay(folder: Path) -> list[dict[str, Any]]:
    settings = json.loads((folder / "run/.settings.json").read_text())
    settings.pop("profiler")
    (folder / "replay.json").write_text(json.dumps(settings | {"reports": []}))
    verdicts = map(json.loads, clary("monitor", folder / "replay.json").splitlines())
    return [verdict | {"name": settings["rules"][verdict["index"]][0]} for verdict in verdicts]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", choices=["tuning", "held_out"])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--replay", action="store_true", help="judge the last runs again, without training")
    parser.add_argument("--jobs", type=int, choices=[1, 2], default=2)
    options = parser.parse_args()
    # The monitor judges to the end once its input closes.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    corpus = {
        name: (file, case)
        for file in sorted((HERE / options.corpus).glob("*.py"))
        for name, case in cases.load(file).items()
    }
    if unknown := set(options.names) - corpus.keys():
        parser.error(f"no case is called {', '.join(unknown)}")

    def judge(name: str) -> tuple[str, str, list[dict[str, Any]]]:
        file, case = corpus[name]
        folder = WORK / "rule_corpus" / options.corpus / name
        if not (python := keras_python() if case.keras else sys.executable):
            return name, "skipped", []
        try:
            findings = replay(folder) if options.replay else train(python, file, name, folder)
        except RuntimeError as error:
            print(f"{name} failed: {error}", file=sys.stderr)
            return name, "FAILED", []
        issues = [finding for finding in findings if finding["status"] == "IssuesFound"]
        if not case.rules:
            return name, "FALSE ALARM" if issues else "quiet", issues
        return name, "found" if any(issue["name"] in case.rules for issue in issues) else "MISSED", issues

    outcomes = []
    print_row("Run", "Right rule", "Outcome", "Rules that fired")
    print_row(*["---"] * 4)
    with ThreadPoolExecutor(options.jobs) as pool:
        for name, outcome, issues in pool.map(judge, options.names or corpus):
            outcomes.append(outcome)
            fired = [
                issue["name"] + (f": {issue['details']}" if outcome.isupper() else "") for issue in issues
            ]
            print_row(name, " or ".join(corpus[name][1].rules), outcome, ", ".join(fired))
    count = outcomes.count
    print(
        f"\n{count('found')} of {count('found') + count('MISSED')} faults were named by the right rule, with "
        f"{count('FALSE ALARM')} false alarms in {count('quiet') + count('FALSE ALARM')} healthy runs. "
        f"{count('skipped')} runs were skipped for want of TensorFlow, and {count('FAILED')} failed."
    )
    sys.exit(count("FAILED") > 0)


if __name__ == "__main__":
    main()
