"""The installed package works without the checkout."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.system import sh
from tests.terminal import terminal

ROOT = Path(__file__).parents[2]
UV = Path(os.environ.get("UV") or shutil.which("uv") or "uv")


@pytest.fixture
def repository(tmp_path):
    """The working tree as a repository of its own, so that uncommitted changes are tested too."""
    copy = tmp_path / "repository"
    for name in sh("git -C", ROOT, "ls-files", "-co", "--exclude-standard").splitlines():
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    for command in "init", "add .", "commit -m copy":
        sh(f"git -C {copy} -c user.name=test -c user.email=test@example.org {command}")
    return copy


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_console_runs(source, repository, tmp_path, monkeypatch):
    monkeypatch.setenv("UV_TOOL_DIR", str(tmp_path / "tools"))
    monkeypatch.setenv("UV_TOOL_BIN_DIR", str(tmp_path / "bin"))
    package = f"git+file://{repository}"
    if source == "wheel":
        sh(UV, "build", "--wheel", "--python", sys.executable, "-o", tmp_path, repository)
        (package,) = tmp_path.glob("*.whl")
    sh(UV, "tool", "install", "--python", sys.executable, "-c", ROOT / "constraints.txt", package)
    shutil.rmtree(repository)
    with terminal(tmp_path, ROOT / "tests/sandbox.sh", tmp_path / "bin/neutop") as screen:
        screen.sees("Needs attention", "cannot reach ovsdb-server")
        screen.press("q")
        screen.sees("exit 0")
    assert "NeutopSourceLost" in sh(tmp_path / "bin/neutop", "metrics", "--rules")
    recording = sh(tmp_path / "bin/neutop", "demo", "--path").strip()
    assert "br-int" in sh(tmp_path / "bin/neutop", "show", "bridges", "--replay", recording)
    (installed,) = (tmp_path / "tools").glob("neutop/lib/*/site-packages")
    assert not any((installed / name).exists() for name in ("node", "commands", "console", "tests"))
