"""A command for several nodes."""

from argparse import Namespace
from dataclasses import fields
from typing import NamedTuple

from neutop.node.common.options import Options
from neutop.node.remote.hosts import Host
from neutop.node.remote.session import Access


class Request(NamedTuple):
    words: list[str]
    """The command line, without the options that are for this machine."""
    shared: Namespace
    arguments: Namespace
    hosts: list[Host]
    access: Access

    @property
    def shared_words(self) -> list[str]:
        """Only the options on where to look, for a command line that is made here."""
        flags = {field.name: field.name for field in fields(Options) if field.name != "os_cloud"}
        flags |= {"logs": "log", "config_files": "config_file", "replay": "replay", "at": "at"}
        words = []
        for name, flag in flags.items():
            given, flag = getattr(self.shared, name), f"--{flag.replace('_', '-')}"
            for value in filter(None, given if isinstance(given, list) else [given]):
                words.append(flag if value is True else f"{flag}={value.removeprefix('file:')}")
        return words
