"""The settings file, which remaps keys and chooses the theme. docs/console.md has its format."""

import configparser
import os
import re
from pathlib import Path
from typing import NamedTuple

from textual.keys import Keys

from neutop.commands.input.sheet import read_text
from neutop.console.tui.keys import SHOWN, default_keys
from neutop.node.common.errors import BadInput, nearest

VERSION = 1
_NAMED = {key.value for key in Keys} | SHOWN.keys() | {"space"}
_SPELLINGS = {shown: name for name, shown in SHOWN.items()}
_SPARE = {"save": "exclamation_mark"}
"""For actions newer than some files, which may have given their keys to others."""
_RESERVED = {
    *"123456789jkgG",
    "tab",
    "up",
    "down",
    "left",
    "right",
    "home",
    "end",
    "pageup",
    "pagedown",
}


def _path() -> Path | None:
    if chosen := os.environ.get("NEUTOP_SETTINGS"):
        return Path(chosen)
    home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    candidates = home / "neutop/settings.ini", Path("/etc/neutop/settings.ini")
    return next(filter(os.path.isfile, candidates), None)


class Settings(NamedTuple):
    keys: dict[str, str] | None = None
    theme: str | None = None


def terminal_theme() -> str:
    """Some terminals give their background's colour number in COLORFGBG."""
    return "light" if os.environ.get("COLORFGBG", "").endswith((";7", ";15")) else "dark"


def load() -> Settings:
    """Each action's keys and the theme, if there is a settings file to have its say."""
    if (path := _path()) is None:
        return Settings()
    keys, defaults = default_keys(), default_keys()
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string("\n".join(map(str.strip, read_text(str(path)).splitlines())), str(path))
        sections = {name.strip().lower(): parser[name] for name in parser.sections()}
        version = int(sections["neutop"].get("version", "1")) if "neutop" in sections else 1
    except (configparser.Error, ValueError) as error:
        raise BadInput(f"{path}: {' '.join(str(error).split())}") from None
    if version > VERSION:
        raise BadInput(f"{path} is version {version}, which needs a newer neutop")
    faults = [
        f"no section [{name}]; keys go under [keys]"
        for name in sections.keys() - {"neutop", "keys"}
    ]
    theme = sections["neutop"].get("theme", "").strip("\"'").lower() if "neutop" in sections else ""
    if theme not in ("", "dark", "light"):
        faults.append(f"theme = {theme}: it is dark or light")
    for name, text in sections["keys"].items() if "keys" in sections else ():
        words = [
            word if len(word) == 1 else word.lower() for word in re.findall(r"[^\s,\"']+", text)
        ]
        chosen = [_SPELLINGS.get(word, word) for word in words]
        unusable = [
            k for k in chosen if k in _RESERVED or not (k in _NAMED or re.fullmatch("[a-zA-Z0]", k))
        ]
        if name not in defaults:
            faults.append(f"no action {name}{nearest(name, defaults)}")
        elif unusable or not chosen:
            faults.append(f"{name} = {text}: use a free letter, or a key such as f2 or ctrl+f")
        keys[name] = ",".join(chosen)
    for name, spare in _SPARE.items():
        if (
            sum(keys[name] in text.split(",") for text in keys.values()) > 1
            and keys[name] == defaults[name]
        ):
            keys[name] = spare
    owners: dict[str, str] = {}
    for name, text in keys.items():
        for key in text.split(","):
            if owners.setdefault(key, name) != name:
                faults.append(f"{key} is the key of both {owners[key]} and {name}; change one")
    if faults:
        raise BadInput(*(f"{path}: {fault}" for fault in faults))
    return Settings(keys, theme or None)
