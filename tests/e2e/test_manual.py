"""The manual's links, and the README's commands."""

import os
import re
import shutil
import signal
import socket
import subprocess

import loopback_guard
import pytest
from harness import ROOT
from local_aws import CACHE

PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere_and_every_page_is_listed():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page.name, path, anchor)
    assert all(f"docs/{page.name}" in PAGES[0].read_text() for page in PAGES[2:])


@pytest.mark.full
def test_the_readme_s_commands(tmp_path):
    for port in [7580, 8080]:
        with socket.socket() as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                pytest.skip(f"port {port} is in use")
    script = "".join(re.findall(r"```sh\n(.*?)```", PAGES[0].read_text(), re.DOTALL))
    # That one is running already.
    script = re.sub(r"^scripts/test.*", "", script, flags=re.MULTILINE)
    for name in ["scripts", "build", "examples"]:
        (tmp_path / name).symlink_to(ROOT / name)
    shutil.copy(loopback_guard.__file__, tmp_path / "sitecustomize.py")
    env = os.environ | {
        "PATH": f"{CACHE / 'sdk2/bin'}:{os.environ['PATH']}",
        "PYTHONPATH": str(tmp_path),
        "CLARY_DATA_DIR": str(tmp_path / "data"),
        "LOOPBACK_GUARD_RECORD": str(tmp_path / "refused-hosts"),
    }
    with open(tmp_path / "printed", "w") as printed:
        shell = subprocess.Popen(
            ["bash", "-ec", script],
            cwd=tmp_path,
            env=env,
            stdout=printed,
            stderr=printed,
            start_new_session=True,
        )
        try:
            shell.wait(1800)
        finally:
            os.killpg(shell.pid, signal.SIGTERM)
    output = (tmp_path / "printed").read_text()
    assert shell.returncode == 0 and not (tmp_path / "refused-hosts").exists(), output
    assert '[{"label":"positive"' in output.split("To serve it again")[1] and "'label': 'negative'" in output
