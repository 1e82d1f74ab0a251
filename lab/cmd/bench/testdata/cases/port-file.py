#!/usr/bin/python3
"""A server says which TCP port it has before it listens there."""

import os
import socket
import sys
import tempfile
import time
from pathlib import Path


def serve(port_file: Path, fixed: bool) -> None:
    server = socket.socket()
    server.bind(("127.0.0.1", 0))
    if fixed:
        server.listen()
    draft = port_file.with_suffix(".new")
    draft.write_text(str(server.getsockname()[1]))
    draft.rename(port_file)
    server.listen()
    server.accept()


def main() -> None:
    port_file = Path(tempfile.mkdtemp(), "port")
    if os.fork() == 0:
        serve(port_file, sys.argv[-1] == "fixed")
        os._exit(0)
    while not port_file.exists():
        time.sleep(0.03)
    socket.create_connection(("127.0.0.1", int(port_file.read_text())))


main()
