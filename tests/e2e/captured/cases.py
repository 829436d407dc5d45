"""Runs a script's cases in one process, since importing a framework takes longer than they do."""

import json
import sys
import time


def run(cases, seed):
    """Usage: SCRIPT RESULT_FILE [CASE...]. Each case returns what it saw."""
    results = {}
    for case in cases:
        if case.__name__ in sys.argv[2:] or not sys.argv[2:]:
            seed()
            start = time.time() * 1e6
            results[case.__name__] = dict(case(), start=start, end=time.time() * 1e6)
    with open(sys.argv[1], "w") as file:
        json.dump(results, file)
