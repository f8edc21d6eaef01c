import re

import pytest

from neutop.console.cli import main
from tests import manual, reference


def test_the_generated_pages_are_current():
    outdated = [path.name for path, text in reference.pages().items() if path.read_text() != text]
    assert outdated == [], "run ./dev docs"


def test_every_link_points_to_a_file():
    for page in reference.DOCS.parent / "README.md", *reference.DOCS.glob("*.md"):
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_every_command_of_the_manual_has_an_expected_result():
    commands = manual.shown(*manual.PAGES)
    assert len(commands) > 20
    for arguments in commands:
        if arguments[:2] not in (("jobs", "cancel"), ("jobs", "resume")):
            assert manual.result_of(arguments).printed


@pytest.mark.parametrize("command", [None, *main.COMMANDS])
def test_the_help_of_each_command_has_examples_that_parse(command):
    shown = manual.commands_in(manual.examples(command))
    assert shown
    for arguments in shown:
        if "--help" not in arguments:
            remaining = main.shared_options().parse_known_args(arguments)[1]
            name = remaining.pop(0) if remaining and remaining[0] in main.COMMANDS else None
            main.command_parser(name).parse_intermixed_args(remaining)
