"""Recordings and names from release c9ed215 still work. If a test here fails, change the code.

The samples are described in tests/samples/released/make.py.txt.
"""

import csv
import gc
import io
import json
import re
from pathlib import Path

import pytest

from neutop.commands.checks import catalogue
from neutop.console.cli import main
from neutop.console.tui.keys import default_keys
from neutop.node import diagnosis, views
from neutop.node.diagnosis.findings import RULES
from neutop.node.recording import codec
from tests.recordings import replayed

SAMPLES = Path(__file__).parents[1] / "samples/released"
INTERFACE = json.loads((SAMPLES / "interface.json").read_text())
RECORDINGS = {name: json.loads((SAMPLES / f"{name}.json").read_text()) for name in ("ovs", "ovn")}
FREE_TEXT = {
    "arp": "note",
    "boots": "note",
    "namespaces": "summary",
    "rpc": "note",
    "subports": "problem",
    "trunks": "problem",
}
"""By view, the keys whose wording may change."""


@pytest.fixture
def printed(capsys):
    """Runs a command in this process, which is much faster than starting one for each view."""

    def run(*arguments, recording, expect=0):
        status = main.main([*arguments, "--replay", str(SAMPLES / f"{recording}.neutop")])
        output = capsys.readouterr()
        assert status == expect, output.err
        return output.out

    yield run
    gc.enable()  # `show` turns it off.


def as_json(value, fields):
    """``fields`` has the released fields of each class. Newer fields are left out."""
    if type(value) in fields:
        return {name: as_json(getattr(value, name), fields) for name in fields[type(value)]}
    if isinstance(value, frozenset):
        return sorted((as_json(each, fields) for each in value), key=repr)
    if isinstance(value, tuple):
        return [as_json(each, fields) for each in value]
    return value


@pytest.mark.parametrize("recording", RECORDINGS)
def test_no_fact_of_a_recording_is_lost_or_changed(recording):
    warnings, kinds = [], codec.kinds()
    with replayed(SAMPLES / f"{recording}.neutop", warn=warnings.append) as replay:
        schema = replay.recording.segment_at(0).schema
        fields = {kinds[name]: names for name, names in schema.items()}
        found = {
            name: [as_json(fact, fields) for fact in replay.node.all(kinds[name]).values()]
            for name in RECORDINGS[recording]["facts"]
        }
    assert found == RECORDINGS[recording]["facts"]
    assert warnings == []


def test_the_recordings_have_every_released_kind_of_fact():
    released = json.loads((SAMPLES.parent / "recording-v1-kinds.json").read_text())
    facts = {name for name in released if hasattr(codec.kinds()[name], "key")}
    assert facts == {name for each in RECORDINGS.values() for name in each["facts"]}


def comparable(view, rows):
    """Only the released keys. Of free text, only whether there is any."""
    free = FREE_TEXT.get(view, "").split()
    return [
        {key: bool(row[key]) if key in free else row[key] for key in INTERFACE["views"][view]}
        for row in rows
    ]


@pytest.mark.parametrize("view", INTERFACE["views"])
@pytest.mark.parametrize("recording", RECORDINGS)
def test_a_view_gives_the_same_json_and_csv(recording, view, printed):
    released = RECORDINGS[recording]["views"][view]
    options = {"recording": recording, "expect": released["exit"]}
    document = json.loads(printed("show", view, "--json", **options))
    assert (document["schema"], document["view"]) == (1, view)
    assert comparable(view, document["rows"]) == comparable(view, released["rows"])
    now, then = (
        csv.DictReader(io.StringIO(text))
        for text in (printed("show", view, "--csv", **options), released["csv"])
    )
    assert now.fieldnames[: len(then.fieldnames)] == then.fieldnames
    assert comparable(view, now) == comparable(view, then)


@pytest.mark.parametrize("recording", RECORDINGS)
def test_why_gives_the_same_cause_and_stages(recording, printed):
    released = RECORDINGS[recording]["why"]
    (then,) = released["rows"]
    text = printed("why", then["port_id"], "--json", recording=recording, expect=released["exit"])

    def released_part(row):
        free = "note", "verdict", "cure", "missing"
        stages = [
            (each["stage"], each["time"], each["seconds"], bool(each["evidence"]))
            for each in row["stages"]
        ]
        return {key: bool(row[key]) if key in free else row[key] for key in then} | {
            "stages": stages
        }

    assert list(map(released_part, json.loads(text)["rows"])) == [released_part(then)]


def test_every_view_has_rows_in_one_of_the_recordings():
    shown = [each["views"] for each in RECORDINGS.values()]
    assert [view for view in INTERFACE["views"] if not any(s[view]["rows"] for s in shown)] == []


@pytest.mark.parametrize("recording", RECORDINGS)
def test_the_sources_in_json_are_the_same(recording, printed):
    found = json.loads(printed("show", "sources", "--json", recording=recording))["sources"]
    released = RECORDINGS[recording]["sources"]
    assert [{key: each[key] for key in released[0]} for each in found] == released


@pytest.mark.parametrize("recording", RECORDINGS)
def test_times_are_shown_in_the_recorded_zone_with_its_summer_time(recording, printed):
    times = re.findall(r"\d\d:\d\d:\d\d", printed("show", "logs", recording=recording))
    assert times == RECORDINGS[recording]["log_times"]


@pytest.mark.parametrize("command", INTERFACE["commands"])
def test_no_flag_or_choice_of_a_command_is_removed(command):
    parser = main.command_parser(None if command == "neutop" else command)
    words = {
        word for each in parser._actions for word in (*each.option_strings, *(each.choices or ()))
    }
    assert {*INTERFACE["shared_flags"], *INTERFACE["commands"][command]} - words == set()


def test_no_view_finding_check_or_action_is_removed():
    today = {
        "views": views.NAMES,
        "findings": [rule.code for rule in RULES],
        "checks": catalogue.load(),
        "actions": default_keys(),
    }
    removed = {
        (kind, name) for kind in today for name in INTERFACE[kind] if name not in today[kind]
    }
    assert removed == set()


def test_no_cause_code_of_why_is_removed():
    """There is no list of them in the code. The other causes are also codes of findings."""
    codes = "fine disabled in-progress deleted elsewhere undecided unseen ovn-no-port"
    node = Path(diagnosis.__file__).parents[1]
    source = "".join(path.read_text() for path in node.rglob("*.py"))
    assert [code for code in codes.split() if f'"{code}"' not in source] == []


def test_no_metric_is_removed_and_each_keeps_its_labels(printed):
    text = "".join(printed("metrics", "--once", recording=name) for name in RECORDINGS)
    series = re.findall(r"(?m)^(neutop\w+)(\S*) ", text)
    labels = {name: re.findall(r'(\w+)="', rest) for name, rest in series}
    assert {name: labels.get(name) for name in INTERFACE["metrics"]} == INTERFACE["metrics"]
