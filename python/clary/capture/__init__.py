"""Watches an unmodified training script and tells `clary capture` what it sees.

Every process of a captured job imports this file, so the rest waits for a framework's import.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Callable


def installer(hook: str, function: str = "install") -> Callable[[ModuleType], None]:
    def install(module: ModuleType) -> None:
        from importlib import import_module

        from .stream import stream

        stream.guarded(lambda: getattr(import_module(f"{__name__}.{hook}"), function)(module))

    return install


# What to do after the import of each module. Keras and transformers have moved theirs between versions.
PATCHES = {
    "torch": installer("torch_hook"),
    "torch._dynamo": installer("torch_patching", "hide_from_compiler"),
    "transformers.tokenization_utils_fast": installer("truncation"),
    "transformers.tokenization_utils_tokenizers": installer("truncation"),
    "tensorflow.python.keras.engine.training": installer("keras_hook"),
    "tensorflow_core.python.keras.engine.training": installer("keras_hook"),
    "keras.engine.training": installer("keras_hook"),
    "keras.src.engine.training": installer("keras_hook"),
    "tf_keras.src.engine.training": installer("keras_hook"),
    "keras.src.backend.tensorflow.trainer": installer("keras_hook"),
}
