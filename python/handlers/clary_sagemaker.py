"""Calls a script's model_fn, input_fn, predict_fn and output_fn as the inference toolkits do."""

import importlib.machinery
import importlib.util
import inspect
import os
import re
import sys
from typing import Any, Callable, Dict, List, Optional

import clary_huggingface as huggingface
import clary_pytorch as pytorch
from clary_context import Context, Exchange, StartError, import_module

TEXT_TYPES = [pytorch.JSON, pytorch.CSV]
STAGES = ("input_fn", "predict_fn", "output_fn")


def stand_in(package: str, **modules: Dict[str, Any]) -> None:
    """Lets scripts import these parts of a toolkit that the image would have had."""
    if importlib.util.find_spec(package):
        return

    def add_module(name: str) -> Any:
        spec = importlib.machinery.ModuleSpec(name, None, is_package=name == package)
        return sys.modules.setdefault(name, importlib.util.module_from_spec(spec))

    parent = add_module(package)
    for name, members in modules.items():
        module = add_module(f"{package}.{name}")
        vars(module).update(members)
        setattr(parent, name, module)


def stand_in_for_toolkits() -> None:
    content_types = {name: getattr(pytorch, name) for name in ("JSON", "CSV", "NPY", "NPZ")}
    content_types.update(ANY="*/*", OCTET_STREAM="application/octet-stream", UTF8_TYPES=TEXT_TYPES)
    stand_in(
        "sagemaker_inference",
        content_types=content_types,
        decoder={"decode": pytorch.decode},
        encoder={"encode": pytorch.encode, "SUPPORTED_CONTENT_TYPES": {*TEXT_TYPES, pytorch.NPY}},
        utils={"parse_accept": pytorch.parse_accept},
        errors={
            "UnsupportedFormatError": pytorch.UnsupportedFormatError,
            "BaseInferenceToolkitError": pytorch.BaseInferenceToolkitError,
            "GenericInferenceToolkitError": pytorch.BaseInferenceToolkitError,
        },
    )
    stand_in(
        "sagemaker_huggingface_inference_toolkit",
        content_types=content_types,
        decoder_encoder={"decode": huggingface.input_fn, "encode": huggingface.encode},
    )


def with_context(name: str, function: Callable[..., Any], count: int, context: Context) -> Callable[..., Any]:
    """The function, with the context bound if it declares one parameter more than its `count` arguments."""
    signature = inspect.signature(function)

    def takes(arguments: int) -> bool:
        try:
            signature.bind(*range(arguments))
        except TypeError:
            return False
        return True

    if len(signature.parameters) == count + 1 and takes(count + 1):
        return lambda *arguments: function(*arguments, context)
    if not takes(count):
        raise StartError(f"{name}{signature} must take {count} arguments, or {count + 1} with the context")
    return function


class Handler:
    def __init__(self, settings: Dict[str, Any], context: Context) -> None:
        self.is_pytorch = settings["toolkit"] == "pytorch"
        self.toolkit_was_named = settings["toolkit_was_named"]
        defaults = pytorch if self.is_pytorch else huggingface
        self.describe_error = defaults.describe_error
        self.default_accept = os.environ.get("SAGEMAKER_DEFAULT_INVOCATIONS_ACCEPT") or pytorch.JSON
        if settings["hub_id"]:
            context.system_properties["model_dir"] = huggingface.download(*settings["hub_id"])
        stand_in_for_toolkits()
        script = import_module(settings["handler"]) if settings["handler"] else None
        context.choose_gpu()

        def function(name: str, count: int) -> Any:
            found = getattr(script, name, None) or getattr(defaults, name, None)
            return found and with_context(name, found, count, context)

        self.transform = function("transform_fn", 4)
        if self.transform and any(getattr(script, name, None) for name in STAGES):
            raise StartError("transform_fn cannot be defined together with input_fn, predict_fn or output_fn")
        self.read, self.predict, self.write = (function(name, 2) for name in STAGES)

        model_dir = context.system_properties["model_dir"]
        prepare, warm_up = function("pre_model_fn", 1), function("model_warmup_fn", 2)
        if prepare and self.is_pytorch:
            prepare(model_dir)
        self.model = function("model_fn", 1)(model_dir)
        if self.model is None:
            raise StartError("model_fn returned None; it must return the model")
        if warm_up and self.is_pytorch:
            warm_up(model_dir, self.model)

    def has_content_type(self, result: Any) -> bool:
        if not isinstance(result, tuple):
            return False
        if self.is_pytorch or self.toolkit_was_named:
            return self.is_pytorch
        # Scripts for the PyTorch image often load a Hugging Face model.
        return len(result) == 2 and bool(re.match("(application|text|image|audio)/", str(result[1])))

    def answer(self, exchange: Exchange, body: Any, fields: Optional[List[Any]]) -> Any:
        content_type = exchange.get_request_property("Content-Type")
        accept = exchange.get_request_property("Accept")
        if not accept or accept == "*/*":
            accept = self.default_accept
        if content_type in TEXT_TYPES:
            body = body.decode()
        if self.transform:
            result = self.transform(self.model, body, content_type, accept)
        else:
            result = self.write(self.predict(self.read(body, content_type), self.model), accept)
        if self.has_content_type(result):
            exchange.response_headers["content-type"] = result[1]
            return result[0]
        exchange.response_headers.setdefault("content-type", accept)
        return result
