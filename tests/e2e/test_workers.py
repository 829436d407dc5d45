"""`clary serve` under unruly handlers and clients."""

import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from serving import Server, wait_for, with_script

# Each request is Python to run. `hold` blocks it until a file appears.
SCRIPT = """
    import os, subprocess, sys, time

    def hold():
        open(f"held-{os.getpid()}", "w").close()
        while not os.path.exists("released"): time.sleep(0.005)

    def model_fn(model_dir):
        assert not os.path.exists("broken"), "the weights have gone"
        return []

    def transform_fn(seen, body, content_type, accept):
        exec(bytes(body.partition(b"#")[0]))
        seen.append(None)
        return {"pid": os.getpid(), "count": len(seen)}
"""


@pytest.fixture
def model(tmp_path):
    return with_script(tmp_path, SCRIPT)


def run(server, code="pass"):
    return server.post(code, "text/x-python")


def held(model):
    return [int(path.name.removeprefix("held-")) for path in model.glob("held-*")]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_a_handler_cannot_harm_the_conversation(model):
    with Server(model, "--workers", 1) as server:
        (pid,) = server.workers()
        for code, status in [
            ("os.write(1, bytes(99)); os.write(2, b'\\n')", 200),
            ("assert sys.stdin.read() == ''", 200),
            ("os.write(3, b'junk')", 500),
            ("sys.exit(3)", 500),
            ("child = os.fork(); child and os.waitpid(child, 0)", 200),
            ("child = os.fork() or sys.exit(5); assert os.waitpid(child, 0)[1] == 5 << 8", 200),
            ("subprocess.run('echo junk; cat', shell=True, close_fds=False)", 200),
            ("sys.stderr.close(); raise ValueError", 500),
        ]:
            assert run(server, code).status == status, code
            assert run(server).json()["pid"] == pid


def test_killing_a_worker_fails_only_its_request(model):
    with Server(model, "--workers", 2) as server, ThreadPoolExecutor(12) as pool:
        holding = [pool.submit(run, server, "hold()") for _ in range(2)]
        wait_for(lambda: len(held(model)) == 2)
        queued = [pool.submit(run, server) for _ in range(10)]
        server.await_metric("clary_queued_requests", 12)
        os.kill(held(model)[0], signal.SIGKILL)
        assert [future.result().status for future in queued] == [200] * 10
        (model / "released").touch()
        lived, died = sorted((future.result() for future in holding), key=lambda answer: answer.status)
        assert lived.status == 200 and died.status == 500 and "signal 9" in died.error()[1]

        for _ in range(3):
            for pid in server.workers():
                os.kill(pid, signal.SIGKILL)
            assert run(server).status == 200


def test_a_dead_worker_s_children_go_with_it(model):
    with Server(model, "--workers", 1) as server:
        code = "child = os.fork() or hold(); open('child', 'w').write(str(child)); os._exit(9)"
        assert run(server, code).error() == (500, "the handler's worker exited with code 9")
        wait_for(lambda: not is_running(int((model / "child").read_text())))
        last = run(server).json()["pid"]
    assert not is_running(last)


def test_a_hung_worker_is_replaced_and_the_log_says_where_it_was(model):
    with Server(model, "--workers", 1, "--timeout", 0.5) as server:
        assert run(server, "hold()").error() == (504, "the handler's worker did not answer within 0.5 s")
        assert run(server).json()["pid"] not in held(model)
    assert "in hold" in server.log


def test_ping_fails_while_replacements_do(model):
    with Server(model, "--workers", 1) as server:
        (model / "broken").touch()
        assert run(server, "os._exit(1)").status == 500
        assert run(server).status == 503
        assert server.request("GET", "/ping").status == 503
        (model / "broken").unlink()
        wait_for(lambda: server.request("GET", "/ping").status == 200)
        assert run(server).status == 200
    assert server.log.count("AssertionError: the weights have gone") == 1


def test_overload_is_refused_quickly_in_flat_memory_and_abandoned_requests_never_run(model):
    with Server(model, "--workers", 1, "--max-queue", 4) as server, ThreadPoolExecutor(40) as pool:
        holding = pool.submit(run, server, "hold()")
        wait_for(lambda: held(model))
        waiting = [server.connect() for _ in range(3)]
        for connection in waiting:
            connection.request("POST", "/invocations", "pass")
        server.await_metric("clary_queued_requests", 4)

        def flood():
            answers = pool.map(lambda _: run(server, "#" * 50_000), range(1000))
            assert {(answer.status, answer.headers["Retry-After"]) for answer in answers} == {(429, "1")}
            return server.resident_megabytes()

        growth = -flood() + flood()
        # It keeps freed memory aside.
        assert growth < 10 or "libasan" in Path(f"/proc/{server.process.pid}/maps").read_text()
        assert server.request("GET", "/ping").status == 200

        for connection in waiting:
            connection.close()
        time.sleep(0.15)
        last = pool.submit(run, server)
        server.await_metric("clary_queued_requests", 2)
        (model / "released").touch()
        assert (holding.result().json()["count"], last.result().json()["count"]) == (1, 2)


def test_dribbling_and_vanishing_clients_hold_no_worker(model):
    request = b"POST /invocations HTTP/1.1\r\nContent-Length: 4\r\n\r\npass"
    with Server(model, "--workers", 1) as server:
        clients = [socket.create_connection(("127.0.0.1", server.port)) for _ in range(50)]
        for index in range(len(request) - 1):
            for client in clients:
                client.send(request[index : index + 1])
            assert run(server).json()["count"] == index + 1
        for client in clients[1:]:
            client.close()
        with clients[0] as patient:
            patient.send(request[-1:])
            assert patient.recv(999).startswith(b"HTTP/1.1 200")
        assert run(server).json()["count"] == len(request) + 1


def test_sigterm_answers_what_is_in_flight_and_runs_exit_handlers(model):
    with Server(model, "--workers", 1) as server, ThreadPoolExecutor(2) as pool:
        pending = [
            pool.submit(run, server, "import atexit; atexit.register(print, 'bye'); hold()") for _ in range(2)
        ]
        server.await_metric("clary_queued_requests", 2)
        server.stop()
        wait_for(lambda: "stopping" in server.log)
        (model / "released").touch()
        assert [future.result().status for future in pending] == [200, 200]
    assert "bye" in server.log
