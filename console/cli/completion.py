"""``neutop completion SHELL``, and the answers that the shell then asks for."""

import argparse
import os
import re
from collections.abc import Callable, Iterable
from typing import Any

import argcomplete
from argcomplete.completers import BaseCompleter, FilesCompleter

from neutop.console.cli import main
from neutop.console.context import Context
from neutop.node import views

EXAMPLES = """examples:
  neutop completion bash    save it as /etc/bash_completion.d/neutop
  neutop completion zsh     source it in ~/.zshrc, after compinit
  neutop completion fish    save it as ~/.config/fish/completions/neutop.fish
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "neutop completion bash|zsh|fish"
    parser.add_argument("shell", choices=["bash", "zsh", "fish"], help="the shell")


def run(arguments: argparse.Namespace, context: Context) -> int:
    print(argcomplete.shellcode(["neutop"], use_defaults=False, shell=arguments.shell))
    return 0


def _checks(_: argparse.Namespace) -> Iterable[str]:
    from neutop.commands.checks import catalogue

    return catalogue.load()


def _jobs(_: argparse.Namespace) -> Iterable[str]:
    from neutop.commands.jobs import journal

    return journal.job_ids()


def _keys(given: argparse.Namespace) -> Iterable[str]:
    return views.named(given.view).columns if given.view in views.NAMES else ()


# Completion must be instant and harmless, so no source is asked.
_WORDS: dict[str, Callable[[argparse.Namespace], Iterable[str]]] = {
    "view": lambda _: views.NAMES,
    "sort": _keys,
    "names": _checks,
    "job": _jobs,
}


class _Completer(BaseCompleter):
    def __call__(
        self, *, action: argparse.Action, parsed_args: argparse.Namespace, **rest: Any
    ) -> Any:
        if action.dest in _WORDS:
            return list(_WORDS[action.dest](parsed_args))
        named = f"{action.metavar or action.dest}".upper()
        return FilesCompleter()(**rest) if re.search("FILE|DIR|JSON", named) else []


def answer() -> None:
    """Writes the words that match, and exits."""
    typed = os.environ.get("COMP_LINE", "").split()
    parser = main.command_parser(None)
    commands = parser.add_subparsers()
    for name, text in main.COMMANDS.items():
        own = main.command_parser(name) if name in typed else argparse.ArgumentParser()
        commands.add_parser(name, help=text, parents=[own], add_help=False)
    argcomplete.autocomplete(
        parser, always_complete_options=False, print_suppressed=True, default_completer=_Completer()
    )
