"""Python's side of racelab's pins: see package pin. It is a sitecustomize module, and a plugin of pytest.

PYTEST_DONT_REWRITE
"""
from __future__ import annotations

import fcntl
import importlib.machinery
import importlib.util
import json
import linecache
import os
import random
import socket
import sys
import time
import zlib
from collections import Counter
from typing import Any, Callable, NamedTuple

HERE = os.path.dirname(__file__)
ROOT = os.path.realpath("/work") + "/"
MOST_AT_ONE_PLACE = 4


class Place(NamedTuple):
    file: str = ""
    line: int = 0
    func: str = ""
    text: str = ""


class Trial:
    def __init__(self, rules: list[dict[str, Any]], log: int) -> None:
        self.rules, self.log = rules, log
        self.pid = os.getpid()
        self.watches = self.first("watch") is not None
        self.counts: Counter[Any] = Counter()
        self.fired: set[int] = set()
        self.round = 0  # is added to each seed
        self.drew = False  # since the last test ended
        self.drawing_tests: set[str] = set()

    def first(self, kind: str) -> dict[str, Any] | None:
        return next((rule for rule in self.rules if rule["kind"] == kind), None)

    def rule_at(self, kind: str, at: Place) -> int | None:
        """Prefers a rule for the statement to one whose statement an edit has changed, and that to one for everywhere."""
        best, found = 0, None
        for index, rule in enumerate(self.rules):
            if rule["kind"] != kind:
                continue
            fit = 0 if rule["file"] else 1
            if at.file and at.file == rule["file"] and rule["func"] in ("", at.func):
                if rule["text"] == at.text or not rule["text"] and rule["first"] == at.line:
                    fit = 4 if rule["first"] == at.line else 3
                elif rule["text"] and rule["text"] not in map(str.strip, linecache.getlines(ROOT + at.file)):
                    fit = 2
            if fit > best:
                best, found = fit, index
        return found

    def count(self, *key: Any) -> int:
        self.counts[key] += 1
        return self.counts[key]

    def fire(self, rule: int) -> None:
        if rule not in self.fired:
            self.fired.add(rule)
            self.write(kind="fired", n=rule)

    def note(self, kind: str, at: Place, **more: Any) -> None:
        nth = self.count("noted", kind, at)
        if self.watches and self.round == 0 and nth <= MOST_AT_ONE_PLACE:
            self.write(kind=kind, n=nth, **at._asdict(), **more)

    def write(self, **event: Any) -> None:
        os.write(self.log, json.dumps(event, separators=(",", ":")).encode() + b"\n")


def caller() -> Place:
    """The user's innermost line on the stack."""
    frame = sys._getframe(1)
    while frame:
        name = frame.f_code.co_filename
        if name.startswith((ROOT, "/work/")) and "-packages/" not in name:
            file = name[len(ROOT if name.startswith(ROOT) else "/work/"):]
            return Place(file, frame.f_lineno, frame.f_code.co_name, linecache.getline(name, frame.f_lineno).strip())
        frame = frame.f_back
    return Place()


class Draws:
    """Gives each place a stream of its own, until the program sets a seed itself."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.seeded = False
        self.unpinned_seed = random.Random.seed
        for name in random.__all__:
            function = getattr(random, name)
            if name in ("seed", "setstate", "getstate"):
                setattr(random, name, self.stepping_aside(function))
            elif getattr(function, "__self__", None) is random._inst:
                setattr(random, name, self.drawing(name, function))
        random.Random.seed = self.seeding()

    def next_seed(self, at: Place) -> tuple[int, int] | None:
        """The seed of the place, and that of its next draw."""
        trial = self.trial
        index = trial.rule_at("random", at)
        if index is None or not at.file or os.getpid() != trial.pid:
            return None
        trial.drew = True
        trial.fire(index)
        seed, key = trial.rules[index]["number"] + trial.round, index
        if not trial.rules[index]["file"]:
            seed, key = (seed * 1_000_003 + zlib.crc32(f"{at.file}:{at.line}".encode()) * 2**20) % 2**53, at
        return seed, seed * 2**32 + trial.count("random", key)

    def drawing(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def draw(*args: Any, **named: Any) -> Any:
            at = caller()
            seeds = None if self.seeded else self.next_seed(at)
            if seeds is None:
                return function(*args, **named)
            value = getattr(random.Random(seeds[1]), name)(*args, **named)
            if self.trial.watches and self.trial.round == 0:
                shown = args[0] if name == "shuffle" and args else value
                self.trial.note("random", at, seed=seeds[0], via="random." + name, value=repr(shown)[:60])
            return value

        return Function(draw, function)

    def stepping_aside(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def step_aside(*args: Any, **named: Any) -> Any:
            self.seeded = function.__name__ != "seed" or any(a is not None for a in (*args, *named.values()))
            return function(*args, **named)

        return Function(step_aside, function)

    def seeding(self) -> Callable[..., None]:
        def seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
            at = caller() if a is None else Place()
            # tempfile's names must differ from one trial to the next.
            seeds = self.next_seed(at) if at.file and not sys._getframe(2).f_code.co_filename.endswith("tempfile.py") else None
            if seeds:
                a = seeds[1]
                self.trial.note("random", at, seed=seeds[0], via="random.Random", value=f"the seed {a}")
            self.unpinned_seed(generator, a, version)

        return seed


class Function:
    """Stands for a bound method: as an attribute of a class it takes no self, and it can be pickled."""

    def __init__(self, call: Callable[..., Any], original: Callable[..., Any]) -> None:
        self.call, self.original = call, original

    def __call__(self, *args: Any, **named: Any) -> Any:
        return self.call(*args, **named)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.original, name)

    def __reduce__(self) -> Any:
        return getattr, (random._inst, self.original.__name__)


class Ports:
    """Takes a port that the kernel chose and the test gave up, just before it is bound again or a program starts."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.found: list[tuple[Place, Any, int, int]] = []
        self.taken: list[socket.socket] = []
        self.unpinned_bind = socket.socket.bind

        def bind(sock: socket.socket, address: Any) -> None:
            port = address[1] if sock.family in (socket.AF_INET, socket.AF_INET6) and isinstance(address, tuple) else None
            if port:
                self.use(port)
            self.unpinned_bind(sock, address)
            if port == 0:
                self.found = self.found[-64:] + [(caller(), sock.getsockname(), sock.family, sock.type)]

        socket.socket.bind = bind
        if hasattr(sys, "addaudithook"):
            sys.addaudithook(lambda event, _: self.use(None) if event == "subprocess.Popen" else None)

    def use(self, port: int | None) -> None:
        for at, address, family, kind in self.found:
            if port not in (None, address[1]):
                continue
            other = socket.socket(family, kind)
            try:
                self.unpinned_bind(other, address)
            except OSError:
                other.close()
                continue
            self.trial.note("port", at, value=str(address[1]), bound=caller()._asdict())
            index = self.trial.rule_at("port", at)
            if index is not None and self.trial.count("port", index) == max(self.trial.rules[index]["nth"], 1):
                self.trial.fire(index)
                self.taken.append(other)
            else:
                other.close()


def pytest_configure() -> None:
    """A pytest that the tests start may not find this module."""
    plugins = [name for name in os.environ.pop("PYTEST_PLUGINS", "").split(",") if name and name != __name__]
    if plugins:
        os.environ["PYTEST_PLUGINS"] = ",".join(plugins)


def pytest_collection_finish(session: Any) -> None:
    if trial and trial.watches:
        trial.write(kind="test", value=" ".join(json.dumps(item.nodeid, ensure_ascii=False) for item in session.items))


def pytest_runtest_logfinish(nodeid: str) -> None:
    if trial and trial.drew:
        trial.drew = False
        trial.drawing_tests.add(nodeid)


def pytest_sessionfinish(session: Any) -> None:
    """Repeats the tests that drew a value, each time with the next seed."""
    rule = trial.first("repeat") if trial else None
    if not trial or not rule:
        return
    from _pytest.runner import runtestprotocol

    trial.write(kind="round", n=0)
    if session.testsfailed:
        return
    items = [item for item in session.items if item.nodeid in trial.drawing_tests]
    end = time.monotonic() + rule["within"] / 1e9
    while items and trial.round + 1 < rule["number"] and time.monotonic() < end:
        trial.round += 1
        trial.counts.clear()
        trial.write(kind="round", n=trial.round)
        for item, following in zip(items, [*items[1:], None]):
            if any(report.failed for report in runtestprotocol(item, log=False, nextitem=following)):
                return
    trial.write(kind="finished", n=trial.round + 1)


def attach() -> Trial | None:
    """A child of the test gets no pins, since it would draw its parent's values again."""
    try:
        with open(HERE + "/settings.json", encoding="utf-8") as file:
            settings = json.load(file)
        log = os.open(HERE + "/log.jsonl", os.O_WRONLY | os.O_APPEND)
        fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return None
    attached = Trial(settings["rules"], log)
    if attached.first("random"):
        Draws(attached)
    if attached.watches or attached.first("port"):
        Ports(attached)
    os.environ["PYTEST_PLUGINS"] = ",".join(filter(None, [os.environ.get("PYTEST_PLUGINS"), __name__]))
    return attached


def run_hidden_module() -> None:
    """The image or the project may have a sitecustomize of its own."""
    spec = importlib.machinery.PathFinder.find_spec(__name__, [path for path in sys.path if path != HERE])
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


trial = attach()
run_hidden_module()
