#!/usr/bin/python3
"""Hands a job to a thread and pauses for its result. The thread makes no call but its wait."""

import queue
import sys
import threading
import time

jobs: queue.Queue[int] = queue.Queue()
squares: list[int] = []


def work() -> None:
    while True:
        squares.append(jobs.get() ** 2)
        jobs.task_done()


threading.Thread(target=work, daemon=True).start()
jobs.put(7)
if sys.argv[-1] == "fixed":
    jobs.join()
else:
    time.sleep(0.05)
if squares != [49]:
    sys.exit(f"the results are {squares}, want [49]")
