"""The bundle's launcher, with a script in place of Python, and the build's check of ELF files.

The whole bundle is tested in tests/bundle.
"""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from bundle import build, elf
from tests.system import NOBODY, sh

_PYTHON = """#!/bin/sh
[ "$1" != -IBSc ] || exit 0
shift 2
printf '%s\\n' "$0" "$NEUTOP_BUNDLE" "$(umask) $name" "$@" "$(cat)"
exit 7
"""


@pytest.fixture
def place():
    """On the sandbox's /run, where no test's leftovers reach the host."""
    os.chmod("/run", 0o755)
    with TemporaryDirectory(dir="/run") as directory:
        os.chmod(directory, 0o755)
        yield Path(directory)


@pytest.fixture
def file(place):
    (place / "tree/bin").mkdir(parents=True)
    (place / "tree/bin/python").write_text(_PYTHON)
    (place / "tree/bin/python").chmod(0o755)
    (place / "tree/filler").write_bytes(bytes(range(256)) * 1000)
    build.write(place / "tree", "1.0", place / "a file")
    return place / "a file"


def run(*command, expect=7, stdin="", **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(
        command, input=stdin, capture_output=True, text=True, env=environment, umask=0o22
    )
    assert done.returncode == expect, done.stderr
    return done.stdout.splitlines() if expect == 7 else done.stderr


@pytest.mark.parametrize("shell", [["dash"], ["bash", "--posix"]])
def test_it_passes_on_what_it_is_given_and_unpacks_once(shell, file, place):
    (place / "link").symlink_to(file)
    given = {"NEUTOP_UNPACK_DIR": place / "new/a cache", "name": "mine", "stdin": "input"}
    python, *rest = run(*shell, place / "link", "two words", "", "$(id) *", **given)
    assert rest == [str(file), "0022 mine", "two words", "", "$(id) *", "input"]
    (unpacked,) = (place / "new/a cache").iterdir()
    assert not any(path.stat().st_mode & 0o77 for path in (unpacked, *unpacked.rglob("*")))
    (unpacked / "filler").unlink()
    assert run(*shell, file, **given)[0] == python == f"{unpacked}/bin/python"
    assert not (unpacked / "filler").exists()


def test_first_runs_at_the_same_time_share_one_copy(file, place):
    with ThreadPoolExecutor(6) as pool:
        used = set(pool.map(lambda _: run(file, NEUTOP_UNPACK_DIR=place / "c")[0], range(6)))
    assert used == {f"{each}/bin/python" for each in (place / "c").iterdir()} and len(used) == 1


@pytest.mark.parametrize("change", ["chmod g+w", "chmod o+w", "chown 65534"])
@pytest.mark.parametrize("directory", ["above", "above/cache"])
def test_a_copy_that_another_user_could_have_changed_is_not_run(change, directory, file, place):
    run(file, NEUTOP_UNPACK_DIR=place / "above/cache")
    sh(change, place / directory)
    said = run(file, expect=3, NEUTOP_UNPACK_DIR=place / "above/cache")
    assert f"another user can change {place / directory}\n" in said


def test_a_sticky_directory_can_hold_the_cache_but_cannot_be_it(file, place):
    sh("mkdir -m 1777", place / "tmp")
    assert "another user" in run(file, expect=3, NEUTOP_UNPACK_DIR=place / "tmp")
    run(file, NEUTOP_UNPACK_DIR=place / "tmp/mine")


@pytest.mark.parametrize(
    ("options", "reason"), [("noexec", "(noexec)"), ("size=1m", "too little"), ("ro", "Read-only")]
)
def test_root_uses_the_next_place_that_works(options, reason, file):
    mounts = f"mount -nt tmpfs -o mode=755,{options} tmpfs /var/cache"
    script = f'{mounts}; mount -nt tmpfs -o mode=755 tmpfs /opt; "$0" || status=$?'
    command = "unshare", "--mount", "sh", "-ec", f"{script}; find /var/cache/*/* || exit $status"
    assert run(*command, file)[0].startswith("/opt/neutop-bundle/1.0-")
    assert reason in run(*command, file, expect=3, NEUTOP_UNPACK_DIR="/var/cache/only")


def test_another_user_gets_a_cache_of_their_own(file, place):
    sh("install -d -o 65534", place / "home")
    python = run(*NOBODY, file, HOME=place / "home", XDG_CACHE_HOME="")[0]
    assert python.startswith(f"{place}/home/.cache/neutop-bundle/")


def test_a_file_that_was_copied_in_part_says_so(file, place):
    file.write_bytes(file.read_bytes()[:-10])
    assert "copy it again" in run(file, expect=3, NEUTOP_UNPACK_DIR=place / "cache")
    assert not (place / "cache").exists()


def test_the_build_refuses_a_program_that_needs_a_newer_host(tmp_path):
    shutil.copy("/bin/ls", tmp_path)
    problems = list(elf.problems(tmp_path))
    assert "ls needs GLIBC_2.34" in problems and "ls needs GLIBC_2.28" not in problems
    assert "ls needs libselinux.so.1, which is not in the bundle" in problems
    shutil.copy("/usr/bin/systemd-analyze", tmp_path)
    assert any("outside the bundle" in each for each in elf.problems(tmp_path))
