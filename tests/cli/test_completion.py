import shlex
from pathlib import Path

import pytest

from tests.system import NEUTOP, neutop
from tests.terminal import terminal

TYPED = {
    "neutop subp": "neutop subports",
    "neutop subports rec": "neutop subports recover",
    "neutop --read-only show names": "show namespaces",
    "neutop show ports --sort ofp": "--sort ofport",
    "neutop check ovs_gen": "check ovs_geneve",
    "neutop arp repopulate --from sav": "--from saved.csv",
}


def test_bash_completes_commands_views_keys_checks_and_files(tmp_path):
    (tmp_path / "saved.csv").touch()
    path = shlex.quote(str(Path(NEUTOP).parent))
    script = neutop("completion", "bash").stdout
    (tmp_path / "rc").write_text(f"PS1='ready> ' PATH={path}:$PATH\n{script}")
    with terminal(tmp_path, "bash", "--rcfile", "rc") as screen:
        screen.sees("ready>")
        for typed, completed in TYPED.items():
            screen.press("C-u", typed, "Tab")
            screen.sees(completed)


@pytest.mark.parametrize(("shell", "line"), [("zsh", "compdef "), ("fish", "complete --command")])
def test_zsh_and_fish_get_a_script_that_calls_neutop(shell, line):
    script = neutop("completion", shell).stdout
    assert any(line in each and "neutop" in each for each in script.splitlines())
    assert "_ARGCOMPLETE" in script
