"""The checks' results as JUnit XML."""

import os
import socket
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from neutop.commands.outfile import Outfile
from neutop.node import links
from neutop.node.errors import BadInput
from neutop.node.model.checks import CheckResult
from neutop.widgets.text import printable

_ELEMENTS = {"fail": "failure", "error": "error", "skip": "skipped"}


def writer(path: str) -> Callable[[str], None]:
    """A file is emptied at once, so that a run that dies cannot leave an earlier run's passes."""
    with _refusing(path):
        real = links.resolve(path) if os.path.islink(path) else path
    with suppress(OSError):
        # Such as /dev/stdout, which resolves to a link of the kernel's. It has nothing to lose.
        if stat.S_IFMT(os.lstat(real).st_mode) in (stat.S_IFIFO, stat.S_IFCHR, stat.S_IFLNK):
            return lambda text: _stream(path, text)
    mask = os.umask(0o077)
    os.umask(mask)
    file = Outfile(real, 0o666 & ~mask, ("<testsuite",))
    file.write("")
    return file.write


def _stream(path: str, text: str) -> None:
    with _refusing(path), open(path, "a", encoding="utf-8", opener=links.opener) as stream:
        stream.write(text)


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
