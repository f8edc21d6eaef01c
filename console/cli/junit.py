"""The checks' results as JUnit XML."""

import os
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from xml.etree import ElementTree

from neutop.node.common import symlinks
from neutop.node.common.errors import BadInput
from neutop.node.model.checks import CheckResult
from neutop.widgets.text import printable

_ELEMENTS = {"fail": "failure", "error": "error", "skip": "skipped"}


def writer(path: str, configs: Sequence[str]) -> Callable[[str], None]:
    """Empties the file now, so that a killed run does not leave old results. Writes in place,
    because the path may be a stream, or a file that a CI system made."""
    if os.path.isfile(path) and any(os.path.samefile(path, each) for each in configs):
        raise BadInput(f"{path} is one of the config files; give --junit another path")
    with _as_bad_input(path):
        file = open(path, "w", encoding="utf-8", opener=symlinks.opener)  # noqa: SIM115

    def write(text: str) -> None:
        with _as_bad_input(path), file:
            file.write(text)

    return write


@contextmanager
def _as_bad_input(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}; change --junit") from None


def as_xml(results: Sequence[CheckResult], seconds: float) -> str:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", name="neutop check", tests=str(len(results)), time=f"{seconds:.3f}"
    )
    suite.set("hostname", printable(socket.gethostname()))
    for attribute, result in ("failures", "fail"), ("errors", "error"), ("skipped", "skip"):
        suite.set(attribute, str(sum(each.result == result for each in results)))
    for each in results:
        case = ElementTree.SubElement(
            suite, "testcase", classname="neutop.check", name=each.name, time=f"{each.seconds or 0}"
        )
        if each.result in _ELEMENTS:
            note = ElementTree.SubElement(case, _ELEMENTS[each.result])
            note.set("message", printable(each.reason))
            note.text = printable(f"{each.why} {each.fix}".strip())
        else:
            ElementTree.SubElement(case, "system-out").text = printable(each.reason)
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode", xml_declaration=False) + "\n"
