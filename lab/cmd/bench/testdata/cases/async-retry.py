#!/usr/bin/python3
"""Expects a task's three short pauses to be over after one longer pause."""

import asyncio
import sys


async def retry() -> None:
    for _ in range(3):
        await asyncio.sleep(0.01)


async def main() -> None:
    task = asyncio.create_task(retry())
    await (task if sys.argv[-1] == "fixed" else asyncio.sleep(0.1))
    if not task.done():
        sys.exit("the task is still retrying")


asyncio.run(main())
