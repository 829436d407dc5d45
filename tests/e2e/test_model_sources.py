"""Models from folders, archives and a mock hub."""

import hashlib
import json
import os
import shutil
import struct
import subprocess
import sys
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest
from harness import clary, refusal
from tiny_models import make_model

TEXT = "a good film"
WEIGHTS = "model.safetensors"
INDEX = "model.safetensors.index.json"


class Route(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.requests.append((self.command, self.path, self.headers))
        status, headers, body = self.server.answer(self)
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Route)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()


class Storage(Site):
    """The other host, to which the hub redirects for large files."""

    def __init__(self):
        self.blobs = {}
        self.breaks_left = 0
        self.honours_range = True
        super().__init__()

    def answer(self, request):
        body = self.blobs[request.path[1:]]
        status, headers = 200, {}
        if self.honours_range and "Range" in request.headers:
            start = int(request.headers["Range"].removeprefix("bytes=").removesuffix("-"))
            headers["Content-Range"] = f"bytes {start}-{len(body) - 1}/{len(body)}"
            status, body = 206, body[start:]
        if self.breaks_left:
            self.breaks_left -= 1
            request.close_connection = True
            return status, {**headers, "Content-Length": len(body)}, body[: len(body) // 2]
        return status, headers, body


class Hub(Site):
    """Holds one repository, org/tiny, which also answers to its old name, tiny."""

    def __init__(self, home):
        super().__init__()
        self.storage = Storage()
        self.commits = {}
        self.refs = {}
        self.required_token = None
        self.header_overrides = {}
        self.home = home
        self.cache = home / "hub/models--org--tiny"
        self.env = {
            "HF_ENDPOINT": self.url,
            "HF_HOME": str(home),
            "HF_HUB_CACHE": str(home / "hub"),
            "HF_TOKEN_PATH": str(home / "token"),
            "HF_TOKEN": "",
            "HUGGING_FACE_HUB_TOKEN": "",
            "HF_HUB_OFFLINE": "0",
            "no_proxy": "127.0.0.1",
        }
        self.offline = {**self.env, "HF_HUB_OFFLINE": "1"}

    def publish(self, files, ref="main"):
        commit = hashlib.sha1(str(len(self.commits)).encode()).hexdigest()
        self.commits[commit] = dict(files)
        self.refs[ref] = commit
        return commit

    def answer(self, request):
        repository, _, rest = request.path[1:].partition("/resolve/")
        if repository == "tiny":
            return 307, {"Location": "/org" + request.path}, b""
        if repository != "org/tiny":
            return 401, {"X-Error-Code": "RepoNotFound"}, b""
        if self.required_token and request.headers["Authorization"] != f"Bearer {self.required_token}":
            return 401, {"X-Error-Code": "GatedRepo"}, b""
        revision, name = map(unquote, rest.split("/", 1))
        commit = self.refs.get(revision, revision)
        if commit not in self.commits:
            return 404, {"X-Error-Code": "RevisionNotFound"}, b""
        headers = {"X-Repo-Commit": commit}
        body = self.commits[commit].get(name)
        if body is None:
            return 404, {**headers, "X-Error-Code": "EntryNotFound"}, b""
        if not name.endswith((".safetensors", ".bin")):
            etag = hashlib.sha1(b"blob %d\0" % len(body) + body).hexdigest()
            return 200, {**headers, "ETag": f'"{etag}"', **self.header_overrides}, body
        digest = hashlib.sha256(body).hexdigest()
        self.storage.blobs.setdefault(digest, body)
        linked = {"X-Linked-Etag": f'"{digest}"', "X-Linked-Size": len(body)}
        return 302, {**headers, **linked, "Location": f"{self.storage.url}/{digest}"}, b""

    def downloads(self):
        return sorted(path.split("/")[-1] for method, path, _ in self.requests if method == "GET")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return make_model(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def expected(model):
    return predict(model)


@pytest.fixture
def files(model):
    return {path.name: path.read_bytes() for path in model.iterdir()}


@pytest.fixture
def hub(tmp_path, files):
    hub = Hub(tmp_path / "home")
    hub.publish(files)
    yield hub
    hub.stop()
    hub.storage.stop()


def predict(model, **options):
    return clary("predict", model, TEXT, **options).stdout


def pack(folder, archive, top):
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(folder, top)
        tar.addfile(tarfile.TarInfo("._model"))
    return archive


def sharded(files):
    """The same model with its tensors dealt into two files."""
    files = dict(files)
    whole = files.pop(WEIGHTS)
    data_start = 8 + struct.unpack("<Q", whole[:8])[0]
    tensors = json.loads(whole[8:data_start])
    tensors.pop("__metadata__", None)
    weight_map = {}
    for number in range(2):
        shard, header, data = f"model-{number + 1:05}-of-00002.safetensors", {}, b""
        for name, tensor in list(tensors.items())[number::2]:
            start, end = tensor["data_offsets"]
            header[name] = {**tensor, "data_offsets": [len(data), len(data) + end - start]}
            data += whole[data_start + start : data_start + end]
            weight_map[name] = shard
        text = json.dumps(header).encode()
        text += b" " * (-len(text) % 8)
        files[shard] = struct.pack("<Q", len(text)) + text + data
    return {**files, INDEX: json.dumps({"weight_map": weight_map}).encode()}


@pytest.mark.parametrize("top", [".", "model"])
def test_an_archive_equals_its_folder_and_leaves_nothing_behind(model, expected, tmp_path, top):
    output, scratch = tmp_path / "output", tmp_path / "scratch"
    output.mkdir()
    scratch.mkdir()
    archive = pack(model, output / "model.tar.gz", top)
    for reference in [archive, output]:
        assert predict(reference, env={"TMPDIR": str(scratch)}) == expected
    os.truncate(archive, archive.stat().st_size // 2)
    assert "truncated" in refusal("predict", archive, TEXT, env={"TMPDIR": str(scratch)})
    assert list(scratch.iterdir()) == []


def test_a_mistyped_path_is_not_looked_up(hub, model, tmp_path):
    (tmp_path / "models").mkdir()
    for path in ["models/typo", "./typo", "../typo", tmp_path / "typo", "a/b/c", "my model", "a@../b", ""]:
        assert "no such folder" in refusal("predict", path, TEXT, env=hub.env, cwd=tmp_path)
    assert "no such file" in refusal("predict", "model.tar.gz", TEXT, env=hub.env, cwd=tmp_path)
    assert "give the folder" in refusal("predict", model / WEIGHTS, TEXT, env=hub.env)
    assert hub.requests == []


def test_only_the_needed_files_are_downloaded_and_only_once(hub, files, expected):
    commit = hub.publish({**files, "pytorch_model.bin": b"pickle", "README.md": b"hello"})
    clary("tokenize", "org/tiny", TEXT, env=hub.env)
    assert WEIGHTS not in hub.downloads()
    assert predict("org/tiny", env=hub.env) == expected
    assert hub.downloads() == sorted(files)

    hub.requests.clear()
    assert predict("org/tiny", env=hub.env) == expected
    assert [method for method, *_ in hub.requests] == ["HEAD"]
    assert predict(f"org/tiny@{commit}", env=hub.env) == expected
    assert predict("org/tiny", env=hub.offline) == expected
    assert len(hub.requests) == 1


def test_a_renamed_repository_is_followed(hub, expected):
    assert predict("tiny", env=hub.env) == expected


def test_revisions_share_the_files_that_did_not_change(hub, files):
    predict("org/tiny", env=hub.env)
    for number, ref in enumerate(["main", "refs/pr/1"], 1):
        commit = hub.publish({**files, "config.json": files["config.json"] + b" " * number}, ref)
        hub.requests.clear()
        predict(f"org/tiny@{ref}", env=hub.env)
        assert hub.downloads() == ["config.json"]
        assert (hub.cache / "refs" / ref).read_text() == commit


def test_sharded_weights(hub, files, expected):
    hub.publish(sharded(files))
    assert predict("org/tiny", env=hub.env) == expected
    assert predict("org/tiny", env=hub.offline) == expected


@pytest.mark.parametrize("shard", ["../../escape.safetensors", "pytorch_model.bin", 7])
def test_an_index_can_name_only_safetensors_beside_it(hub, files, shard):
    hub.publish({**sharded(files), INDEX: json.dumps({"weight_map": {"w": shard}}).encode()})
    assert "not a .safetensors file beside it" in refusal("predict", "org/tiny", TEXT, env=hub.env)
    assert hub.storage.requests == []


def test_unusable_weights_are_not_downloaded(hub, files):
    config = {**json.loads(files["config.json"]), "model_type": "gpt2"}
    hub.publish({**files, "config.json": json.dumps(config).encode()})
    assert "gpt2" in refusal("predict", "org/tiny", TEXT, env=hub.env)
    files["pytorch_model.bin"] = files.pop(WEIGHTS)
    hub.publish(files)
    assert "save_pretrained" in refusal("predict", "org/tiny", TEXT, env=hub.env)
    assert hub.storage.requests == []


def test_each_refusal_says_why(hub):
    assert "no such model" in refusal("predict", "org/typo", TEXT, env=hub.env)
    assert "no revision v9" in refusal("predict", "org/tiny@v9", TEXT, env=hub.env)
    assert "HF_HUB_OFFLINE" in refusal("predict", "org/tiny", TEXT, env=hub.offline)
    hub.required_token = "made-up"
    assert "gated" in refusal("predict", "org/tiny", TEXT, env=hub.env)
    assert not hub.home.exists()


@pytest.mark.parametrize("place", ["variable", "file"])
def test_the_token_goes_to_the_hub_alone(hub, expected, place):
    hub.required_token = "made-up"
    if place == "variable":
        hub.env["HF_TOKEN"] = "made-up"
    else:
        hub.home.mkdir()
        (hub.home / "token").write_text("made-up\n")
        hub.env["HF_TOKEN_PATH"] = hub.env["HF_HUB_CACHE"] = ""
    assert predict("org/tiny", env=hub.env) == expected
    assert [headers["Authorization"] for *_, headers in hub.storage.requests] == [None]
    assert hub.cache.exists()


def test_the_cache_stands_in_for_an_unreachable_hub(hub, expected):
    predict("org/tiny", env=hub.env)
    hub.stop()
    result = clary("predict", "org/tiny", TEXT, env=hub.env)
    assert result.stdout == expected
    assert "using the cached copy" in result.stderr
    result = clary("predict", "org/other", TEXT, env=hub.env, check=False)
    assert result.returncode == 1
    assert "no complete copy" in result.stderr and hub.url in result.stderr


@pytest.mark.parametrize("honours_range", [True, False])
def test_a_broken_transfer_resumes(hub, expected, honours_range):
    hub.storage.breaks_left = 2
    hub.storage.honours_range = honours_range
    assert predict("org/tiny", env=hub.env) == expected
    assert ["Range" in headers for *_, headers in hub.storage.requests] == [False, True, True]


@pytest.mark.parametrize(("ending", "fault"), [(b"", "size"), (b"four", "SHA-256"), (b"too long", "size")])
def test_a_corrupt_download_is_not_kept(hub, files, expected, ending, fault):
    digest = hashlib.sha256(files[WEIGHTS]).hexdigest()
    hub.storage.blobs[digest] = files[WEIGHTS][:-4] + ending
    result = clary("predict", "org/tiny", TEXT, env=hub.env, check=False)
    assert result.returncode == 1
    assert f"wrong {fault}" in result.stderr
    assert [path for path in (hub.cache / "blobs").iterdir() if digest in path.name] == []
    hub.storage.blobs.clear()
    assert predict("org/tiny", env=hub.env) == expected


@pytest.mark.parametrize("header", ["ETag", "X-Repo-Commit"])
def test_the_hubs_headers_cannot_choose_a_path(hub, header):
    hub.header_overrides[header] = "../../escape"
    result = clary("predict", "org/tiny", TEXT, env=hub.env, check=False)
    assert "did not answer as a model hub" in result.stderr
    assert not hub.home.exists()


def test_concurrent_starts_download_each_file_once(hub, files, expected):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: predict("org/tiny", env=hub.env), range(4))) == [expected] * 4
    assert hub.downloads() == sorted(files)


@pytest.mark.full
def test_the_cache_is_shared_with_huggingface_hub_both_ways(hub, files, expected):
    def python(env, script):
        prelude = f"import huggingface_hub as hf, pathlib; names = {sorted(files)}\n"
        subprocess.run([sys.executable, "-c", prelude + script], env={**os.environ, **env}, check=True)

    sizes = [len(files[name]) for name in sorted(files)]
    download = "paths = [hf.hf_hub_download('org/tiny', name) for name in names]\n"
    predict("org/tiny", env=hub.env)
    python(
        hub.offline,
        download
        + f"assert [pathlib.Path(p).stat().st_size for p in paths] == {sizes}\n"
        + "assert hf.try_to_load_from_cache('org/tiny', 'merges.txt') is hf._CACHED_NO_EXIST\n"
        + "scan = hf.scan_cache_dir()\n"
        + "assert not scan.warnings and [repo.nb_files for repo in scan.repos] == [len(names)]",
    )

    shutil.rmtree(hub.home)
    python(hub.env, download)
    hub.requests.clear()
    assert predict("org/tiny", env=hub.offline) == expected
    assert predict("org/tiny", env=hub.env) == expected
    assert hub.downloads() == []
