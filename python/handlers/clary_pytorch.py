"""The defaults of the PyTorch inference toolkit, and the formats of the base toolkit under it."""

import io
import json
import os
from typing import Any, List, Optional, Tuple

from clary_context import StartError, users_traceback, written_bytes

JSON, CSV, NPY, NPZ = "application/json", "text/csv", "application/x-npy", "application/x-npz"


class UnsupportedFormatError(Exception):
    def __init__(self, content_type: Optional[str]) -> None:
        super().__init__(
            f"Content type {content_type} is not supported by the default handlers. "
            "Define input_fn to read it, or output_fn to write it."
        )


class BaseInferenceToolkitError(Exception):
    def __init__(self, status_code: int, message: Optional[str] = None, phrase: Optional[str] = None) -> None:
        self.status_code = status_code
        self.message = message or "Invalid Request"
        self.phrase = phrase or self.message
        super().__init__(status_code, self.message)


def media_type(content_type: Optional[str]) -> str:
    bare = (content_type or JSON).split(";")[0].strip().lower()
    return JSON if bare == "*/*" else bare


def parse_accept(accept: str) -> List[str]:
    return accept.replace(" ", "").split(",")


def first_accepted(accept: str, offered: Any) -> str:
    for content_type in map(media_type, parse_accept(accept)):
        if content_type in offered:
            return content_type
    raise UnsupportedFormatError(accept)


def as_text(body: Any) -> str:
    return (body if isinstance(body, str) else body.decode()).lstrip("\ufeff")


def decode(body: Any, content_type: Optional[str]) -> Any:
    import numpy

    kind = media_type(content_type)
    if kind == JSON:
        return numpy.array(json.loads(as_text(body)))
    if kind == CSV:
        return numpy.genfromtxt(io.StringIO(as_text(body)), dtype=None, delimiter=",", encoding="utf-8")
    if kind == NPY:
        # The toolkits allow it, and so let any caller run code.
        return numpy.load(io.BytesIO(body), allow_pickle=False)
    if kind == NPZ:
        import scipy.sparse

        return scipy.sparse.load_npz(io.BytesIO(body))
    raise UnsupportedFormatError(content_type)


def as_list(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")
    return value.tolist()


def encode(value: Any, content_type: str) -> Any:
    if content_type == JSON:
        return json.dumps(value, default=as_list)
    import numpy

    if content_type == NPY:
        return written_bytes(lambda stream: numpy.save(stream, value))
    if content_type == CSV:
        text = io.StringIO()
        numpy.savetxt(text, value, delimiter=",", fmt="%s")
        return text.getvalue()
    raise UnsupportedFormatError(content_type)


def device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def model_fn(model_dir: str) -> Any:
    names = sorted(name for name in os.listdir(model_dir) if name.endswith((".pt", ".pth")))
    if "model.pt" in names:
        names = ["model.pt"]
    if len(names) != 1:
        raise StartError(
            f"there is no model_fn, so {model_dir} must hold model.pt or exactly one .pt or .pth file; "
            f"it has {', '.join(names) or 'none'}"
        )
    import torch

    try:
        return torch.jit.load(os.path.join(model_dir, names[0]), map_location=device())
    except RuntimeError as error:
        raise StartError(f"{error}\nthere is no model_fn, so {names[0]} must be TorchScript") from None


def input_fn(body: Any, content_type: Optional[str]) -> Any:
    array = decode(body, content_type)
    import torch

    tensor = torch.from_numpy(array)
    return (tensor.float() if media_type(content_type) in (JSON, CSV) else tensor).to(device())


def predict_fn(data: Any, model: Any) -> Any:
    import torch

    with torch.no_grad():
        model = model.to(device())
        model.eval()
        return model(data.to(device()))


def output_fn(prediction: Any, accept: str) -> Tuple[Any, str]:
    if hasattr(prediction, "detach"):
        prediction = prediction.tolist()
    content_type = first_accepted(accept, (JSON, CSV, NPY))
    return encode(prediction, content_type), content_type


def describe_error(error: Any) -> Tuple[int, str, str]:
    # By name, because the class may be that of an installed toolkit.
    if any(base.__name__ == "BaseInferenceToolkitError" for base in type(error).__mro__):
        status, message = error.status_code, error.message
    else:
        status, message = 500, error
    return status, "text/plain; charset=utf-8", f"{message}\n{users_traceback()}\n"
