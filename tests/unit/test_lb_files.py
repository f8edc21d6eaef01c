import contextlib
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from neutop.commands.lb import files, request
from neutop.node.common.errors import BadInput

SAMPLES = Path(__file__).parents[1] / "samples"
HEADER = "name,vip,backends,protocol,group\n"
WEB = {"web": ("tcp", {"192.0.2.1:80": "10.0.0.1:81,10.0.0.2:81"})}, {("web", "g")}


def read(path):
    found = files.read(str(path))
    found.faults.check()
    balancers = {
        name: (wish.protocol and wish.protocol[1], {v: b for v, (_, b) in wish.vips.items()})
        for name, wish in found.balancers.items()
        if wish.vips is not None
    }
    return balancers, {(member.text, holder.text) for member, holder in found.links}


def written(directory, name, text):
    (directory / name).write_text(text, errors="replace")
    return directory / name


def test_the_three_formats_say_the_same():
    csv, as_json, yaml = (read(SAMPLES / f"load-balancers.{e}") for e in ("csv", "json", "yaml"))
    assert csv == as_json and csv[0] == yaml[0]
    assert csv[0]["web"][1]["[2001:db8::10]:80"] == "[2001:db8:1::5]:8080"
    assert yaml[1] - csv[1] == {
        ("legacy", "blue"),
        *(("edge", h) for h in ("red", "blue", "gateway")),
    }


@pytest.mark.parametrize(
    "text",
    [
        "web,192.0.2.1:80,10.0.0.1:81 10.0.0.2:81,tcp,g\n",
        "\ufeffOur VIPs\r\n\r\nGroup;Name;VIP;Backends;Protocol;Notes\r\n"
        "g;web; 192.0.2.1:80 ;10.0.0.1:81, 10.0.0.2:81;TCP;ask Sam\r\n;;;;;\r\n",
        HEADER + 'web,192.0.2.1:080,"10.0.0.1:81,10.0.0.2:81",,\nweb,,,tcp,g\n',
        "load_balancers:\n  web:\n    vip: 192.0.2.1:80\n    backends: 10.0.0.1:81 10.0.0.2:81\n"
        "    protocol: tcp\ngroups:\n  g:\n    load_balancers: [web]\n",
        "- &usual {name: web, protocol: tcp, group: g}\n- <<: *usual\n  vips:\n"
        "  - {vip: '192.0.2.1:80', backends: ['10.0.0.1:81', '10.0.0.2:81']}\n",
        '{"name":"web","protocol":"tcp","groups":["g"],'
        '"vips":{"192.0.2.1:80":"10.0.0.1:81,10.0.0.2:81"}}',
    ],
)
def test_other_ways_to_write_it_mean_the_same(tmp_path, text):
    assert read(written(tmp_path, "file", text)) == WEB


def test_addresses_are_respelled_and_a_vip_may_have_no_backends(tmp_path):
    text = "a,[2001:DB8:0::1],[2001:db8::A] 2001:db8::b\nb,192.0.2.1:80,None\n"
    assert read(written(tmp_path, "a.csv", text))[0] == {
        "a": (None, {"2001:db8::1": "2001:db8::a,2001:db8::b"}),
        "b": (None, {"192.0.2.1:80": ""}),
    }


def test_every_fault_is_named_with_its_line(tmp_path):
    rows = {
        "a,192.0.2.300:80,10.0.0.1:80,tcp,": "VIP '192.0.2.300:80' is not an address",
        "a,192.0.2.1:80,[2001:db8::1]:80,,": "cannot mix address families",
        "a,192.0.2.2:80,10.0.0.1,,": "192.0.2.2:80 has a port and 10.0.0.1 has none",
        "a,192.0.2.3:65536,10.0.0.1:80,,": "bad port",
        "a,192.0.2.4:80,,,": "has no backends",
        "a,,10.0.0.1:80,,": "need a VIP",
        "a,192.0.2.2:80,10.0.0.9:80,,": "on line 4 too",
        "a,192.0.2.5:80,10.0.0.1:80,udp,": "is tcp on line 2",
        "b,192.0.2.5:80,10.0.0.1:80,10.0.0.2:80,tcp": "separate backends with spaces",
        ",192.0.2.5:80,10.0.0.1:80,,": "has no name",
        "c,0.0.0.0:80,10.0.0.1:80,,": "not the address of one host",
        "c\x1b,192.0.2.5,10.0.0.1,,": "printable",
        "d,192.0.2.0/24,10.0.0.1,,": "not an address",
    }
    with pytest.raises(BadInput) as raised:
        read(written(tmp_path, "a.csv", HEADER + "\n".join(rows)))
    for line, (fault, words) in enumerate(zip(raised.value.args, rows.values(), strict=True), 2):
        assert f"line {line}: " in fault and words in fault


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.csv", "", "lists no load balancers"),
        ("a.csv", "name,vip,backends,protocl\na,192.0.2.1,10.0.0.1,udp", "did you mean protocol"),
        ("a.yaml", "- name: a\n  swich: b\n", "line 2: unknown key 'swich' .did you mean switch"),
        ("a.yaml", "- name: a\n  vip: [2001:db8::1]:80\n", "line 2: .* quotes"),
        ("a.yaml", "- name: a\n  vips:\n    192.0.2.1:\n", "line 3: 192.0.2.1 has no backends"),
        ("a.yaml", "- name: [a]\n", "single value"),
        ("a.yaml", "hello", "expected load_balancers"),
        ("a.json", "[" * 100_000, "nesting"),
    ],
)
def test_a_file_of_the_wrong_shape_is_explained(tmp_path, name, text, words):
    with pytest.raises(BadInput, match=words):
        read(written(tmp_path, name, text))


def test_aliases_count_towards_the_limit_each_time_they_are_used(tmp_path, monkeypatch):
    monkeypatch.setattr(request, "MAX_WORDS", 1000)
    text = (
        f"- {{name: a, switches: &all {list(range(100))}}}\n" + "- {name: a, routers: *all}\n" * 10
    )
    with pytest.raises(BadInput, match="limit of 1,000"):
        read(written(tmp_path, "a.yaml", text))


WORDS = st.sampled_from(
    [*files.COLUMNS, "load_balancers", "groups", "<<", "", "none", "tcp", "192.0.2.1:80", "[::2]"]
)
TREES = st.recursive(
    WORDS | st.text(max_size=6) | st.none() | st.integers(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
)
SHEETS = st.lists(WORDS | st.sampled_from(',,,\n" ;:[]') | st.text(max_size=3)).map("".join)


@given(TREES.map(json.dumps) | SHEETS | SHEETS.map(HEADER.__add__))
def test_junk_raises_nothing_but_bad_input(tmp_path, text):
    with contextlib.suppress(BadInput):
        balancers, links = read(written(tmp_path, "junk", text))
        assert all(name.isprintable() for name in balancers) and all(map(all, links))


def test_merges_can_be_listed_and_nested(tmp_path):
    text = """
- &a {name: web, protocol: tcp}
- &b {<<: *a, group: g}
- &c {name: web, vip: "192.0.2.1:80", backends: "10.0.0.1:81 10.0.0.2:81"}
- {<<: [*b, *c]}
"""
    assert read(written(tmp_path, "a.yaml", text)) == WEB


def test_an_extra_column_is_ignored_with_a_note(tmp_path):
    path = written(tmp_path, "a.csv", "name,vip,backends,Owner\nweb,192.0.2.1,10.0.0.1,ops\n")
    assert read(path)[0].keys() == {"web"}
    assert files.read(str(path)).faults.notes == ["these columns are ignored: Owner"]
