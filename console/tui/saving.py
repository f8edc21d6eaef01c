"""Saves the console's last minutes as a recording, on a thread, so that keys still work."""

import asyncio
import itertools
import os
import time
from collections.abc import Callable, Iterable, Sequence

from textual.widget import Widget

from neutop.commands.jobs import state
from neutop.node.common import units
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.engine.tables import Engine
from neutop.node.model import Change
from neutop.node.recording.layout import Origin
from neutop.node.recording.live import Recent, origin_of

_MESSAGE_SECONDS = 15  # Long enough to copy the path.


class Saver:
    def __init__(self, owner: Widget, engine: Engine, say: Callable[[str, float], None]) -> None:
        self._owner, self._node, self._say = owner, engine.node, say
        self._recent, self._busy = Recent(engine), False

    def save(self) -> None:
        if not self._busy:
            self._busy = True
            self._say("Saving...", _MESSAGE_SECONDS)
            self._owner.run_worker(self._save())

    async def _save(self) -> None:
        try:
            text = await asyncio.to_thread(_write, origin_of(self._node), self._recent.steps())
        except (BadInput, Unavailable, OSError) as error:
            text = f"Not saved: {error}"
        self._busy = False
        self._say(text, _MESSAGE_SECONDS)


def _write(origin: Origin, steps: Iterable[Sequence[Change]]) -> str:
    from neutop.node.recording.ring import RingFile
    from neutop.node.recording.writer import Writer

    stem = state.subdirectory("recordings", create=True) / time.strftime("%Y%m%d-%H%M%S")
    names = (f"{stem}{f'-{n}' if n > 1 else ''}.neutop" for n in itertools.count(1))
    file = RingFile(next(name for name in names if not os.path.lexists(name)))
    with Writer(file, origin) as writer:
        writer.write(steps)
    return f"Saved {units.age(writer.time - file.starts[0][1])} to {file.path}"
