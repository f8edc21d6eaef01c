"""Counts every error and traceback of one daemon, in groups that ignore ids and numbers."""

import re
import zlib
from dataclasses import dataclass, field

from neutop.node.common.secrets import mask
from neutop.node.model import UUID, Change
from neutop.node.model.errors import PERIOD, Errors
from neutop.node.sources.logs import catalogue
from neutop.node.sources.logs.records import Record

EXCEPTION = re.compile(r"(?:[a-z_]\w*\.)*[A-Z]\w*(?:\.<locals>\.\w+)?(?::|$)")
"""The last line of a traceback."""
_ERRORS = "ERROR", "CRITICAL"
_LONGEST, _SHOWN, _MOST_IDS, _MOST_GROUPS = 4000, 400, 20, 40
_OTHERS = "others"
_VARIABLE = re.compile(
    r"\{[^{}]{0,2000}\}|\[[^\[\]]{0,2000}\]|'[^' ]{0,200}'|\"[^\" ]{0,200}\""
    r"|\b(?:[0-9a-f]{2}:){5}[0-9a-f]{2}\b|[\w.:/@-]{0,200}\d[\w.:/@-]*"
)
_ID = re.compile(rf"(?<!req-)({UUID})")
_INTERFACE = re.compile(r"\b(?:tap|qvo|vhu)([0-9a-f]{8}-[0-9a-f]{2})\b")
_NOUN = re.compile(
    r"(router|snat|network|dhcp|ovnmeta|subnet|trunk|instance|server|port|device|tag|vif)"
    r"(?:s|_?(?:uu)?id| for| with id)?\W{1,6}$"
)
_NOUNS = {"snat": "router", "instance": "server"} | dict.fromkeys(("dhcp", "ovnmeta"), "network")
_NOUNS |= dict.fromkeys(("device", "tag", "vif"), "port")
_FATAL = re.compile(r"[Aa]gent terminated|^Unhandled error|[,.] [Ee]xiting\W{0,3}$")
_CANNOT_START = "ImportError", "ModuleNotFoundError", "SyntaxError", "oslo_config.cfg."
_BY_TEXT = "KeyError", "AttributeError", "TypeError", "OSError"
"""These have many causes, which only their text separates."""
_REPORTED = "PortBindingFailed", "VirtualInterfaceCreateException", "Failed to allocate the network"
"""Nova logs these several times for a boot that has a finding of its own."""


@dataclass(slots=True)
class _Event:
    record: Record
    is_reported: bool
    """Another reader has made a fact of it, which has its own rule."""
    has_traceback: bool = False
    exceptions: list[str] = field(default_factory=list)


class ErrorReader:
    def __init__(self, origin: str, *, past: bool) -> None:
        self._origin, self._past = origin, past
        self._matcher = catalogue.Matcher(catalogue.load().entries, origin)
        self.reads_info = bool(self._matcher.at_info)
        self._event: _Event | None = None
        self._last_time = 0.0
        self._period = 0
        self._counts: dict[str, Errors] = {}
        self._changed: dict[tuple[int, str], Errors] = {}

    def read_info(self, record: Record) -> None:
        if entry := self._matcher.find(record.message[:_LONGEST], is_info=True):
            self._end_event()
            self._count(record, record.message.partition("\n")[0], "", entry)

    def read(self, record: Record, *, is_reported: bool) -> None:
        """For a warning or worse, and for each line of a traceback."""
        follows = record.continued or record.context.startswith("[instance: ")
        starts_traceback = record.message.startswith("Traceback (most")
        is_part = follows and (starts_traceback or record.time == self._last_time)
        record = record._replace(message=_without_input(record.message))
        self._last_time, lines = record.time, record.message[: _LONGEST * 8].split("\n")
        if not is_part:
            self._end_event()
            self._event, lines = _Event(record, is_reported), lines[1:]
        if event := self._event:
            event.is_reported |= is_reported
            for line in lines:
                event.has_traceback |= line.startswith("Traceback (most")
                # Later lines of an exception's text, such as a command's output, are kept too.
                if line[:1].strip() and not line.startswith(
                    ("Traceback (", "During ", "The above")
                ):
                    event.exceptions = [*event.exceptions[-11:], line[:_LONGEST]]

    def read_end_of_command(self, line: str) -> None:
        """In a file, the lines of a failed command's input after the first have no stamp."""
        if (event := self._event) and "; Stdout: " not in event.record.message:
            message = _without_input(f"{event.record.message}\n{line}")
            event.record = event.record._replace(message=message)

    def flush(self) -> list[Change]:
        """A daemon writes a message and its traceback together, so a block of lines ends both."""
        self._end_event()
        changed, self._changed = self._changed, {}
        return list(changed.values())

    def _end_event(self) -> None:
        event, self._event = self._event, None
        if event is None:
            return
        record = event.record
        text = record.message[:_LONGEST].partition("\n")[0]
        whole = "\n".join([text, *event.exceptions])
        starts = [n for n, line in enumerate(event.exceptions) if EXCEPTION.match(line)]
        last = event.exceptions[starts[-1] if starts else 0 :]
        entry = self._matcher.find("\n".join([text, *last]))
        if entry is None and (earlier := self._matcher.find(whole)):
            # A harmless exception does not excuse one that was raised while it was handled.
            entry = earlier if earlier.known.severity != "ignore" else None
        is_error = record.level in _ERRORS or event.has_traceback
        if entry or (is_error and not (event.is_reported or any(w in whole for w in _REPORTED))):
            self._count(record, text, " ".join(last), entry)

    def _count(
        self, record: Record, text: str, exception: str, entry: catalogue.Entry | None
    ) -> None:
        if entry and entry.known.severity == "ignore":
            return
        if (period := int(record.time // PERIOD)) != self._period:
            self._period, self._counts = period, {}
        group = _signature(record.logger, text, exception)
        if entry:
            group = f"{entry.known.code} {_signature('', '', exception.partition(':')[0])}"
        if not entry and group not in self._counts and len(self._counts) >= _MOST_GROUPS:
            group = _OTHERS
        old = self._counts.get(group)
        ids = old.ids if old else ()
        if len(ids) < _MOST_IDS:
            ids = tuple(dict.fromkeys([*ids, *_ids(f"{record.tag} {text} {exception}")]))
        is_fatal = entry.exits if entry else _is_fatal(record, text, exception)
        self._counts[group] = self._changed[period, group] = Errors(
            self._origin, group, period, self._past,
            old.first if old else record.time, record.time, old.count + 1 if old else 1,
            mask(text[: _SHOWN * 2])[:_SHOWN], mask(exception[: _SHOWN * 2])[:_SHOWN],
            record.place, ids[:_MOST_IDS], is_fatal, entry.known if entry else None,
        )  # fmt: skip


def _without_input(message: str) -> str:
    """Neutron logs a failed command's input, which can be thousands of lines, before its error."""
    command, _, rest = message.partition("; Stdin: ")
    given, _, output = rest.partition("; Stdout: ")
    return f"{command}; Stdin: ...; Stdout: {output}" if given and output else message


def _is_fatal(record: Record, text: str, exception: str) -> bool:
    """Python's services also log CRITICAL and go on. OVS's daemons, with no context, do not."""
    if not record.logger:
        return exception.startswith(_CANNOT_START)
    is_emergency = record.level == "CRITICAL" and not record.context
    return is_emergency or bool(_FATAL.search(text[:_SHOWN].partition("Stderr")[0]))


def _signature(logger: str, text: str, exception: str) -> str:
    words = _VARIABLE.sub("", _VARIABLE.sub("", text[:600])).split()[:12]
    kind, _, detail = exception[:200].partition(":")
    words += (
        re.findall(r"\b[A-Za-z_]+\b", re.sub(r"\S*\d\S*", "", detail))[:6]
        if kind in _BY_TEXT
        else []
    )
    shared = " ".join([logger, *words, kind])
    return f"{zlib.crc32(shared.encode(errors='replace')):08x}"


def _ids(text: str) -> list[str]:
    """In a list, each id has the noun of the one before it."""
    found, noun, end = [], "id", 0
    for each in _ID.finditer(text):
        if named := _NOUN.search(text[max(each.start() - 24, 0) : each.start()].lower()):
            noun = _NOUNS.get(named[1], named[1])
        elif each.start() - end > 5:
            noun = "id"
        found.append(f"{noun} {each[1]}")
        end = each.end()
    stems = (stem for stem in _INTERFACE.findall(text) if stem not in "".join(found))
    return [*found, *(f"port {stem}" for stem in stems)]
