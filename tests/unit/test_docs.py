import re

import pytest

from neutop.console.cli import main
from tests import manual, reference


def test_the_generated_pages_are_current():
    stale = [path.name for path, text in reference.pages().items() if path.read_text() != text]
    assert stale == [], "run ./dev docs"


def test_every_link_leads_to_a_file():
    for page in reference.DOCS.parent / "README.md", *reference.DOCS.glob("*.md"):
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


@pytest.mark.parametrize("command", [None, *main.COMMANDS])
def test_each_commands_help_has_examples_that_parse(command):
    shown = manual.commands_in(manual.examples(command))
    assert shown
    for arguments in shown:
        if "--help" not in arguments:
            rest = main.shared_options().parse_known_args(arguments)[1]
            name = rest.pop(0) if rest and rest[0] in main.COMMANDS else None
            main.command_parser(name).parse_intermixed_args(rest)
