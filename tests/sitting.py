"""Driving the workbench by keys, and reading its screen."""

import asyncio
import time
from contextlib import asynccontextmanager
from functools import wraps

from textual import events

from tui.app.app import Tiescope
from tui.app.appearance import Appearance

PATIENCE_S = 120


def asynchronous(test):
    @wraps(test)
    def run(*args, **kwargs):
        asyncio.run(test(*args, **kwargs))

    return run


class Sitting:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def strips(self):
        return self.app.screen._compositor.render_strips()

    @property
    def text(self):
        return "\n".join(strip.text.rstrip() for strip in self.strips) + "\n"

    async def until(self, condition):
        """Wait for some words on the screen, or for a function to hold."""
        holds = condition if callable(condition) else lambda: condition in self.text
        deadline = time.monotonic() + PATIENCE_S
        while not holds():
            assert self.app.return_code is None
            assert time.monotonic() < deadline, f"never saw {condition}:\n{self.text}"
            await self.pilot.pause(0.02)

    async def settle(self):
        for _ in range(2):  # a change of layout asks for one more painting
            await self.pilot.pause()
            await self.until(lambda: self.app.bench is None or self.app.bench.is_settled)
        await self.pilot.pause()

    async def press(self, *keys):
        for key in keys:
            await self.pilot.press(key)
            await self.settle()
        return self.text

    async def type(self, text):
        for character in text:
            self.app.post_message(events.Key(character, character))
        return await self.press("enter")


@asynccontextmanager
async def sitting(desk, size=(120, 36), replayed=None, **appearance):
    async with Tiescope(desk, Appearance(**appearance), replayed=replayed).run_test(size=size) as pilot:
        seated = Sitting(pilot)
        await seated.settle()
        yield seated
