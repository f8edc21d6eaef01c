"""Load balancers and groups in YAML or JSON."""

from collections import ChainMap
from collections.abc import Iterator, Mapping

import yaml

from neutop.commands.input.sheet import Sheet, headings, plain
from neutop.commands.lb.request import BALANCER, COLUMNS, HOLDERS, Kind, Name, Request, Word, words
from neutop.node.common.documents import compose, layers, line_of, text_of
from neutop.node.common.errors import nearest

MAX_VALUES, MAX_KEYS = 500_000, 16
_SHAPE = "expected load_balancers and groups, each a list such as [{name: web, ...}]"
Fields = dict[str, yaml.Node]


def _spellings(*keys: str, **more: tuple[str, ...]) -> dict[str, str]:
    return headings({key: COLUMNS[key] for key in keys} | more)


_TOP = _spellings("comment", load_balancers=("lbs",), groups=("load_balancer_groups",))
_KEYS: Mapping[Kind, Mapping[str, str]] = {
    BALANCER: _spellings(*COLUMNS),
    "group": _spellings("switch", "router", "comment", name=(), load_balancers=("lbs",)),
}
_VIP_KEYS = _spellings("vip", "backends", "comment")


class _WrongShape(Exception):
    def __init__(self, node: yaml.Node, text: str) -> None:
        self.line, self.text = line_of(node), text


def read(source: str, text: str) -> Request:
    reader = _Reader(Request(Sheet(source)))
    for document in compose(source, text, MAX_VALUES, _SHAPE):
        try:
            reader.document(document)
        except _WrongShape as fault:
            reader.request.faults.fault(fault.line, fault.text)
    return reader.request


def _word(node: yaml.Node) -> Word:
    try:
        return line_of(node), text_of(node)
    except ValueError as fault:
        raise _WrongShape(node, str(fault)) from None


def _words(node: yaml.Node | None) -> list[Word] | None:
    """A list, or one text with spaces or commas. None if there is neither."""
    if isinstance(node, yaml.SequenceNode):
        return list(map(_word, node.value))
    return words(*_word(node)) or None if node else None


def _is_blank(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not text_of(node)


class _Reader:
    def __init__(self, request: Request) -> None:
        self.request = request

    def document(self, node: yaml.Node) -> None:
        if isinstance(node, yaml.MappingNode):
            keys = {plain(_word(key)[1]) for key, _ in node.value[:MAX_KEYS]}
            if "name" in keys:
                return self._record(BALANCER, node, None)
            fields = self._fields(node, _TOP)
        else:
            fields = {"load_balancers": node}
        self._records(BALANCER, fields.get("load_balancers"))
        return self._records("group", fields.get("groups"))

    def _records(self, kind: Kind, node: yaml.Node | None) -> None:
        """A list of them, or a mapping by name."""
        if node is None or _is_blank(node):
            return
        if not isinstance(node, yaml.CollectionNode):
            raise _WrongShape(node, _SHAPE)
        for item in node.value:
            try:
                self._record(kind, *(item[::-1] if isinstance(item, tuple) else (item, None)))
            except _WrongShape as fault:
                self.request.faults.fault(fault.line, fault.text)

    def _record(self, kind: Kind, node: yaml.Node, key: yaml.Node | None) -> None:
        if isinstance(node, yaml.ScalarNode) and (key is None or _is_blank(node)):
            fields: Fields = {"name": key or node}
        else:
            fields = ({"name": key} if key else {}) | self._fields(node, _KEYS[kind])
        word = _word(fields["name"]) if "name" in fields else (line_of(node), "")
        if not (name := self.request.name(kind, word)):
            return
        if "protocol" in fields and not _is_blank(fields["protocol"]):
            self.request.protocol(name, _word(fields["protocol"]))
        for other, said in (*zip(HOLDERS, HOLDERS, strict=True), (BALANCER, "load_balancers")):
            if (listed := _words(fields.get(said))) is not None:
                self.request.link(name, other, listed)
        for vip, backends in self._vips(name, fields):
            self.request.vip(name, vip, _words(backends))

    def _vips(self, name: Name, fields: Fields) -> Iterator[tuple[Word, yaml.Node | None]]:
        vips, backends = fields.get("vip"), fields.get("backends")
        if not isinstance(vips, yaml.CollectionNode):
            if vips and not _is_blank(vips):
                yield _word(vips), backends
            elif backends and not _is_blank(backends):
                yield (line_of(backends), ""), backends
            return
        self.request.vips(name)
        for item in vips.value:
            if isinstance(item, yaml.ScalarNode):  # Several VIPs share the backends.
                yield _word(item), backends
            elif backends:
                raise _WrongShape(backends, "each VIP here has backends of its own; remove these")
            elif isinstance(item, tuple):
                yield _word(item[0]), item[1]
            elif "vip" in (inner := self._fields(item, _VIP_KEYS)):
                yield _word(inner["vip"]), inner.get("backends")
            else:
                raise _WrongShape(item, "write a VIP like {vip: ADDRESS, backends: [...]}")

    def _fields(self, node: yaml.Node, known: Mapping[str, str]) -> Fields:
        if not isinstance(node, yaml.MappingNode) or len(node.value) > MAX_KEYS:
            raise _WrongShape(node, _SHAPE)
        try:
            merged = [self._own_fields(layer, known) for layer in layers(node, MAX_KEYS)]
        except ValueError as fault:
            raise _WrongShape(node, str(fault)) from None
        return dict(ChainMap(*merged))

    def _own_fields(
        self, pairs: list[tuple[yaml.Node, yaml.Node]], known: Mapping[str, str]
    ) -> Fields:
        own: Fields = {}
        for key, value in pairs:
            line, text = _word(key)
            if (meant := known.get(plain(text))) is None:
                choices = list(dict.fromkeys(known.values()))
                hint = f"{nearest(text[:40].lower(), choices)}; use {', '.join(choices)}"
                self.request.faults.fault(line, f"unknown key {text[:40]!r}{hint}")
            elif meant in own:
                self.request.faults.fault(line, f"two keys mean {meant}; remove one")
            else:
                own[meant] = value
        return own
