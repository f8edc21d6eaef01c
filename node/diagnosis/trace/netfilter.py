"""Runs a packet through the rules that ``iptables-save`` prints, as far as Neutron uses them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from neutop.node.model.packet import Packet, as_address, contains

_NO_EFFECT = "", "LOG", "NFLOG", "CHECKSUM", "CT", "NOTRACK", "TCPMSS", "TRACE", "DSCP"
_DEEPEST = 30
_ALL = 0xFFFFFFFF


class Undecided(Exception):
    """The argument is a rule that may apply, and that cannot be evaluated."""


class Rule(NamedTuple):
    text: str
    matches: list[tuple[bool, str, str, str]]
    """Whether it is negated, its module, its option and its value."""
    target: str
    options: dict[str, str]


@dataclass
class State:
    packet: Packet
    arrived_on: str
    conntrack: set[str]
    connection_mark: int = 0
    leaves_by: str = ""
    mark: int = 0
    is_redirected: bool = False
    own_address: str = ""
    """That of the device that it leaves by."""
    used: list[str] = field(default_factory=list)
    """The rules that changed or dropped it."""


class Rules:
    """A table can occur twice: legacy iptables and nftables each have their own."""

    def __init__(self, text: str) -> None:
        self._tables: list[_Table] = []
        table = _Table("")
        for line in text.splitlines():
            words = line.split(None, 2)
            if line.startswith("*"):
                self._tables.append(table := _Table(line[1:].strip()))
            elif line.startswith(":") and len(words) > 1:
                table.policies[words[0][1:]] = words[1]
            elif line.startswith("-A ") and len(words) > 1:
                table.lines.setdefault(words[1], []).append(line)

    def passes(self, state: State, chain: str, *names: str) -> bool:
        """Raises Undecided."""
        for table in (each for name in names for each in self._tables if each.name == name):
            verdict = table.run(state, chain, 0)
            if verdict is None and table.policies.get(chain) == "DROP":
                state.used.append(f"-P {chain} DROP")
                return False
            if verdict is False:
                return False
        return True


@dataclass
class _Table:
    name: str
    policies: dict[str, str] = field(default_factory=dict)
    lines: dict[str, list[str]] = field(default_factory=dict)

    def run(self, state: State, chain: str, depth: int) -> bool | None:
        for rule in map(_parse, self.lines.get(chain, ())):
            if rule.target in _NO_EFFECT:
                continue
            results = [_holds(state, *match) for match in rule.matches]
            if False in results:
                continue
            if None in results or depth > _DEEPEST:
                raise Undecided(rule.text)
            if rule.target == "RETURN":
                return None
            if rule.target in self.policies:
                verdict = self.run(state, rule.target, depth + 1)
            else:
                verdict = _apply(state, rule)
            if verdict is not None:
                return verdict
        return None


def _options(words: list[str]) -> Iterator[tuple[bool, str, str]]:
    for at, word in enumerate(words):
        if word.startswith("-"):
            following = words[at + 1] if at + 1 < len(words) else "-"
            has_value = not following.startswith("-") and following != "!"
            yield at > 0 and words[at - 1] == "!", word, following if has_value else ""


def _parse(line: str) -> Rule:
    words = re.findall(r'"(?:[^"\\]|\\.)*"|\S+', line)[2:]
    matches, module, target, options = [], "", "", {}
    for negated, option, value in _options(words):
        if target:
            options[option] = value
        elif option == "-j":
            target = value
        elif option == "-g":
            target = "goto"
        elif option == "-m":
            module = value
        elif option != "--comment":
            matches.append((negated, module, option, value))
    return Rule(line, matches, target, options)


def _masked(text: str) -> tuple[int, int]:
    value, _, mask = text.partition("/")
    return int(value, 0), int(mask, 0) if mask else _ALL


def _holds(state: State, negated: bool, module: str, option: str, value: str) -> bool | None:
    try:
        found = _test(state, module, option, value)
    except ValueError:
        return None
    return None if found is None else found != negated


def _test(state: State, module: str, option: str, value: str) -> bool | None:
    packet = state.packet
    if option in ("-s", "-d"):
        return contains(value, packet.source if option == "-s" else packet.destination)
    if option in ("-i", "-o"):
        device = state.arrived_on if option == "-i" else state.leaves_by
        return device.startswith(value[:-1]) if value.endswith("+") else device == value
    if option == "-p":
        return value.replace("ipv6-icmp", "icmp") in ("all", packet.protocol)
    if option in ("--dport", "--dports", "--sport", "--sports"):
        port = packet.destination_port if option[2] == "d" else packet.source_port
        ranges = (each.split(":") for each in value.split(","))
        return any(int(each[0]) <= port <= int(each[-1]) for each in ranges)
    if option == "--mark":
        wanted, mask = _masked(value)
        return (state.connection_mark if module == "connmark" else state.mark) & mask == wanted
    if option in ("--ctstate", "--state"):
        return not state.conntrack.isdisjoint(value.split(","))
    if option in ("--icmp-type", "--icmpv6-type"):
        own = ("8", "128") if not packet.is_reply else ("0", "129")
        return value == "any" or value.partition("/")[0] == own[packet.is_ipv6]
    return None


def _apply(state: State, rule: Rule) -> bool | None:
    """Whether the packet passes, or None if later rules decide."""
    try:
        if rule.target in ("MARK", "CONNMARK"):
            _mark(state, rule)
            return None
        if rule.target != "ACCEPT":
            state.used.append(rule.text)
        if rule.target in ("ACCEPT", "DROP", "REJECT"):
            return rule.target == "ACCEPT"
        _translate(state, rule)
    except (ValueError, KeyError):
        raise Undecided(rule.text) from None
    return True


def _mark(state: State, rule: Rule) -> None:
    options = rule.options
    if "--set-xmark" in options:
        value, mask = _masked(options["--set-xmark"])
        if rule.target == "MARK":
            state.mark = state.mark & ~mask ^ value
        else:
            state.connection_mark = state.connection_mark & ~mask ^ value
        return
    own, stored = int(options["--nfmask"], 0), int(options["--ctmask"], 0)
    if "--save-mark" in options:
        state.connection_mark = state.connection_mark & ~stored ^ state.mark & own
    else:
        state.mark = state.mark & ~own ^ state.connection_mark & stored


def _translate(state: State, rule: Rule) -> None:
    packet = state.packet
    if rule.target == "REDIRECT":
        port = int(rule.options.get("--to-ports", packet.destination_port))
        state.packet, state.is_redirected = packet._replace(destination_port=port), True
        state.conntrack.add("DNAT")
        return
    option = {"DNAT": "--to-destination", "SNAT": "--to-source", "MASQUERADE": ""}[rule.target]
    text = rule.options[option] if option else state.own_address
    ip, _, port_text = (text, "", "") if as_address(text) else text.rpartition(":")
    if not (address := as_address(ip.strip("[]"))):
        raise ValueError(text)
    if rule.target == "DNAT":
        port = int(port_text or packet.destination_port)
        state.packet = packet._replace(destination=address, destination_port=port)
    else:
        state.packet = packet._replace(source=address)
    state.conntrack.add("DNAT" if rule.target == "DNAT" else "SNAT")
