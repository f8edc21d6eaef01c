"""Standard streams that are full or closed."""

import subprocess

import pytest

from tests.system import NEUTOP, neighbours

ROW = "ns,eth0,10.0.0.1,fa:16:3e:00:00:01"


def run(command, stdin=""):
    script = ["sh", "-c", f'exec "$0" {command}', NEUTOP]
    done = subprocess.run(script, input=stdin, capture_output=True, text=True, timeout=60)
    return done.returncode, done.stderr.splitlines()


@pytest.mark.parametrize("command", ["show", "show --json", "--help", "metrics --rules", "jobs"])
@pytest.mark.parametrize(
    ("redirection", "why"), [(">/dev/full", "No space left on device"), (">&-", "it is closed")]
)
def test_output_that_cannot_be_written_gives_one_line(command, redirection, why):
    assert run(f"{command} {redirection}") == (
        3,
        [f"neutop: cannot write to standard output: {why}"],
    )


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_a_job_whose_plan_cannot_be_shown_does_not_run(netns, redirection):
    netns("ns")
    assert run(f"arp repopulate --from - --yes {redirection}", ROW)[0] == 3
    assert neighbours("ns") == {}


def test_a_closed_input_gives_one_line(netns, tmp_path):
    said = "neutop: cannot read standard input: it is closed"
    assert run("arp repopulate --from - <&-") == (2, [said])
    netns("ns")
    (tmp_path / "a.csv").write_text(ROW)
    for command in f"arp repopulate --from {tmp_path}/a.csv <&-", "<&-":
        status, (line,) = run(command)
        assert status == 2 and "terminal" in line


def test_a_closed_error_stream_changes_no_exit_status():
    assert run("show nothing 2>&-") == run("show nothing 2>/dev/full") == (2, [])
