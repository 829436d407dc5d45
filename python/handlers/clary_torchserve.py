"""Calls the handler of a model archive as TorchServe does, with batches of one request."""

import contextlib
import json
import os
from typing import Any, Dict, List, Optional, Tuple

from clary_context import Context, Exchange, StartError, import_module, server_error


def decoded(value: bytearray, content_type: str) -> Any:
    # What does not decode is passed on as it came.
    with contextlib.suppress(ValueError):
        if content_type == "application/json":
            return json.loads(value.decode())
        if content_type.startswith("text"):
            return value.decode()
    return value


class Handler:
    def __init__(self, settings: Dict[str, Any], context: Context) -> None:
        self.context = context
        config_file = settings["manifest"]["model"].get("configFile")
        if config_file:
            import yaml

            with open(os.path.join(settings["model_dir"], config_file), encoding="utf-8") as file:
                context.model_yaml_config = yaml.safe_load(file) or {}
        module_name, _, function_name = settings["handler"].partition(":")
        module = import_module(module_name)
        context.choose_gpu()
        if function_name or hasattr(module, "handle"):
            self.handle = getattr(module, function_name or "handle")
            self.handle(None, context)
            return
        classes = {
            member
            for member in vars(module).values()
            if isinstance(member, type) and member.__module__ == module.__name__ and hasattr(member, "handle")
        }
        if len(classes) != 1:
            raise StartError(
                f"{module_name} must define handle(data, context), or one class with that method"
            )
        instance = classes.pop()()
        instance.initialize(context)
        self.handle = instance.handle

    def answer(self, exchange: Exchange, body: bytearray, fields: Optional[List[Any]]) -> Any:
        data, start = {}, 0
        for name, content_type, size in fields or []:
            data[name] = decoded(body[start : start + size], content_type)
            exchange.request_headers.setdefault(name, {"content-type": content_type})
            start += size
        results = self.handle([data], self.context)
        if not isinstance(results, list):
            raise PredictionException("Invalid model predict output", 503)
        if len(results) != 1:
            raise PredictionException("number of batch response mismatched", 503)
        return results[0]

    def describe_error(self, error: Any) -> Tuple[int, str, str]:
        # By name, because handlers raise the torchserve package's.
        if any(base.__name__ == "PredictionException" for base in type(error).__mro__):
            return server_error(error.error_code, error.message)
        if isinstance(error, MemoryError):
            return server_error(507, "Out of resources")
        return server_error(503, "Prediction failed")


class PredictionException(Exception):
    def __init__(self, message: str, error_code: int) -> None:
        super().__init__(message)
        self.message, self.error_code = message, error_code
