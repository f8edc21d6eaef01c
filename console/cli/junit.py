"""The checks' results as JUnit XML."""

import os
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from neutop.node.common import symlinks
from neutop.node.common.errors import BadInput
from neutop.node.model.checks import CheckResult
from neutop.widgets.text import printable

_ELEMENTS = {"fail": "failure", "error": "error", "skip": "skipped"}


def writer(path: str, configs: Sequence[str]) -> Callable[[str], None]:
    """It is emptied at once, so that a run that dies cannot leave an earlier run's passes. It is
    written in place, since it may be a stream, or a file that a CI system has made for it."""
    if os.path.isfile(path) and any(os.path.samefile(path, each) for each in configs):
        raise BadInput(f"{path} is one of the config files; give --junit another")
    with _refusing(path):
        file = open(path, "w", encoding="utf-8", opener=symlinks.opener)  # noqa: SIM115

    def write(text: str) -> None:
        with _refusing(path), file:
            file.write(text)

    return write


@contextmanager
def _refusing(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}; give --junit another") from None


def as_xml(results: Sequence[CheckResult], took: float) -> str:
    from xml.etree import ElementTree

    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", name="neutop check", tests=str(len(results)), time=f"{took:.3f}"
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
