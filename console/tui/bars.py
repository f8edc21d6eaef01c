"""The lines above and below the tabs."""

import time
from functools import lru_cache

from rich.style import Style
from rich.text import Text

from neutop.console.tui.tabs.tab import Tab
from neutop.node.backends.choice import backend_of
from neutop.node.engine.state import Node
from neutop.node.model.agents import Settings
from neutop.node.model.status import Health
from neutop.widgets import look

Hints = tuple[tuple[str, str], ...]
_HIGHLIGHT = Style(reverse=True, bold=True)


def _light(health: Health | None) -> tuple[str, Style]:
    state = health.state if health else "starting"
    if state == "live":
        return look.glyphs().on, look.GOOD
    if state == "stale":
        return look.glyphs().bad, look.TONES["bad"]
    return ("?", look.DIM) if state == "starting" else (look.glyphs().off, look.TONES["warn"])


def header(node: Node, width: int, host: str, mark: str, *, paused: bool) -> Text:
    """``host`` is used if the config names none. ``mark`` says that this is not the live node."""
    settings, backend = node.get(Settings, ""), backend_of(node)
    host = (settings.host if settings else host).partition(".")[0]
    names = "ovsdb", "netlink", backend.wiring_source, "logs", "api"
    lights = [part for name in names for part in (f"{name} ", _light(node.get(Health, name)), " ")]
    clock = f"{node.clock.local(node.now or time.time()):%X}"
    right = look.safe(*lights, " ", (clock, _HIGHLIGHT if paused else look.PLAIN))
    left = look.safe(
        (f" {mark} ", _HIGHLIGHT + look.TONES["warn"]) if mark else ("neutop", look.KEY),
        f" {host} ",
    )
    if left.cell_len + len(backend.label(node)) + right.cell_len < width:
        left += look.safe((backend.label(node), look.DIM))
    left.truncate(max(width - right.cell_len - 1, 0), pad=True)
    return left + " " + right


@lru_cache(maxsize=1)
def tab_bar(tabs: tuple[Tab, ...], current: Tab, width: int) -> Text:
    shown = [tab for tab in tabs if tab.key]
    gap = " " if sum(len(tab.title) + 4 for tab in shown) <= width else ""
    bar = Text()
    for tab in shown:
        parts = (gap, look.PLAIN), (tab.key, look.KEY), (f" {tab.title} ", look.PLAIN)
        bar += look.safe(*((text, _HIGHLIGHT if tab is current else own) for text, own in parts))
    return bar


@lru_cache(maxsize=16)
def footer(first: Hints, last: Hints, width: int) -> Text:
    """As many of ``first`` as fit, and all of ``last``."""
    while first and look.hints(*first, *last).cell_len - 2 > width:
        first = first[:-1]
    return look.hints(*first, *last)
