"""A real packet judges ``neutop trace`` on this lab."""

from tests.packets.quick import *  # noqa: F403
