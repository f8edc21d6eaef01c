"""The two failures that a user can act on. Anything else is a bug."""

from collections.abc import Iterable


class BadInput(Exception):
    """The request is wrong, and nothing was changed. Each argument is one fault."""

    def __str__(self) -> str:
        return "\n".join(self.args)


class Unavailable(Exception):
    """Something outside cannot be reached or used."""

    def __init__(
        self, reason: str, remedy: str = "", *, denied: bool = False, tried: Iterable[str] = ()
    ) -> None:
        super().__init__(f"{reason}. {remedy}" if remedy else reason)
        self.reason, self.remedy, self.denied, self.tried = reason, remedy, denied, tuple(tried)


def cannot_open(name: str, error: OSError) -> BadInput:
    remedy = "run neutop with sudo" if isinstance(error, PermissionError) else "check the name"
    return BadInput(f"{name}: {error.strerror}; {remedy}")


def nearest(word: str, known: Iterable[str]) -> str:
    """A hint to append to a message about an unknown name, or nothing."""
    from difflib import get_close_matches

    matches = get_close_matches(word, list(known), n=1)
    return f" (did you mean {matches[0]}?)" if matches else ""
