"""Keeps passwords and tokens out of text that came from outside."""

import re

_NAME = r"(?:passw(?:or)?d|secret|token|adminpass|(?<!'s )credential|private_key|psk)"
_SECRETS = re.compile(
    r"(://[^\s:/@]*:)\S+(?=@)"
    rf"|({_NAME}[\w-]{{0,20}}\\*[\"']?\s?[=:]\s{{0,2}}[ub]?\\*([\"']))(?:\\.|(?!\3).)*"
    rf"|({_NAME}[\w-]{{0,20}}\\*[\"']?\s*[=:]\s*|--[\w-]{{0,20}}password )[^\s\"']\S*"
    r"|(?<=authorization: )\w+ \S+|gAAAAA[\w=-]{20,}",  # A Fernet token.
    re.IGNORECASE,
)
_NAME_PARTS = "passw", "secret", "token", "adminpass", "credential", "private_key", "psk"
_KEYWORDS = *_NAME_PARTS, "://", "gaaaaa", "authoriz"


def mask(text: str) -> str:
    lowered = text.lower()
    if not any(word in lowered for word in _KEYWORDS):  # Much faster than the pattern.
        return text
    return _SECRETS.sub(lambda found: f"{found[1] or found[2] or found[4] or ''}***", text)
