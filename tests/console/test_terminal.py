"""The console as a process in a real terminal."""

import re
import sys

from tests.system import NEUTOP, NOBODY, neighbours, sh, wait_for
from tests.terminal import terminal


def test_a_nodes_own_console_gets_only_glyphs_that_it_has(tmp_path, ovsdb):
    with terminal(tmp_path, "env", "TERM=linux", NEUTOP) as screen:
        screen.sees("ovsdb +", "no OpenStack credentials")
        assert screen.text().encode("cp437")
        screen.press("q")
        screen.sees("exit 0")


def test_without_root_or_colour_it_starts_and_says_what_to_do(tmp_path, ovsdb):
    with terminal(tmp_path, "env", "NO_COLOR=1", *NOBODY, NEUTOP) as screen:
        screen.sees("needs CAP_NET_RAW", "Run neutop with sudo")
        assert not re.search(r"\x1b\[(3[1-68]|9[1-6])", screen.text("-e"))


def test_it_exits_when_its_terminal_goes(tmp_path):
    with terminal(tmp_path, NEUTOP) as screen:
        screen.sees("Needs attention")
    wait_for(lambda: f"{NEUTOP}\n" not in sh("ps -eo args -ww"))


CRASH = """
from neutop.console.cli.main import main
from neutop.console.tui.screen import MainScreen
def crash(self):
    local = "hun" + "ter2"
    raise RuntimeError("boom")
MainScreen.action_help = crash
raise SystemExit(main([]))
"""


def test_a_crash_report_holds_no_local_variables(tmp_path):
    with terminal(tmp_path, sys.executable, "-c", CRASH) as screen:
        screen.sees("Needs attention")
        screen.press("?")
        screen.sees("RuntimeError: boom", "exit 1")
        assert "hunter2" not in screen.text("-S", "-500")


def test_the_command_line_asks_first_and_draws_a_bar(tmp_path, netns):
    (tmp_path / "a.csv").write_text(f"{netns('ns')},eth0,10.0.0.1,fa:16:3e:00:00:01\n")
    with terminal(tmp_path, NEUTOP, "arp", "repopulate", "--from", "a.csv") as screen:
        screen.sees("Make 1 change? [y/N]")
        assert neighbours("ns") == {}
        screen.press("y", "Enter")
        screen.sees("[####################] 1 of 1", "exit 0")
    assert len(neighbours("ns")) == 1


def test_the_light_theme_has_no_cyan_or_yellow_and_a_tiny_terminal_does_no_harm(tmp_path):
    with terminal(tmp_path, NEUTOP, "--theme", "light") as screen:
        screen.sees("cannot reach ovsdb-server")
        colours = set(re.findall(r"\x1b\[(3[1-6])m", screen.text("-e")))
        assert "34" in colours and not colours & {"33", "36"}
        for columns, lines in (20, 5), (80, 24):
            sh(f"{screen.tmux} resize-window -x {columns} -y {lines}")
            screen.press(*"23456789", "?")
            screen.sees("q ctrl+c f10 Q")
            screen.press("q")
        screen.sees("Progress and log")


def test_a_filter_that_arrives_in_one_piece_loses_nothing(tmp_path):
    with terminal(tmp_path, NEUTOP) as screen:
        screen.sees("cannot reach ovsdb-server")
        screen.press("/quer/y")
        screen.sees("Filter quer/y")
