"""Draws screenshots/ from the console running on the demo."""

import asyncio
import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from neutop.node.model.status import Sample
from neutop.node.sources.logs.source import LogSource
from tests.driver import console
from tests.lab import demo
from tests.lab.cloud import Cloud, frozen, lab_file
from tests.lab.record_demo import as_packaged

DIRECTORY = Path(__file__).parents[2] / "screenshots"
FONT = "/usr/share/fonts/truetype/dejavu/DejaVuSansMono{}.ttf"
CONFIG = ("/run/neutron/neutron.conf",)
"""The lab's own, by a name that does not show where the checkout is."""
CELL, MARGIN = (12, 23), 14
BACKGROUND, FOREGROUND, DIM = "#14171c", "#d8dee9", "#7f8896"
COLOURS = "#14171c", "#ff6b6b", "#7bd88f", "#f5c451", "#61afef", "#c678dd", "#5ccfe6", "#d8dee9"


def picture(strips):
    fonts = [ImageFont.truetype(FONT.format(weight), 20) for weight in ("", "-Bold")]
    size = strips[0].cell_length * CELL[0] + 2 * MARGIN, len(strips) * CELL[1] + 2 * MARGIN
    image = Image.new("RGB", size, BACKGROUND)
    pen = ImageDraw.Draw(image)
    for row, strip in enumerate(strips):
        x, y = MARGIN, MARGIN + row * CELL[1]
        for text, style, _ in strip:
            number = style.color.number if style and style.color else None
            ink = (
                COLOURS[number % 8]
                if number is not None
                else DIM
                if style and style.dim
                else FOREGROUND
            )
            box = x, y, x + len(text) * CELL[0] - 1, y + CELL[1] - 1
            if text and style and style.reverse:
                pen.rectangle(box, ink)
                ink = BACKGROUND
            if text and style and style.underline:
                pen.line((box[0], box[3], *box[2:]), DIM)
            for character in text:
                pen.text((x, y), character, ink, fonts[bool(style and style.bold)])
                x += CELL[0]
    return image.quantize(64, Image.Quantize.FASTOCTREE)


def draw(strips, name):
    picture(strips).save(DIRECTORY / f"{name}.png", optimize=True)


class Film:
    """Takes a frame of the screen twice a second, and plays them at that pace."""

    def __init__(self, screen):
        self._screen, self._frames = screen, []

    async def __aenter__(self):
        self._camera = asyncio.create_task(self._run())

    async def _run(self):
        while True:
            if strips := self._screen.strips:  # A dialog has none until it is laid out.
                self._frames.append(strips)
            await asyncio.sleep(0.5)

    async def __aexit__(self, *_):
        self._camera.cancel()
        first, *rest = map(picture, self._frames)
        first.save(DIRECTORY / "tour.gif", save_all=True, append_images=rest, duration=500, loop=0)


async def wide(scene):
    async with console((160, 36), config_files=CONFIG) as screen:
        await screen.find("web-0", "web-0")
        await screen.sees("kB/s", timeout=60)
        draw(screen.strips, "bridges")
        await screen.press("0")
        await screen.until(lambda: screen.row and len(screen.row.trend) == 8, 60)
        await screen.sees("edge-a", timeout=60)
        draw(screen.strips, "vms")


async def checks():
    async with console((100, 27), config_files=CONFIG) as screen:
        await screen.press("8", "X")
        await screen.sees("pass", timeout=300)
        await screen.until(lambda: not screen.app.main.board.running, 300)
        await asyncio.sleep(2)  # Until no row is bold.
        draw(screen.strips, "checks")


async def scenes(screen, thaw):
    async def show(keys, text, name=None, seconds=3):
        await screen.press(*keys)
        await screen.sees(text, timeout=90)
        if name:
            draw(screen.strips, name)
        await asyncio.sleep(seconds)  # For the viewer.

    await show([], "Remedy", "overview")
    await show("0", "kB/s")
    await show("2", "so far", "boots", 4)
    await show("6", "pending", "rpc")
    thaw()
    await show("5", "missing", "arp")
    await show("r", "changes?")
    await show("y", "done:", "repair")
    await show(["escape", "4", "n"], "Add subports", seconds=1)
    await show(["1", "2", "tab", "d", "b"], "db", seconds=1)
    await show(["enter"], "changes?")
    await show("y", "done:")
    await show(["escape"], "db-vlan", "trunks", 2)
    await show("9", "Progress and log", "jobs", 2)


async def tour(cloud, scene):
    async with console((100, 27), config_files=CONFIG) as screen:
        await screen.sees("ARP entries missing", timeout=90)
        ports = [cloud.bind(port) for port in cloud.ports("batch", scene.web, 4)]
        for port in ports[:3]:
            cloud.attach(port)
            await asyncio.to_thread(cloud.wait_active, port)
        await screen.until(lambda: len(screen.app.main.feed.node.all(Sample)) > 8, 90)
        with ExitStack() as thaw:
            thaw.enter_context(frozen("rpc"))
            cloud.attach(ports[3])
            await screen.sees("has not answered", "Remedy")
            await screen.until(lambda: screen.line("✖ router") and screen.line("▲ RPC"))
            async with Film(screen):
                await scenes(screen, thaw.close)
    for port in ports:
        cloud.delete(port)


def main():
    DIRECTORY.mkdir(exist_ok=True)
    os.environ["NEUTOP_STATE_DIR"] = tempfile.mkdtemp()
    if not os.path.exists(CONFIG[0]):
        os.symlink(lab_file("etc"), os.path.dirname(CONFIG[0]))
    # The list of logs must not show where the checkout is either.
    report = LogSource.live
    LogSource.live = lambda source, reading: report(source, as_packaged(reading))
    cloud = Cloud()
    scene = demo.build(cloud)
    demo.lose_arp_entries(scene)
    traffic = demo.send_traffic(scene)
    try:
        asyncio.run(wide(scene))
        asyncio.run(checks())
        asyncio.run(tour(cloud, scene))
    finally:
        for sender in traffic:
            sender.terminate()


if __name__ == "__main__":
    main()
