"""A value of one in 256, a test that leaves a setting behind, and a port that is found free."""
import random
import socket

settings = {"mode": "plain"}


def test_mode() -> None:
    assert settings["mode"] == "plain"


def test_verbose() -> None:
    settings["mode"] = "verbose"


def test_byte() -> None:
    first = random.randrange(256)
    assert first != 77


def test_byte_fixed() -> None:
    random.seed(1)
    assert random.randrange(256) == 68


def test_port() -> None:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = probe.getsockname()
    with socket.socket() as server:
        server.bind(address)
