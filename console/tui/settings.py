"""The settings file, which remaps keys and chooses the theme. docs/console.md has its format."""

import configparser
import os
import re
from pathlib import Path
from typing import NamedTuple

from textual.keys import Keys

from neutop.console.tui.keys import SHOWN, default_keys
from neutop.node.common.errors import BadInput, nearest
from neutop.node.common.text_files import read_text

VERSION = 1
_GENERAL = "version", "theme"
_NAMED = {key.value for key in Keys} | SHOWN.keys() | {"space"}
_SPELLINGS = {shown: name for name, shown in SHOWN.items()}
_FALLBACK_KEYS = {"save": "exclamation_mark", "why": "number_sign", "trace": "percent_sign"}
"""For an action that is newer than a settings file, which may use its key for something else."""
_HTOP_KEYS = "f1", "f3", "f4", "f6", "f10"
"""These are newer too. Their actions have other keys, so they are left to a file that uses them."""
_RESERVED = re.compile("[1-9jkgG]|tab|up|down|left|right|home|end|pageup|pagedown")


def _path() -> Path | None:
    if chosen := os.environ.get("NEUTOP_SETTINGS"):
        return Path(chosen)
    home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    candidates = home / "neutop/settings.ini", Path("/etc/neutop/settings.ini")
    return next(filter(os.path.isfile, candidates), None)


class Settings(NamedTuple):
    keys: dict[str, str] | None = None
    theme: str | None = None
    notes: tuple[str, ...] = ()
    """What was ignored."""


def terminal_theme() -> str:
    """Some terminals give their background's colour number in COLORFGBG."""
    return "light" if os.environ.get("COLORFGBG", "").endswith((";7", ";15")) else "dark"


def _key_name(word: str) -> str:
    word = word if len(word) == 1 else word.lower()
    return _SPELLINGS.get(word, word)


def _is_usable(key: str) -> bool:
    return not _RESERVED.fullmatch(key) and bool(key in _NAMED or re.fullmatch("[a-zA-Z0]", key))


def _plain(value: str) -> str:
    """Without a comment after it, and without quotes."""
    return re.sub(r"\s+[#;].*", "", value).strip("\"'")


def _keys_in(text: str) -> list[str]:
    return [_key_name(word) for word in re.findall(r"[^\s,\"']+", text)]


def _ignored(path: Path, name: str) -> str:
    hint = " (it belongs under [keys])" if name in default_keys() else nearest(name, _GENERAL)
    return f"Unknown setting {name[:40]}{hint} is ignored, in {path}."


def _give_way(keys: dict[str, str], unchanged: list[str]) -> None:
    in_use = ",".join(keys.values()).split(",")
    for name in unchanged:
        if name in _FALLBACK_KEYS and in_use.count(keys[name]) > 1:
            keys[name] = _FALLBACK_KEYS[name]
        own = keys[name].split(",")
        keys[name] = ",".join(k for k in own if k not in _HTOP_KEYS or in_use.count(k) == 1)


def load() -> Settings:
    """Each action's keys and the theme, if there is a settings file."""
    if (path := _path()) is None:
        return Settings()
    keys, defaults = default_keys(), default_keys()
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string("\n".join(map(str.strip, read_text(str(path)).splitlines())), str(path))
        sections = {name.strip().lower(): dict(parser[name]) for name in parser.sections()}
    except configparser.Error as error:
        raise BadInput(f"{path}: {' '.join(str(error).split())}") from None
    general = {name: _plain(text) for name, text in sections.get("neutop", {}).items()}
    if not re.fullmatch(r"[-+]?\d{1,9}", version := general.get("version", "1")):
        raise BadInput(f"{path}: version = {version[:40]}: write version = {VERSION}")
    if int(version) > VERSION:
        raise BadInput(f"{path} is version {version}, which needs a newer neutop")
    unknown = sections.keys() - {"neutop", "keys"}
    faults = [f"no section [{name}]; keys go under [keys]" for name in unknown]
    theme = general.get("theme", "").lower()
    if theme not in ("", "dark", "light"):
        faults.append(f"theme = {theme}: use dark or light")
    for name, text in sections.get("keys", {}).items():
        chosen = _keys_in(text)
        if not all(map(_is_usable, chosen)):  # "#" is also a key.
            chosen = _keys_in(_plain(text))
        if name not in defaults:
            faults.append(f"no action {name}{nearest(name, defaults)}")
        elif not chosen or not all(map(_is_usable, chosen)):
            faults.append(f"{name} = {text}: use a free letter, or a key such as f2 or ctrl+f")
        keys[name] = ",".join(chosen)
    _give_way(keys, [name for name in defaults if keys[name] == defaults[name]])
    owners: dict[str, str] = {}
    for name, text in keys.items():
        for key in text.split(","):
            if owners.setdefault(key, name) != name:
                faults.append(f"{key} is the key of both {owners[key]} and {name}; change one")
    if faults:
        raise BadInput(*(f"{path}: {fault}" for fault in faults))
    # An unknown setting is not refused, because such a file was accepted before.
    notes = tuple(_ignored(path, name) for name in general if name not in _GENERAL)
    return Settings(keys, theme or None, notes)
