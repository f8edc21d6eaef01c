"""What the programs and libraries in a directory need from the host, as readelf reports it."""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

GLIBC = 2, 28
"""That of RHEL 8."""
_PART_OF_GLIBC = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|util|pthread|resolv))\.so\.\d")


class Needs(NamedTuple):
    libraries: list[str]
    versions: list[str]
    """Of glibc's symbols: 2.17, or a name such as ABI_DT_RELR."""
    search_path: list[str]


def files(top: Path) -> Iterator[Path]:
    for path in sorted(top.rglob("*")):
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                if file.read(4) == b"\x7fELF":
                    yield path


def needs(path: Path) -> Needs:
    command = ["readelf", "--wide", "--dynamic", "--version-info", str(path)]
    text = subprocess.check_output(command, text=True, env=os.environ | {"LC_ALL": "C"})
    return Needs(
        re.findall(r"\(NEEDED\).*\[(.*)]", text),
        re.findall(r"Name: GLIBC_(\S+)", text.partition("Version needs section")[2]),
        [it for line in re.findall(r"\(R(?:UN)?PATH\).*\[(.*)]", text) for it in line.split(":")],
    )


def problems(top: Path) -> Iterator[str]:
    """Each reason why a file would not load on the oldest host, or would load foreign code."""
    inside = {path.name for path in top.rglob("*.so*") if path.exists()}
    for path in files(top):
        name, needed = path.relative_to(top), needs(path)
        for version in needed.versions:
            if not version[0].isdigit() or tuple(map(int, version.split(".")))[:2] > GLIBC:
                yield f"{name} needs GLIBC_{version}"
        for library in needed.libraries:
            if library not in inside and not _PART_OF_GLIBC.fullmatch(library):
                yield f"{name} needs {library}, which is not in the bundle"
        for directory in needed.search_path:
            resolved = Path(os.path.normpath(directory.replace("$ORIGIN", str(path.parent))))
            if not resolved.is_relative_to(top):
                yield f"{name} looks for libraries in {directory!r}, outside the bundle"
