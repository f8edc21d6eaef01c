"""Runs the engine, or the console, in the test's own process."""

import time
from contextlib import asynccontextmanager, contextmanager, suppress

from textual.errors import NoWidget
from textual.strip import Strip

from neutop.console.context import ALL_SOURCES, Context
from neutop.console.tui.app import NeutopApp
from neutop.node import views
from neutop.node.common.options import Options
from neutop.node.model.status import Health
from neutop.node.sources import discover
from neutop.node.views.listing import Listing
from neutop.node.views.search import search


class Live:
    def __init__(self, feed):
        self.feed, self.node = feed, feed.node

    def rows(self, view, filter=""):
        self.feed.pump()
        return list(Listing(self.feed.engine, views.named(view), filter=filter))

    def health(self, source):
        self.feed.pump()
        return self.node.get(Health, source)

    def until(self, condition, timeout=30):
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            assert time.monotonic() < deadline, f"timed out; {list(self.node.all(Health).values())}"
            self.feed.pump(0.05)
        return value

    def until_rows(self, view, filter="", timeout=30):
        return self.until(lambda: self.rows(view, filter), timeout)


@contextmanager
def live(*sources, **options):
    context = Context(discover(Options(**options)))
    with context.feed(sources or ALL_SOURCES, diagnose=True) as feed:
        assert feed.settle(60) == []
        yield Live(feed)


class Console:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    @property
    def strips(self):
        """The screen's lines. Textual has no public way to read them, so this draws each widget
        over those behind it."""
        screen = self.app.screen
        lines = list(screen.render_lines(screen.outer_size.region))
        placed = []
        for widget in screen.walk_children():
            with suppress(NoWidget):  # It is not displayed.
                placed.append((screen.find_widget(widget), widget))
        for place, widget in sorted(placed, key=lambda each: each[0].order):
            area = place.visible_region
            if area.area:
                strips = widget.render_lines(area.translate(-place.region.offset))
                for y, strip in enumerate(strips, area.y):
                    if y < len(lines):
                        left, right = lines[y].crop(0, area.x), lines[y].crop(area.right)
                        lines[y] = Strip.join([left, strip, right])
        return lines

    @property
    def text(self):
        return "\n".join(strip.text for strip in self.strips)

    @property
    def row(self):
        return self.app.main.pane.row

    def line(self, text):
        return next((line for line in self.text.splitlines() if text in line), "")

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def type(self, text):
        await self.pilot.press(*text)

    async def until(self, condition, timeout=30):
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            assert time.monotonic() < deadline, f"timed out, with this on screen:\n{self.text}"
            await self.pilot.pause(0.05)
        return value

    async def sees(self, *texts, timeout=30):
        await self.until(lambda: all(text in self.text for text in texts), timeout)

    async def stops_seeing(self, text, timeout=30):
        await self.until(lambda: text not in self.text, timeout)

    async def find(self, text, expected):
        """Goes to it with the Find dialog."""
        await self.until(lambda: search(self.app.main.feed.node, text), 60)
        await self.press("colon", *text)
        await self.sees(expected)
        await self.press("enter")


@asynccontextmanager
async def console(size=(80, 24), read_only=False, keymap=None, replay=None, at=None, **options):
    context = Context(discover(Options(**options)), read_only=read_only, replay=replay, at=at)
    with context.feed(diagnose=True) as feed:
        app = NeutopApp(context, feed, keymap)
        async with app.run_test(size=size) as pilot:
            screen = Console(app, pilot)
            await screen.until(lambda: app.screen is app.main)
            await pilot.pause()
            yield screen
