"""Copied trees: links, archives and their limits, time zones, and the parsers on invalid input."""

import contextlib
import hashlib
import io
import json
import lzma
import os
import tarfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from neutop.node.clients.ovsdb.stored import remotes
from neutop.node.clients.ovsdb.stored.standin import StandIn
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.common.options import Options
from neutop.node.sources import discover
from neutop.node.sources.tree import archive, clock, kernel, xz
from tests import sosreport

NOON, SUMMER_NOON = 1772625600, 1783166400
"""2026-03-04 and 2026-07-04, 12:00:00 UTC."""
BERLIN = Path("/usr/share/zoneinfo/Europe/Berlin")
pytestmark = pytest.mark.usefixtures("report")
report = sosreport.report


def opened(root):
    return discover(Options(root=str(root)))


def tar(path, *members):
    with tarfile.open(path, "w") as file:
        for name, kind, content in members:
            member = tarfile.TarInfo(name)
            member.type = kind
            if kind == tarfile.REGTYPE:
                member.size = len(content)
                file.addfile(member, io.BytesIO(content))
            else:
                member.linkname = content
                file.addfile(member)
    return path


@pytest.mark.parametrize("suffix", [None, ".tar", ".tar.xz"])
def test_links_are_followed_within_the_tree_and_never_out_of_it(report, tmp_path, suffix):
    outside = tmp_path / "outside"
    outside.write_text("secret")
    inside = report.write("/srv/deep/file", "mine")
    os.link(inside, report.root / "srv/hard")
    for name, target in {
        "absolute": "/srv/deep/file",
        "relative": "../srv/deep/../deep/file",
        "directory": "/srv/deep",
        "out-absolute": outside,
        "out-relative": "../../outside",
        "out-directory": tmp_path,
        "loop": "loop",
    }.items():
        report.link(f"/etc/{name}", target)
    os.mkfifo(report.root / "etc/pipe")
    tree = opened(report.pack(suffix) if suffix else report.root).tree
    found = tree.glob("/etc/*", "/etc/*/*", "/srv/h*", "/../outside")
    assert found == ["/etc/absolute", "/etc/relative", "/etc/directory/file", "/srv/hard"]
    assert {tree.text(path) for path in found} == {"mine"}


def test_no_member_is_written_or_read_outside(tmp_path):
    (tmp_path / "outside").write_text("secret")
    path = tar(
        tmp_path / "a.tar",
        ("etc/neutron/own.conf", tarfile.REGTYPE, b"mine"),
        ("etc/neutron/../../../neutron.conf", tarfile.REGTYPE, b"x"),
        (f"{tmp_path}/deeper/neutron.conf", tarfile.REGTYPE, b"x"),
        ("etc/neutron/hard.conf", tarfile.LNKTYPE, f"{tmp_path}/outside"),
        ("etc/nova", tarfile.SYMTYPE, str(tmp_path)),
        ("etc/nova/nova.conf", tarfile.REGTYPE, b"x"),
    )
    assert opened(path).tree.glob("/etc/*/*") == ["/etc/neutron/own.conf"]
    assert not list(tmp_path.rglob("*.conf"))


@pytest.mark.parametrize("suffix", [".tar", ".tar.gz", ".tar.xz"])
def test_a_damaged_archive_is_refused(report, suffix):
    report.write("/etc/a", os.urandom(20_000))
    report.write("/etc/b", os.urandom(20_000))
    path = Path(report.pack(suffix))
    data = path.read_bytes()
    for damaged in data[:15_000], data[:512] + b"junk" + data[516:]:
        path.write_bytes(damaged)
        with pytest.raises(BadInput, match="damaged or truncated"):
            opened(path)


def test_an_archive_over_a_limit_is_refused_before_it_is_unpacked(tmp_path, monkeypatch):
    huge = tarfile.TarInfo("var/log/neutron/l3-agent.log")
    huge.size = archive.MOST_UNPACKED + 1
    (tmp_path / "member.tar.xz").write_bytes(lzma.compress(huge.tobuf()))
    with pytest.raises(BadInput, match="unpacks to over 4 GiB; unpack it yourself"):
        opened(tmp_path / "member.tar.xz")
    os.truncate(tmp_path / "member.tar.xz", archive.MOST_PACKED + 1)
    with pytest.raises(BadInput, match="is over 1 GiB"):
        opened(tmp_path / "member.tar.xz")
    (tmp_path / "index.xz").write_bytes(lzma.compress(b"no tar" * 50_000))
    monkeypatch.setattr(archive, "MOST_UNPACKED", 299_999)
    with pytest.raises(BadInput, match="unpacks to over"):
        opened(tmp_path / "index.xz")
    monkeypatch.setattr(archive, "MOST_MEMBERS", 2)
    with pytest.raises(BadInput, match="over 2 members"):
        opened(tar(tmp_path / "many.tar", *[(f"etc/{n}", tarfile.REGTYPE, b"") for n in "abc"]))


def test_an_archive_of_something_else_is_refused(tmp_path):
    with pytest.raises(BadInput, match="has no etc, var or sos_commands"):
        opened(tar(tmp_path / "a.tar", ("photos/cat.jpg", tarfile.REGTYPE, b"x")))


_STATUS = """\
               Local time: Wed 2026-03-04 13:00:00 CET
           Universal time: Wed 2026-03-04 12:00:00 UTC
                Time zone: Europe/Berlin (CET, +0100)
"""


@pytest.mark.parametrize(
    ("files", "winter", "summer"),
    [
        ({"date": _STATUS}, 1, 2),
        ({"date": "Wed Mar  4 13:00:00 CET 2026", "/etc/localtime": BERLIN}, 1, 2),
        ({"date": "Wed 04 Mar 2026 01:00:00 PM CET", "/etc/timezone": "Europe/Berlin\n"}, 1, 2),
        ({"date": "Wed Mar  4 21:00:00 JST 2026", "/etc/timezone": "Etc/UTC"}, 9, 9),
        ({"date": "Wed Mar  4 08:30:00 -0330 2026"}, -3.5, -3.5),
        (
            {
                "date": "Wed Mar  4 17:29:59 IST 2026",
                "date_--utc": "Wed Mar  4 12:00:00 UTC 2026",
                "/etc/timezone": "Etc/UTC",  # Nothing keeps this file up to date.
            },
            5.5,
            5.5,
        ),
        ({"/var/log/nova/nova-compute.log": "2026-03-04 12:00:00.000 1 INFO a [-] b\n"}, 0, 0),
    ],
)
def test_the_zone_and_the_time_come_from_the_report(report, files, winter, summer):
    for name, content in files.items():
        path = name if "/" in name else f"sos_commands/date/{name}"
        report.write(path, content.read_bytes() if content is BERLIN else content)
    clock = opened(report.root).clock
    assert clock.now() == NOON
    offsets = [
        clock.local(moment).utcoffset().total_seconds() / 3600 for moment in (NOON, SUMMER_NOON)
    ]
    assert offsets == [winter, summer]


@pytest.mark.parametrize(
    "text",
    [
        "Wed Mar  4 13:00:00 CET 2026\n",
        "Wed Mar  4 01:00:00 PM CET 2026",
        "Wed  4 Mar 13:00:00 CET 2026",
        "Wednesday 04 March 2026 01:00:00 PM CET",
        " Wed 2026-03-04 13:00:00 CET\n  Universal time: Wed 2026-03-04 12:00:00 UTC",
    ],
)
def test_each_english_form_of_date_is_read(text):
    assert clock.stamp(text).strftime("%F %T %Z") == "2026-03-04 13:00:00 CET"


@pytest.mark.parametrize("text", ["", "Mi 4. Mär 13:00:00 CET 2026", "13:00:00", "date: not found"])
def test_a_date_that_is_not_understood_is_not_guessed(text):
    assert clock.stamp(text) is None


def test_a_link_names_the_zone_and_logs_collected_later_move_the_moment(report):
    report.link("/etc/localtime", "../usr/share/zoneinfo/Europe/Berlin")
    report.write("sos_commands/date/date_--utc", "Wed Mar  4 11:55:00 UTC 2026")
    report.write("/var/log/nova/nova-compute.log", "2026-03-04 13:00:00.000 1 INFO a [-] b\n")
    discovery = opened(report.root)
    assert (discovery.clock.now(), discovery.zone_origin) == (NOON, "Europe/Berlin")


def test_netstat_gives_the_listeners_unless_it_failed():
    text = """Proto Recv-Q Send-Q Local Address           Foreign Address         State
tcp        0      0 0.0.0.0:9697            0.0.0.0:*               LISTEN      0
tcp        0      0 10.0.0.1:22             10.0.0.5:4000           ESTABLISHED 0
tcp6       0      0 fe80::a9fe:a9fe:80      :::*                    LISTEN      0
"""
    assert [each.ports for each in kernel.listeners("n", text)] == [{80, 9697}]
    assert kernel.listeners("n", 'exec of "netstat" failed: No such file or directory') == []


def record(value, magic="JSON"):
    body = json.dumps(value).encode() + b"\n"
    return f"OVSDB {magic} {len(body)} {hashlib.sha1(body).hexdigest()}\n".encode() + body


def load(data):
    return remotes.load(io.BytesIO(data), len(data), "a file")


_SET = {"key": "integer", "min": 0, "max": "unlimited"}
_COLUMNS = {"s": {"type": _SET}, "m": {"type": _SET | {"value": "uuid"}}, "n": {"type": "string"}}
_SCHEMA = {"name": "D", "tables": {"T": {"columns": _COLUMNS}}}


def test_entries_that_a_new_leader_overwrote_do_not_count():
    def entry(term, index):
        return {"term": term, "index": index, "data": [None, {"T": {f"{term}.{index}": {}}}]}

    log = [entry(1, 2), {"commit_index": 2}, entry(1, 3), entry(1, 4), {"term": 2}, entry(2, 3)]
    data = b"".join(record(each, "CLUSTER") for each in [{"prev_data": [_SCHEMA, {}]}, *log])
    assert list(load(data).tables["T"]) == ["1.2", "2.3"]


_KEYS = "T s m n set map uuid name tables columns type key _date _is_diff index data"
_WORDS = st.sampled_from(_KEYS.split())
_JSON = st.recursive(
    _WORDS | st.integers() | st.none() | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_WORDS, inner, max_size=3),
    max_leaves=8,
)


@given(_JSON, st.binary(max_size=30), st.integers(0, 400))
def test_an_invalid_database_is_refused_or_served(value, junk, cut):
    good = record(_SCHEMA) + record({"T": {"a": {"s": 1}}})
    for data in (
        record(value),
        good + record(value),
        good + record({"T": {"a": dict.fromkeys("sm"[cut % 2], value)}, "_is_diff": True}),
        record({"prev_data": [_SCHEMA, {}]}, "CLUSTER") + record(value, "CLUSTER"),
        good[:cut] + junk + good[cut:],
    ):
        with contextlib.suppress(Unavailable), contextlib.closing(StandIn(load(data), "")) as file:
            file.send(b'{"id":1,"method":"monitor_cond","params":["D",1,{"T":[{}]}]}')
            assert json.loads(file.recv(0)[1])["id"] == 1


@given(st.text('[]{}", =\\\n:aT1.e-é', max_size=30), st.text(max_size=20))
def test_an_invalid_line_in_a_commands_output_does_not_hide_the_next(marks, text):
    headings = "Bridge table\nOpen_vSwitch table\nPort table\nInterface table\n_uuid : 1\n"
    with contextlib.suppress(Unavailable):
        assert load(f"{headings}name : {marks}\n{text}".encode()).name == "Open_vSwitch"
    for junk in marks, text:
        entries, _ = kernel.neighbours(
            "n", f"{junk} dev {junk}\n::1 dev a used 1/2/3probes 1 STALE"
        )
        assert entries[-1] == ("n", "a", "::1", None, "STALE")
        assert [k.mtu for k in kernel.links("n", f"1: {junk}\n2: a: <> mtu 9 {junk}")] == [9]
        stamp = clock.stamp(f"{junk} Mar 4 12:00:00 {junk} 2026")
        assert stamp is None or stamp.timestamp() > 0


@given(st.binary(max_size=40), st.integers(0, 2100), st.booleans())
def test_a_corrupted_archive_is_refused_or_stays_inside_its_tree(
    tmp_path_factory, junk, at, packed
):
    path = tmp_path_factory.getbasetemp() / "junk.tar"
    data = tar(path, (f"etc/neutron/{'n' * 120}.conf", tarfile.REGTYPE, b"mine")).read_bytes()
    data, at = (lzma.compress(data, preset=0), at % 300) if packed else (data, at)
    path.write_bytes(data[:at] + junk + data[at + len(junk) :])
    with open(path, "rb") as file:
        assert xz.unpacked_size(file) >= 0
    with contextlib.suppress(BadInput):
        assert all(p.startswith("/etc/") for p in opened(path).tree.glob("/etc/*/*"))
