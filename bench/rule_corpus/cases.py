"""How a corpus declares its runs. Every .py file in a corpus's folder is imported, and may call:

    healthy("mlp_adam", lambda: fit(mlp()))
    faulty("no_zero_grad", "GradientsNotZeroed", lambda: fit(mlp(), zero_grad=False))

Each function is called in a process of its own, under `clary debug`, in an empty folder. A file with
`keras=True` cases is imported by both Pythons, so it imports its framework inside its functions.
"""

import os
import runpy
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Case:
    # Any of these rightly names the fault. A healthy run has none.
    rules: list[str]
    run: Callable[[], object]
    keras: bool


declared: dict[str, Case] = {}


def faulty(name: str, rules: str, run: Callable[[], object], keras: bool = False) -> None:
    """`rules` are separated by spaces."""
    assert name not in declared, f"two cases are called {name}"
    declared[name] = Case(rules.split(), run, keras)


def healthy(name: str, run: Callable[[], object], keras: bool = False) -> None:
    faulty(name, "", run, keras)


def become_clary(*arguments: object) -> None:
    """Ends a case's function by running the native engine."""
    program = os.environ["CLARY_CAPTURE_PROGRAM"]
    os.execv(program, [program, *map(str, arguments)])


def load(file: Path) -> dict[str, Case]:
    declared.clear()
    sys.path.insert(0, str(file.parent))
    runpy.run_path(str(file))
    return dict(declared)


def run_one() -> None:
    load(Path(sys.argv[1]))[sys.argv[2]].run()
