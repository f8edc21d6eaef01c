"""Old names, for the tests that still import them."""

from tests.lab.trunks import started
from tests.lab.trunks import trunk_lab as yard_in

__all__ = ["started", "yard_in"]
