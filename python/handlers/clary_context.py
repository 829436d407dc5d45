"""What every kind of handler shares: the context object, response bodies and tracebacks."""

import io
import json
import os
import sys
import traceback
from typing import Any, Callable, Dict, Optional, Tuple

WORKER_PID = os.getpid()


class StartError(Exception):
    """A fault that its message explains without a traceback."""


class Exchange:
    """One request's headers and its response's, under the names of TorchServe's RequestProcessor."""

    def __init__(self, headers: Dict[str, Any]) -> None:
        self.request_headers = headers
        self.response_headers: Dict[str, str] = {}
        self.status = 200
        self.phrase: Optional[str] = None
        self.id: Optional[str] = None

    def get_request_properties(self) -> Dict[str, Any]:
        return self.request_headers

    def get_request_property(self, key: str) -> Any:
        if key in self.request_headers:
            return self.request_headers[key]
        key = key.lower()
        for name, value in self.request_headers.items():
            if name.lower() == key:
                return value
        return None

    def add_response_property(self, key: str, value: str) -> None:
        self.response_headers["content-type" if key.lower() == "content-type" else key] = value

    def get_response_headers(self) -> Dict[str, str]:
        return self.response_headers

    def get_response_header(self, key: str) -> Optional[str]:
        return self.response_headers.get(key)

    def report_status(self, code: int, reason_phrase: Optional[str] = None) -> None:
        self.status, self.phrase = int(code), reason_phrase


class DiscardedMetrics:
    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        return lambda *arguments, **options: self


class Context:
    """The model servers' context, for batches of one request."""

    def __init__(self, settings: Dict[str, Any]) -> None:
        self.model_name = settings["name"]
        self.worker = settings["worker"]
        self.manifest = settings["manifest"]
        self.model_yaml_config: Dict[str, Any] = {}
        self.metrics = DiscardedMetrics()
        self.request_processor = [Exchange({})]
        self.system_properties = {
            "model_dir": settings["model_dir"],
            "gpu_id": None,
            "batch_size": 1,
            "server_name": "Clary",
            "limit_max_image_pixels": True,
        }

    def choose_gpu(self) -> None:
        torch = sys.modules.get("torch")
        if torch and torch.cuda.is_available():
            self.system_properties["gpu_id"] = self.worker % torch.cuda.device_count()

    @property
    def request_ids(self) -> Dict[int, str]:
        return {0: self.get_request_id()}

    def get_request_id(self, idx: int = 0) -> str:
        exchange = self.request_processor[idx]
        exchange.id = exchange.id or os.urandom(16).hex()
        return exchange.id

    def get_request_header(self, idx: int, key: str) -> Any:
        return self.request_processor[idx].get_request_property(key)

    def get_all_request_header(self, idx: int) -> Dict[str, Any]:
        return self.request_processor[idx].request_headers

    def set_response_header(self, idx: int, key: str, value: str) -> None:
        self.request_processor[idx].add_response_property(key, value)

    def get_response_headers(self, idx: int) -> Dict[str, str]:
        return self.request_processor[idx].response_headers

    def set_response_content_type(self, idx: int, value: str) -> None:
        self.set_response_header(idx, "content-type", value)

    def get_response_content_type(self, idx: int) -> Optional[str]:
        return self.get_response_headers(idx).get("content-type")

    def set_response_status(self, code: int = 200, phrase: str = "", idx: int = 0) -> None:
        self.request_processor[idx].report_status(code, phrase)

    def set_all_response_status(self, code: int = 200, phrase: str = "") -> None:
        self.set_response_status(code, phrase)

    def get_response_status(self, idx: int) -> Tuple[int, Optional[str]]:
        return self.request_processor[idx].status, self.request_processor[idx].phrase


def to_bytes(result: Any) -> Any:
    """A response's body, as TorchServe and Multi Model Server make it."""
    if isinstance(result, str):
        return result.encode()
    if isinstance(result, (bytes, bytearray)):
        return result
    torch = sys.modules.get("torch")
    if torch and isinstance(result, torch.Tensor):
        return written_bytes(lambda stream: torch.save(result, stream))
    return json.dumps(result, indent=2).encode()


def written_bytes(write: Callable[[Any], Any]) -> bytes:
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


def server_error(status: int, message: str) -> Tuple[int, str, str]:
    """The status, type and body with which the model servers report a handler's failure."""
    body = {"code": status, "type": "InternalServerException", "message": message}
    return status, "application/json", json.dumps(body)


def users_traceback() -> str:
    """The exception being handled, without the frames of Clary and of the import machinery."""
    error = sys.exc_info()[1]
    if isinstance(error, StartError):
        return str(error)
    hidden = ('  File "<clary>"', '  File "<frozen importlib.')
    parts = [part for part in traceback.format_exception(*sys.exc_info()) if not part.startswith(hidden)]
    if len(parts) > 1 and not parts[1].startswith("  File"):
        del parts[0]
    return "".join(parts).rstrip()


def end_if_forked() -> None:
    """Ends a child of os.fork() that has come back from the user's code, before it can answer too."""
    if os.getpid() != WORKER_PID:
        error = sys.exc_info()[1]
        code = error.code if isinstance(error, SystemExit) else error
        sys.stdout.flush()
        os._exit(code if isinstance(code, int) else int(code is not None))


def import_module(name: str) -> Any:
    # importlib.import_module would add its own frame to the user's traceback.
    __import__(name)
    return sys.modules[name]
