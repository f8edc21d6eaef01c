"""Packs conda-forge's Python and neutop with conda-pack, and puts launcher.sh in front of them."""

import argparse
import gzip
import hashlib
import io
import json
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from bundle import elf

HERE = Path(__file__).parent
PROJECT = HERE.parent
PYTHON = "3.13"
CONDA_PACK = "conda-pack==0.9.2"
GLIBC = ".".join(map(str, elf.GLIBC))
LIBRARY = f"lib/python{PYTHON}"
UV = os.environ.get("UV", "uv")
# OpenSSL's config and modules, and the time zones, are looked for under a prefix that is compiled
# in. It must be one that only root can write to on every node, which the build directory is not.
PREFIX = "/usr"
_UNUSED = (
    *("config-*", "curses", "ensurepip", "idlelib", "test", "tkinter", "turtle*"),
    *("site-packages/pip", "site-packages/pip-*"),
    *("site-packages/*/tests", "site-packages/*.dist-info/direct_url.json"),
    *(f"lib-dynload/{it}*" for it in ("_curses", "_tk", "*_test", "readline", "*xx")),
)
_START = "from neutop.console.cli.main import script\n\nscript()\n"


class Failed(Exception):
    pass


def say(text: str) -> None:
    print(f"bundle: {text}", file=sys.stderr)


def run(*command: str | Path, **variables: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    if done.returncode:
        raise Failed(f"{Path(command[0]).name} failed:\n{done.stdout}{done.stderr}".rstrip())
    return done.stdout


def install(work: Path, plugins: list[str]) -> Path:
    environment = work / "environment"
    say(f"installing Python {PYTHON} from conda-forge")
    create = "micromamba", "create", "--yes", "--override-channels", "--channel", "conda-forge"
    run(*create, "--prefix", environment, f"python={PYTHON}", CONDA_OVERRIDE_GLIBC=GLIBC)
    say("installing neutop")
    python = "--python", environment / "bin/python"
    run(UV, "build", *python, "--out-dir", work, PROJECT)
    wheels = f"{platform.machine()}-manylinux_{GLIBC.replace('.', '_')}"
    options = "--python-platform", wheels, "--link-mode", "copy", "-c", PROJECT / "constraints.txt"
    run(UV, "pip", "install", *python, *options, *work.glob("neutop-*.whl"), *plugins)
    return environment


def pack(environment: Path, work: Path) -> Path:
    say("packing")
    archive, packed = work / "packed.tar", work / "packed"
    command = UV, "tool", "run", "--python", sys.executable, CONDA_PACK
    run(*command, "--prefix", environment, "--dest-prefix", PREFIX, "--output", archive)
    packed.mkdir()
    run("tar", "-xf", archive, "-C", packed)
    return packed


def select(packed: Path, tree: Path) -> None:
    """Takes Python, the packages, py-spy, and the libraries that these load."""
    shutil.copytree(packed / LIBRARY, tree / LIBRARY, ignore=shutil.ignore_patterns("__pycache__"))
    for path in [path for pattern in _UNUSED for path in (tree / LIBRARY).glob(pattern)]:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    (tree / "bin").mkdir()
    for name in "python", "py-spy":
        shutil.copy(packed / "bin" / name, tree / "bin" / name)
    (tree / "bin/neutop").write_text(_START)
    waiting = list(elf.files(tree))
    while waiting:
        for name in elf.needs(waiting.pop()).libraries:
            if (packed / "lib" / name).exists() and not (tree / "lib" / name).exists():
                waiting.append(Path(shutil.copy(packed / "lib" / name, tree / "lib" / name)))
    run("strip", tree / "bin/python", *(tree / LIBRARY / "lib-dynload").iterdir())


def copy_licenses(environment: Path, tree: Path) -> None:
    """Those of the wheels are in their dist-info directories already."""
    shutil.copytree(environment / "share/licenses", tree / "licenses")
    for record in (environment / "conda-meta").glob("*.json"):
        package = json.loads(record.read_text())
        texts = Path(package["link"]["source"], "info/licenses")
        is_used = any((tree / name).is_file() for name in package["files"])
        if is_used and texts.is_dir():
            shutil.copytree(texts, tree / "licenses" / record.stem)


def compile_all(tree: Path) -> None:
    """Nothing is compiled on the node, whatever times the unpacked files get."""
    options = "-q", "--invalidation-mode", "unchecked-hash", "-s", tree
    run(tree / "bin/python", "-IBm", "compileall", *options, tree / LIBRARY)


def verify(tree: Path, work: Path) -> None:
    problems = list(elf.problems(tree))
    for path in tree.rglob("*"):
        if path.is_file() and bytes(work) in path.read_bytes():
            problems.append(f"{path.relative_to(tree)} names the build directory")
    if problems:
        raise Failed("\n  ".join([f"it would not run safely on glibc {GLIBC}:", *problems]))
    say(f"{len(list(elf.files(tree)))} programs and libraries need no more than glibc {GLIBC}")
    run(tree / "bin/python", "-IB", HERE / "imports.py")


def compress(tree: Path) -> bytes:
    def private(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.mode = 0o700 if member.mode & 0o100 else 0o600
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        member.mtime = 1_700_000_000
        return member

    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for path in sorted(tree.iterdir()):
            tar.add(path, path.name, filter=private)
    return gzip.compress(archive.getvalue(), compresslevel=6, mtime=0)


def write(tree: Path, version: str, output: Path) -> None:
    payload = compress(tree)
    digest = hashlib.sha256(payload).hexdigest()
    values = {
        "VERSION": version,
        "MACHINE": platform.machine(),
        "GLIBC": GLIBC,
        "DIGEST": digest,
        "ID": digest[:16],
        "MEGABYTES": str(sum(path.stat().st_blocks for path in tree.rglob("*")) * 512 // 10**6 + 1),
    }
    script = (HERE / "launcher.sh").read_text()
    for name, value in values.items():
        script = script.replace(f"@{name}@", value)
    # Spaces keep the script's length the same. tail counts from 1.
    script = script.replace("@OFFSET@", str(len(script.encode()) + 1).ljust(len("@OFFSET@")))
    output.parent.mkdir(parents=True, exist_ok=True)
    part = output.with_name(f"{output.name}.part")
    part.write_bytes(script.encode() + payload)
    part.chmod(0o755)
    part.replace(output)


def build(output: Path, plugins: list[str]) -> None:
    if not shutil.which("micromamba"):
        raise Failed(
            "micromamba is not on the PATH. It fetches conda-forge's Python. Install it as "
            "the mamba project's manual says, and run this again."
        )
    with tempfile.TemporaryDirectory(prefix="neutop-bundle-") as directory:
        work = Path(directory).resolve()
        environment, tree = install(work, plugins), work / "tree"
        select(pack(environment, work), tree)
        copy_licenses(environment, tree)
        compile_all(tree)
        verify(tree, work)
        write(tree, next(work.glob("neutop-*.whl")).name.split("-")[1], output)
    digest = hashlib.sha256(output.read_bytes()).hexdigest()
    say(f"wrote {os.path.relpath(output)}: {output.stat().st_size / 1e6:.0f} MB, SHA-256 {digest}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bundle", description="Builds neutop as one file.")
    add = parser.add_argument
    add("plugins", nargs="*", metavar="PACKAGE", help="a plugin to add: its name, wheel or folder")
    add("--output", type=Path, default=PROJECT / "dist/neutop", metavar="FILE")
    arguments = parser.parse_args()
    try:
        build(arguments.output, arguments.plugins)
    except (Failed, OSError) as error:
        say(str(error))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
