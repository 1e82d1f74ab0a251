#!/usr/bin/python3
"""Two threads add to a counter in a file, and only a pause keeps them apart."""

import contextlib
import sys
import tempfile
import threading
import time
from pathlib import Path

counter = Path(tempfile.mkdtemp(), "counter")
guard = threading.Lock() if sys.argv[-1] == "fixed" else contextlib.nullcontext()


def add_one(after: float) -> None:
    time.sleep(after)
    with guard:
        counter.write_text(str(int(counter.read_text() or 0) + 1))


counter.write_text("0")
threads = [threading.Thread(target=add_one, args=(after,)) for after in (0, 0.06)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
if counter.read_text() != "2":
    sys.exit(f"the counter is {counter.read_text()}, want 2")
