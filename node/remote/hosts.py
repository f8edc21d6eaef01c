"""Where a node is, and why it gave no answer."""

import re
from dataclasses import dataclass
from typing import Literal

from neutop.node.common.errors import BadInput, Unavailable

State = Literal["unreachable", "frozen", "denied", "missing", "other-version", "failed"]

# ssh puts the address and the user into ProxyCommand and Match exec, which a shell then runs.
_ADDRESS = r"[A-Za-z0-9_:][A-Za-z0-9_.:-]{0,252}"
_USER = r"[A-Za-z0-9_][A-Za-z0-9_.@-]{0,127}"
_JUMP = rf"(?:{_USER}@)?(?:{_ADDRESS}|\[[0-9a-fA-F:]+\](?::\d+)?)"


class NodeFailed(Unavailable):
    """A node gave no answer. The reason does not name the node."""

    def __init__(self, state: State, reason: str, remedy: str = "") -> None:
        super().__init__(reason, remedy)
        self.state = state

    def about(self, name: str) -> str:
        state = {
            "denied": "refused access",
            "missing": "has no neutop",
            "other-version": "has another version of neutop",
            "failed": "failed",
        }
        return f"{name} {state.get(self.state, f'is {self.state}')}: {self}"


@dataclass(frozen=True)
class Host:
    name: str
    address: str
    user: str = ""
    port: str = ""
    key: str = ""
    jump: str = ""
    is_local: bool = False
    """It is this machine, so there is no SSH."""
    connection: str = ""
    """Ansible's connection plugin."""

    def fault(self) -> str | None:
        """Why it must not be given to ssh, if it must not."""
        if not (self.is_local or re.search(r"^$|ssh|smart|paramiko", self.connection)):
            return f"its connection is {self.connection[:80]!r}, and neutop can only use SSH"
        for what, value, pattern in (
            ("address", self.address or " ", _ADDRESS),
            ("user", self.user, _USER),
            ("port", self.port, r"[1-9][0-9]{0,4}"),
            ("key file", self.key, r"[\w./~@+][\w./~@+ -]*"),
            ("jump host", self.jump, rf"{_JUMP}(?:,{_JUMP})*"),
        ):
            if value and not self.is_local and not re.fullmatch(pattern, value):
                return f"{value[:80]!r} is not a valid {what}"
        return None


def named(text: str) -> Host:
    """For ``[USER@]HOST``, as the user typed it."""
    user, _, address = text.rpartition("@")
    host = Host(address, address, user)
    if fault := host.fault():
        raise BadInput(f"--host: {fault}; give [USER@]HOST, and put the rest in ~/.ssh/config")
    return host
