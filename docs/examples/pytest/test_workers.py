import libtmux
import pytest

import workers


@pytest.fixture
def session(tmp_path, monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/bash")
    server = libtmux.Server(socket_path=str(tmp_path / "tmux"), config_file="/dev/null")
    yield server.new_session("workers")
    server.kill_server()


def test_start_adds_a_pane(session):
    workers.start(session, "cat")
    assert len(session.attached_window.panes) == 2


def test_restart_runs_the_new_program(session):
    pane = workers.start(session, "cat")
    workers.restart(pane, "sleep 600")
    assert workers.program(pane) == "sleep"
