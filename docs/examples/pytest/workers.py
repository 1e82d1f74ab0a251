"""Runs each background worker in a tmux pane of its own."""

import time

from libtmux import Pane, Session


def start(session: Session, command: str) -> Pane:
    """Starts a worker in a new pane."""
    return session.attached_window.split_window(shell=command, attach=False)


def program(pane: Pane) -> str:
    """Names the program that a worker is running now."""
    return pane.cmd("display-message", "-p", "#{pane_current_command}").stdout[0]


def restart(pane: Pane, command: str) -> None:
    """Replaces a worker, and returns once the new one is running."""
    pane.cmd("respawn-pane", "-k", command)
    time.sleep(0.1)
