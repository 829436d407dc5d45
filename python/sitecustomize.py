"""Sends the SageMaker SDK's STS calls to the Clary server, and arms capture in a job that asks for it.

The SDK hands boto3 AWS's own STS address, which outranks AWS_ENDPOINT_URL. `clary env` puts this file's
folder on PYTHONPATH, so Python runs it at start-up; it then runs the sitecustomize that it hides.
"""

from __future__ import annotations

import os
import sys

# Every Python process pays for this file's imports, so those for the annotations are not made.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


def redirect_sts(module: ModuleType) -> None:
    session_class = module.Session
    create_client = session_class.create_client

    def create_redirected_client(self: Any, service_name: str, *arguments: Any, **options: Any) -> Any:
        endpoint = os.environ.get("AWS_ENDPOINT_URL")
        if service_name == "sts" and endpoint and endpoint == os.environ.get("CLARY_ENDPOINT"):
            given = options.get("endpoint_url") or ""
            if ".amazonaws.com" in given:
                options["endpoint_url"] = endpoint
        return create_client(self, service_name, *arguments, **options)

    session_class.create_client = create_redirected_client


class ImportWatcher:
    """Patches a module when, and only if, the program imports it."""

    def __init__(self, patches: dict[str, Callable[[ModuleType], None]]) -> None:
        self.patches = patches

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self.patches:
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, path)
        if spec is not None and spec.loader is not None:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_patch(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:
                    self.patches[name](module)

            loader.exec_module = execute_and_patch
        return spec


def run_hidden_sitecustomize() -> None:
    from importlib.machinery import PathFinder

    here = os.path.dirname(os.path.abspath(__file__))
    folders = [os.path.abspath(folder) for folder in sys.path]
    spec = PathFinder.find_spec("sitecustomize", folders[folders.index(here) + 1 :])
    if spec is not None and spec.loader is not None:
        from importlib.util import module_from_spec

        module = sys.modules["sitecustomize"] = module_from_spec(spec)
        spec.loader.exec_module(module)


watcher = ImportWatcher({"botocore.session": redirect_sts})
if os.environ.get("CLARY_CAPTURE"):
    from clary.capture import PATCHES

    watcher.patches.update(PATCHES)
sys.meta_path.insert(0, watcher)
run_hidden_sitecustomize()
