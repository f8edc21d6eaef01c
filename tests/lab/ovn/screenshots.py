"""Draws screenshots/ovn.png from the console running on the OVN lab's demo."""

import asyncio
import threading

from tests.driver import console
from tests.lab.cloud import Cloud
from tests.lab.ovn import demo
from tests.lab.screenshots import draw


async def engines():
    async with console((100, 27)) as screen:
        await screen.sees("recomputes", timeout=90)
        await screen.press("7")
        await screen.sees("ovnnb_db_run", "lflow")
        draw(screen.strips, "ovn")


def main():
    demo.build(Cloud())
    stop = threading.Event()
    threading.Thread(target=demo.keep_changing_a_balancer, args=(stop,)).start()
    try:
        asyncio.run(engines())
    finally:
        stop.set()


if __name__ == "__main__":
    main()
