"""Keeps passwords and tokens out of text that came from outside."""

import re

_NAME = (
    r"(?:passw(?:or)?d|secret|token|admin_?pass|auth_pass|(?<!'s )credential|psk"
    r"|(?:private|auth|api|encryption)_key|authorization(?=\\*[\"']))"
)
# These have no colon or equals sign: a pair in a list, XML, and a line that a parser quotes.
_APART = re.compile(
    rf"({_NAME}[\w-]{{0,20}}\\*[\"'], ?[ub]?\\*[\"'](?=[^\"']*[\"'][\]),])"
    rf"|<password>|\bauth_pass +|assignment: [\"'][\w-]{{0,20}}{_NAME}\w{{0,20}} +)[^\"'<\n]+",
    re.IGNORECASE,
)
_SECRETS = re.compile(
    r"(://[^\s:/@]*:)\S+(?=@)"
    rf"|({_NAME}[\w-]{{0,20}}\\*[\"']?\s?[=:]\s{{0,2}}[ub]?\\*([\"']))(?:\\.|(?!\3).)*"
    rf"|({_NAME}[\w-]{{0,20}}\\*[\"']?\s*[=:]\s*|--[\w-]{{0,20}}password )[^\s\"']\S*"
    r"|(?<=authorization: )\w+ \S+|gAAAAA[\w=-]{20,}",  # A Fernet token.
    re.IGNORECASE,
)
# The options of programs that agents, Nova and operators' hooks run, as a failure quotes them.
_WORD = r"[\"',]{0,3} [\"']?"
_OPTIONS = re.compile(
    r"(\b(?:mysql|mariadb)[\w-]{0,12}[\"',]{0,3} .{0,200}?(?<![\w-])-p(?=[^\s\"'])"
    rf"|\b(?:sshpass.{{0,80}}?-p|ipmitool.{{0,200}}?-P|(?:rbd|ceph)\b.{{0,200}}?--key){_WORD}"
    rf"|\bcurl\b.{{0,200}}?(?:-u|--user){_WORD}[^\s:]{{0,80}}:"
    rf"|--[\w-]{{0,40}}(?:password|secret|token){_WORD}"
    rf"|\.auth\.password\w{{0,3}}{_WORD}(?:-v|--value){_WORD})[^\s\"']+"
)
_PROGRAMS = "mysql", "mariadb", "sshpass", "ipmitool", "--key", "curl"
_NAME_PARTS = "passw", "secret", "token", "adminpass", "credential", "_key", "_pass", "psk"
_KEYWORDS = *_NAME_PARTS, "://", "gaaaaa", "authoriz", *_PROGRAMS


def mask(text: str) -> str:
    lowered = text.lower()
    if not any(word in lowered for word in _KEYWORDS):  # Much faster than the pattern.
        return text
    text = _APART.sub(r"\1***", _OPTIONS.sub(r"\1***", text))
    return _SECRETS.sub(lambda found: f"{found[1] or found[2] or found[4] or ''}***", text)
