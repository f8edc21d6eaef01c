"""Old recordings stay readable, and an invalid file is refused and never causes a crash."""

import contextlib
import gzip
import os
import random
import typing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neutop.console.cli.demo import RECORDING
from neutop.node import views
from neutop.node.common.clock import HOST_CLOCK
from neutop.node.common.errors import BadInput
from neutop.node.model import Delete
from neutop.node.model.status import Clock
from neutop.node.model.switch import Bridge, Port
from neutop.node.recording import codec, layout, moments
from tests.recordings import FACT_KINDS, START, facts_of, handmade, recorded, replayed, tables_of

KEPT_FILES = [*sorted((Path(__file__).parents[1] / "samples").glob("*.neutop")), RECORDING]
BRIDGES = {"switch.Bridge": ["name", "datapath_type", "fail_mode"]}
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 2**63) | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=6,
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("recordings") / "a.neutop"


def example(hint, rng):
    """Any value of that type."""
    origin, inner = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Literal:
        return rng.choice(inner)
    if origin is frozenset or (origin is tuple and ... in inner):
        return origin(example(inner[0], rng) for _ in range(rng.randrange(3)))
    if origin is tuple:
        return tuple(example(each, rng) for each in inner)
    if inner:
        return example(rng.choice(inner), rng)
    choices = {
        str: ["", "a", "\x1b[2J\n", "[/x]", "br-int", "qrouter-a", "10.0.0.1", "added", "ovsdb"],
        int: [0, -1, 7, 2**40],
        float: [0.0, -1.5, START, 9e12],
        bool: [True, False],
        type(None): [None],
    }
    if hint in choices:
        return rng.choice(choices[hint])
    hints = typing.get_type_hints(hint)
    return hint(*(example(hints[name], rng) for name in codec.fields_of(hint)))


def examples(rng):
    return [example(kind, rng) for kind in FACT_KINDS if kind is not Clock for _ in range(6)]


def test_every_kind_of_fact_can_be_put_and_deleted(tmp_path):
    rng = random.Random(1)
    with recorded(tmp_path / "a", examples(rng)) as step:
        then = facts_of(step(1, *examples(rng)).node)
        step(2, *(Delete(kind, key) for kind in then.keys() - {Clock} for key in then[kind]))
    with replayed(tmp_path / "a", "start+1") as replay:
        assert facts_of(replay.node) == then and set(then) == set(FACT_KINDS)
        replay.seek(START + 2)
        assert list(facts_of(replay.node)) == [Clock]


@pytest.mark.parametrize("kept", KEPT_FILES, ids=lambda path: path.name)
def test_a_kept_recording_is_still_read_completely(kept):
    """If this fails, undo the change: give a new field a default, and rename and remove nothing."""
    warnings = []
    with replayed(kept, "start", warn=warnings.append) as replay:
        for name, fields in replay.recording.segment_at(0).schema.items():
            kind = codec.kinds()[name]
            assert set(fields) <= set(codec.fields_of(kind)), f"{name} has lost a field"
            added = set(codec.fields_of(kind)) - set(fields)
            assert added <= set(codec.defaults_of(kind)), f"{name} needs defaults for {added}"
        # Each deletion must find its fact, or else a key has changed its meaning.
        present = set()
        for changes in replay.recording.steps(0):
            for change in changes:
                if isinstance(change, Delete):
                    present.remove((change.kind, change.key))
                else:
                    present.add((type(change), change.key))
        for moment in range(int(replay.recording.start), int(replay.recording.end) + 10, 10):
            replay.seek(moment)
            tables = tables_of(replay.engine)
        assert sum(map(len, facts_of(replay.node).values())) == len(present)
    assert warnings == []
    assert all(tables[name] for name in ("ports", "trunks", "arp", "rpc", "boots", "jobs", "logs"))


def test_fields_are_matched_by_name_and_unknown_ones_are_ignored(path):
    kinds = {"switch.Bridge": ["colour", "datapath_type", "name"], "os.system": ["command"]}
    blocks = [("switch.Bridge", [["red"], ["netdev"], ["br-a"]]), ("os.system", [["true"]])]
    step = [START + 1, {"switch.Bridge": [[["blue", "system", "br-b"]], []]}, [], "more"]
    warnings = []
    with replayed(handmade(path, kinds, blocks, [step]), warn=warnings.append) as replay:
        bridges = list(replay.node.all(Bridge).values())
    assert bridges == [Bridge("br-a", "netdev"), Bridge("br-b", "system")]
    assert warnings == ["facts of kind os.system need a newer neutop, and are left out"]


def test_a_fact_with_a_wrong_type_is_skipped_with_a_warning_and_many_are_refused(path):
    warnings = []
    columns = [["br-a", 5, "br-c"], ["", "", ["x"]], [None] * 3]
    handmade(path, BRIDGES, [("switch.Bridge", columns)])
    with replayed(path, warn=warnings.append) as replay:
        assert list(replay.node.all(Bridge)) == ["br-a"]
    assert warnings == ["2 facts of kind switch.Bridge had values of the wrong type; left out"]
    handmade(path, BRIDGES, [("switch.Bridge", [[1] * 1100] * 3)])
    with pytest.raises(BadInput, match="wrong types"), replayed(path) as replay:
        replay.node.all(Bridge)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"port,vlan\n", "is not a recording; `neutop record` makes one"),
        (gzip.compress(b"x"), "is not a recording; unpack it"),
        (b"neutop recording 2\nanything", "has format version 2; it needs a newer neutop"),
        (b"neutop recording 1\n\5\0", "is damaged: its header is incomplete"),
    ],
)
def test_a_file_that_is_not_ours_is_refused(path, data, message):
    path.write_bytes(data)
    with pytest.raises(BadInput, match=message), replayed(path):
        pass


def test_a_pipe_or_a_directory_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for each in tmp_path / "pipe", tmp_path:
        with pytest.raises(BadInput, match="is not a file"), replayed(each):
            pass


def test_a_file_over_a_limit_is_refused(path):
    huge = b'[["%s"],[""],[null]]' % (b"a" * layout.MOST_INFLATED)
    deep = b"[" * 100_000
    for blocks, message in ([huge], "limit of 16 MiB"), ([deep], "not JSON"):
        handmade(path, BRIDGES, [("switch.Bridge", each) for each in blocks])
        with pytest.raises(BadInput, match=message), replayed(path) as replay:
            replay.node.all(Bridge)
    handmade(path, BRIDGES, [("switch.Bridge", [[0] * (layout.MOST_OF_A_KIND + 1)])])
    with pytest.raises(BadInput, match="limit of 1,000,000 facts"), replayed(path):
        pass


def test_a_zone_that_names_a_file_is_refused(path):
    handmade(path, {}, header={"zone": ":/etc/localtime"})
    with pytest.raises(BadInput, match="header is malformed"), replayed(path):
        pass


def test_any_changed_byte_is_noticed(tmp_path):
    with recorded(path := tmp_path / "a", [Port("tap1", "br-int")]) as step:
        step(1, Port("tap2", "br-int"))
    whole = path.read_bytes()
    for at in [*range(160), *range(160, len(whole), 11)]:
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x10]) + whole[at + 1 :])
        with pytest.raises(BadInput), replayed(path):
            pass


@settings(max_examples=settings().max_examples * 2 // 5)
@given(
    kinds=st.just(BRIDGES) | JUNK, cell=JUNK, row=JUNK, key=JUNK, step=st.lists(JUNK, max_size=1)
)
def test_invalid_data_with_good_checksums_is_shown_or_refused(path, kinds, cell, row, key, step):
    steps = [[START, {"switch.Bridge": [[row], [key]]}, [key]], *step]
    handmade(path, kinds, [("switch.Bridge", [["br-a"], [""], [cell]])], steps)
    with contextlib.suppress(BadInput), replayed(path) as replay:
        try:
            tables_of(replay.engine)
            replay.recording.finding(0, forward=True)
        except BadInput:
            raise
        except Exception as error:  # The feed would turn an AssertionError into BadInput too.
            pytest.fail(f"it crashed with {error!r}")


@pytest.mark.parametrize("seed", range(8))
def test_meaningless_values_of_the_right_types_are_shown_or_refused(tmp_path, seed):
    with recorded(tmp_path / "a", examples(random.Random(seed))):
        pass
    shown = 0
    for view in map(views.named, views.NAMES):
        with contextlib.suppress(BadInput), replayed(tmp_path / "a") as replay:
            for row in replay.engine.table(view).rows.values():
                texts = [
                    each.show(v, replay.node.clock)
                    for each, v in zip(view.columns.values(), row, strict=True)
                ]
                shown += len([*texts, *view.detail(replay.node, row)])
    assert shown > 100


@given(st.text("0123456789:+- .,TZhmsend", max_size=24))
def test_any_text_is_a_time_in_the_recording_or_is_refused(text):
    with contextlib.suppress(BadInput):
        assert START <= moments.moment(text, START, START + 90_000, HOST_CLOCK) <= START + 90_000
