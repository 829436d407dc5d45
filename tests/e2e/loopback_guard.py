"""Refuses every host but the loopback, in the tests' own process and in the clients that they start."""

import os
import sys

LOOPBACK = {None, "", "localhost", "127.0.0.1", "::1", "0.0.0.0", "::"}


def refuse_other_hosts(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host in LOOPBACK or not is_guarded():
        return
    # The SDK swallows some errors, so the attempt is also written down.
    if record := os.environ.get("LOOPBACK_GUARD_RECORD"):
        with open(record, "a") as file:
            print(host, file=file)
    raise ConnectionRefusedError(f"the tests may not reach {host}")


def is_guarded():
    """Clients that a test starts always are; the tests themselves only while botocore is calling."""
    frame = sys._getframe()
    while frame and not frame.f_globals.get("__name__", "").startswith("botocore"):
        frame = frame.f_back
    return frame is not None or "LOOPBACK_GUARD_RECORD" in os.environ


sys.addaudithook(refuse_other_hosts)
