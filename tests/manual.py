"""The commands that the manual and the help show, and a way to run them as they are written."""

import contextlib
import json
import re
import shlex
import signal
import subprocess
from pathlib import Path
from typing import NamedTuple

from neutop.console.cli import main
from tests.prometheus import checked, scrape
from tests.system import NEUTOP, neutop, wait_for
from tests.terminal import terminal

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
OVN_PAGES = "ovn.md", "load-balancers.md", "probe.md"
_COMMAND = re.compile(r"^ *(?:\$ )?(?:sudo (?:-E )?)?neutop( .*?)??(?:  +.*| *>.*)?$", re.M)
_CHANGING = "subports", "arp", "lb", "threads"
_NO_PROBLEM = "fine", "disabled", "in-progress", "deleted"


class Result(NamedTuple):
    """Texts are regular expressions. They name data and not wording, which may change."""

    printed: tuple[str, ...] = ()
    absent: str | None = None
    status: int = 0
    file: str | None = None
    """A file that the command writes."""
    written: str = ""


_PHASES = r"^ping_port +\d", r"^iteration +\d"
_CHECKS = r"^pass +ovs_patch ", r"^\d+ pass"
RESULTS = {
    "demo": Result(("q quit", "replay|REPLAY")),
    "replay .*--save": Result(
        ("shared.neutop",), file="shared.neutop", written="^neutop recording"
    ),
    "replay ": Result(("q quit", "replay|REPLAY")),
    "--root ": Result(("q quit", "COPY .*ovsdb ●")),
    "$": Result(("q quit", "lab")),
    "doctor --root": Result(("^ovsdb +live", "conf.db", "^amqp +absent"), status=1),
    "doctor": Result(("^ovsdb +live", "^netlink +live", "^amqp +live", "^api +live")),
    "why .*--root": Result((r"^Port [-\w]{36}: up", "ofport")),
    "why edge-a": Result(("^Now, for edge-a", "^  gateway +delivered")),
    "why ": Result((r"^Port web-0 \([-\w]{36}\): up", r"ofport.* \d\d:\d\d:\d\d")),
    "trace .*--flows": Result((": delivered", "cookie 0x")),
    "trace ": Result((r"^web-0 .*: delivered",)),
    "wait metadata --print-unit": Result((r"^\[Unit]", "^ExecStart=.* wait metadata")),
    "check --list": Result((r"^ovs_patch \(selected", "^certificate_expiry"), "^pass "),
    "check ovs_vxlan underlay_mtu": Result(("^pass +ovs_vxlan ", " underlay_mtu "), "ovs_patch"),
    "check .*--noovs_vxlan --no-extras": Result(_CHECKS, " (ovs_vxlan|local_ip) "),
    "check --all --junit": Result(
        (*_CHECKS, "^pass +ovs_geneve "), file="checks.xml", written='name="ovs_geneve"'
    ),
    "check": Result((*_CHECKS, "^pass +ovs_vxlan ", " local_ip ")),
    "arp repopulate edge-a edge-b": Result(("router edge-a: ", "router edge-b: ")),
    "arp repopulate edge-a": Result(("router edge-a: ",), "edge-b"),
    "arp repopulate": Result(("router edge-a: ", "router edge-b: ")),
    "subports add .*--file": Result(("1 subport .*db-gw", "VLAN 500: .*db-gw-500")),
    "subports add .*--vlans 200-399": Result(("200 subports", "VLAN 200: ", "VLAN 399: ")),
    "subports add .*--count 200": Result(("200 subports .*db-gw", "VLAN 1: .*db-gw-1 ")),
    "subports add .*--cidr": Result(("50 subports", "VLAN 50: .*10.8.3.16/28.*fa:16:3e")),
    "subports remove": Result(("4 subports", "VLAN 100 db-vlan-0", "VLAN 103 "), "VLAN 104"),
    "subports recover": Result(("trunk db-gw", "0 of 12 subports")),
    "lb apply": Result(("switch red", "switch blue", "router gateway")),
    "jobs follow": Result((r"^Job \d+ \(\w+\)",)),
    "jobs log": Result((r"^Job 1 \(done\)", r" [1-9]\d* entries")),
    r"jobs undo \d": Result((r"^ +- qr-\S+ 10\.0\.", "Job 1 undone")),
    "jobs undo": Result(("legacy", "Job 1 undone")),
    "jobs$": Result(("^ *1 .*ARP.* done",)),
    "probe compare": Result((r"^ping_port .*%", r"^iteration .*%")),
    "probe --save before": Result(_PHASES, file="before.json", written='"ping_port"'),
    "probe --save after": Result(_PHASES, file="after.json", written='"ping_port"'),
    "metrics --rules": Result(("^groups:", "alert: NeutopCriticalFinding")),
    "metrics --dashboard": Result(('"uid": "neutop"', "neutop_recent_boots")),
    "metrics --once": Result(('^neutop_source_up{source="ovsdb"} 1', "^neutop_ports [1-9]")),
    "metrics --textfile": Result(
        ("neutop.prom",), file="neutop.prom", written="^neutop_ports [1-9]"
    ),
    "metrics": Result((r"http://\S+:9698/metrics",)),
    "record --print-unit": Result((r"^\[Unit]", "^ExecStart=.* record --flight")),
    "threads ": Result(("does not use eventlet", "nothing was sent"), status=2),
    "show stacks": Result(("^No thread|^DAEMON",)),
    "show daemons": Result(("^neutron-openvswitch-agent +running", "^ovs-vswitchd +running")),
    "show pressure": Result(("^Unknown: this kernel",)),  # The lab hides the machine's.
    "show findings --fail-on critical": Result(("^No |^SEVERITY",), "^critical"),
    "record": Result(("night.neutop",), file="night.neutop", written="^neutop recording"),
    "report node.html": Result(("node.html",), file="node.html", written="(?s)<html.*ovsdb"),
    "report night.html": Result(("night.html",), file="night.html", written="(?s)<html.*ovsdb"),
    "report case.md": Result(("case.md",), file="case.md", written="(?s)^# neutop report.*conf.db"),
    "report --markdown --redact": Result(("^# neutop report: host-1",), "web-0|edge-a|db-gw"),
    "show boots --filter": Result(("^No row|OUTCOME",), r"^web-0 .* up "),
    "show vms --listen": Result(("^VM .*PKT/S IN", r"^web-0 +up +[\d.]+ ")),
    "show vms --replay": Result(("replay of lab at ", "^VM .*PKT/S IN", "^web-0 ")),
    "show datapath": Result((r"^upcalls +netdev@ovs-netdev +\d", "^megaflows ")),
    "show connections": Result(("^No connection|^VM .*PEER",)),
    "show boot-stages": Result(("^STAGE .*MEDIAN", r"^total +hour +[1-9]")),
    "show findings --root": Result(("^info +amqp .* source-missing",)),
    "show findings --replay": Result(("replay of lab at ", "^Nothing found|^No |^SEVERITY")),
    "show findings$": Result(("^No fault|^SEVERITY",)),
    "show routers": Result((r"^edge-a +dvr .*10\.0\.1\.1/24",)),
    "show port-flows": Result((r"^ +60 +100 .* resubmit:71",)),
    "show ports --ovsdb": Result(("^br-int +br-int +internal", "^br-tun +br-tun ")),
    "show ports --filter": Result(("^patch-tun +br-int +patch",), "ACTIVE|br-tun"),
    "show arp --filter": Result(
        ("^namespace,device,ip,mac,", r"^qrouter-\S+,missing,"), ",PERMANENT,"
    ),
    "show rpc --watch": Result((r"^\d\d:\d\d:\d\d\S* +report_state ",)),
    "show ovn-propagation": Result(("^northbound +\\d", "^southbound +\\d")),
    "show ovn-balancers --filter offline": Result(("^No row",), "^web|^legacy"),
    "show ovn --filter": Result(("^lflow +northd .* no$",), " yes$"),
}
"""By the start of the command line. The first match is used. tests/lab/test_walkthrough.py and
tests/cli/test_ovn_manual.py make the nodes that give these results."""


def commands_in(text):
    """The arguments of each command, without a comment or a redirection after it."""
    return [tuple(shlex.split(found or "")) for found in _COMMAND.findall(text)]


def shown(*pages):
    """The commands in these pages, in order and without repeats."""
    blocks = [b for page in pages for b in re.findall(r"```sh\n(.*?)```", page.read_text(), re.S)]
    if README in pages:
        blocks += re.findall(r"\| `(neutop .*?)` \|", README.read_text())
    return list(dict.fromkeys(commands_in("\n".join(blocks))))


def examples(command):
    return main.command_parser(command).epilog.partition("examples:\n")[2].partition("\n\n")[0]


def result_of(arguments):
    line = " ".join(arguments)
    found = [result for start, result in RESULTS.items() if re.match(start, line)]
    assert found, f"add the result of `neutop {line}` to RESULTS in tests/manual.py"
    return found[0]


def run(arguments, directory):
    """Runs a command and checks its result. A change is only planned."""
    expected, command = result_of(arguments), arguments[0] if arguments else "--"
    if expected.file:
        Path(directory, expected.file).unlink(missing_ok=True)
    exports = command == "metrics" and not {"--once", "--rules", "--dashboard"} & set(arguments)
    is_console = command in ("replay", "demo") or command.startswith("--")
    if is_console and "--save" not in arguments:
        text = _run_console(arguments, directory, expected)
    elif (
        exports
        or (command == "record" and "--print-unit" not in arguments)
        or "--watch" in arguments
    ):
        text = _run_until_ready(arguments, directory, expected)
    else:
        text = _run_to_the_end(arguments, directory, expected)
    assert _missing(expected, text, directory) == [], (arguments, text)
    assert not (expected.absent and re.search(expected.absent, text, re.M)), (arguments, text)
    assert "this is a bug" not in text, (arguments, text)


def _missing(expected, text, directory):
    missing = [each for each in expected.printed if not re.search(each, text, re.M)]
    if expected.file:
        path = Path(directory, expected.file)
        if not (path.exists() and re.search(expected.written, path.read_text("latin-1"), re.M)):
            missing.append(f"{expected.written} in {expected.file}")
    return missing


def _wait_for_output(read, expected, directory):
    """After a timeout the caller's assertion fails, and it shows the output."""
    with contextlib.suppress(TimeoutError):
        wait_for(lambda: not _missing(expected, read(), directory), 60, every=0.2)
    return read()


def _run_console(arguments, directory, expected):
    with terminal(directory, NEUTOP, *arguments) as screen:
        screen.sees("q quit")
        text = _wait_for_output(screen.text, expected, directory)
        screen.press("q")
        screen.sees(f"exit {expected.status}")
    return text


def _run_until_ready(arguments, directory, expected):
    """For a command that runs until it is stopped."""
    output = Path(directory, "output")
    with (
        output.open("w") as file,
        subprocess.Popen([NEUTOP, *arguments], cwd=directory, stdout=file, stderr=file) as process,
    ):
        try:
            text = _wait_for_output(output.read_text, expected, directory)
            assert process.poll() is None, (arguments, text)
            if arguments[0] == "metrics" and "--textfile" not in arguments:
                wait_for(lambda: checked(scrape()).get("neutop_ports"))
        finally:
            process.terminate()
    status = -signal.SIGTERM if "--watch" in arguments else expected.status
    assert process.returncode == status, (arguments, output.read_text())
    return output.read_text()


def _run_to_the_end(arguments, directory, expected):
    flags = ["--dry-run", "--yes"] if arguments[0] in _CHANGING else ["--yes"]
    done = neutop(*arguments, *flags, expect=(0, 1, expected.status), cwd=directory)
    status = expected.status
    # These two depend on the machine, so the status must agree with what the command found.
    if arguments[0] == "check":
        status = 1 if re.search("^(fail|error) ", done.stdout, re.M) else 0
    elif arguments[0] == "why":
        answer = neutop(*arguments, "--json", expect=done.returncode, cwd=directory)
        (boot,) = json.loads(answer.stdout)["rows"]
        status = 0 if boot["cause"] in _NO_PROBLEM else 1
    assert done.returncode == status, (arguments, done.stdout, done.stderr)
    return done.stdout + done.stderr
