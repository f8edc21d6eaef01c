import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from neutop.commands.input.faults import Faults
from neutop.commands.subports import files
from neutop.node.common.errors import BadInput

SAMPLES = Path(__file__).parents[1] / "samples"
ID = "5b0c8e0e-6f0d-4a57-9d0b-3c1f2a7e9b11"
WANTED = [
    ("db-1", "", "", 100),
    (ID, "", "", 1200),
    ("", "tenants", "café-1", 300),
    ("", "tenants", "", None),
]


def read(path):
    faults = Faults()
    rows = files.read(str(path), faults)
    faults.check()
    return [(row.port, row.network, row.name, row.vlan) for row in rows]


def written(tmp_path, name, content):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("ending", ["csv", "yaml", "json"])
def test_each_format_gives_the_same_rows_whatever_the_file_is_called(ending, tmp_path):
    sample = SAMPLES / f"subports.{ending}"
    assert read(sample) == read(written(tmp_path, "list.txt", sample.read_bytes())) == WANTED


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_a_spreadsheet_saves_it_reads_like_a_clean_one(encoding, tmp_path):
    text = (
        "Rack 7;;;\r\n;;;\r\nPort ID;Network;Name;Segmentation ID\r\n db-1 ;;;100,0\r\n"
        f'{ID};;;"1,200"\r\n;tenants;café-1;3.00E+02\r\n;tenants;;\r\n;;;\r\n'
    )
    assert read(written(tmp_path, "saved.csv", text.encode(encoding))) == WANTED


SUBPORT = {"port_id": ID, "segmentation_type": "vlan", "segmentation_id": 7}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("api.json", json.dumps({"trunk": {"tags": [], "sub_ports": [SUBPORT]}}, indent="\t")),
        ("cli.json", json.dumps([{"Port": ID, "Segmentation Type": "vlan", "Segmentation ID": 7}])),
        ("one.json", f"```json\n{json.dumps(SUBPORT)}\n```"),
        ("named.csv", f"NAME,vlan\n{ID},007"),
        ("merged.yaml", f"usual: &u {{vlan: 7, port: x}}\nsubports:\n- <<: *u\n  port: {ID}"),
    ],
)
def test_the_shapes_that_neutron_and_people_write_are_understood(name, text, tmp_path):
    assert read(written(tmp_path, name, text)) == [(ID, "", "", 7)]


def test_yaml_does_not_turn_names_into_numbers_or_booleans(tmp_path):
    path = written(tmp_path, "a.yaml", "- {port: no, vlan: 010}\n- 1e3")
    assert read(path) == [("no", "", "", 10), ("1e3", "", "", None)]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 30))


@pytest.mark.parametrize(
    ("name", "text", "fault"),
    [
        ("a.csv", "port,vlan\na,0", "line 2: VLAN 0 is out of range"),
        ("a.csv", "port,vlan\na,1.000", "line 2: '1.000' is not a VLAN"),
        ("a.csv", "port,vlna\na,1", "line 1: unknown column 'vlna' (did you mean vlan?)"),
        ("a.csv", "a,100", "no header"),
        ("a.csv", "port,vlan", "lists no subports"),
        ("a.csv", "port,vlan\n,5", "line 2: no port and no network"),
        ("a.csv", "port\n" + "a\n" * 4095, "line 4096: a trunk has at most 4,094"),
        ("a.csv", "port\n" + "a" * (2 << 20), "over the limit of 2 MB"),
        ("a.yaml", "- port: a\n  vlan: 4095", "line 1: VLAN 4095 is out of range"),
        ("a.yaml", "- port: a\n  vlan: 1\n  vlan: 2", "line 3: two keys mean vlan"),
        ("a.yaml", "- port: a\n\tvlan: 1", "indent with spaces"),
        ("a.yaml", "- {port: a, segmentation_type: inherit}", "only vlan is supported"),
        ("a.yaml", BOMB + "subports: *a29", "this is not a subport"),
        ("a.yaml", "- {<<: [a]}", "<< takes a mapping"),
        ("a.yaml", "&a {subports: *a}", "expected a list of subports"),
        ("a.yaml", "[&a x," + "*a," * 30_000 + "]", "limit of 20,000 aliases"),
        ("a.json", "[" * 500_000, "nesting"),
        ("a.json", "[" * 11 + "]" * 11, "limit of 10 levels of nesting"),
        ("a.json", "[" + "1," * 200_000 + "1]", "limit of 100,000 values"),
        ("a.json", '[\n{"port": "a"},\n{"port": "b', "line 3: not valid YAML or JSON"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(name, text, fault, tmp_path):
    with pytest.raises(BadInput) as refusal:
        read(written(tmp_path, name, text))
    assert fault in str(refusal.value)


PIECES = [*'[]{}:,-"\n\t &*!#\\\x01é', "port", "vlan", "sub_ports", "<<", "1", "---", "\\ud83d"]


@given(st.lists(st.sampled_from(PIECES), max_size=25), st.sampled_from(["a.csv", "a.yaml"]))
def test_any_text_gives_usable_rows_or_a_refusal(tmp_path, pieces, name):
    try:
        rows = read(written(tmp_path, name, "".join(pieces)))
    except BadInput as refusal:
        assert name in str(refusal)
    else:
        assert rows and all(port or network for port, network, _, _ in rows)


@pytest.mark.parametrize(
    "text",
    [
        "db-1,100\nport,vlan\ndb-2,101",
        "db 1,100\nport,vlan\ndb-2,101",
        "db-1,,,100\nport,network,name,vlan\ndb-2,,,101",
        "web\nport\ndb-2",
    ],
)
def test_a_short_row_above_the_header_is_not_read_as_a_title(text, tmp_path):
    with pytest.raises(BadInput, match="line 1: this row is above the header on line 2"):
        read(written(tmp_path, "sorted.csv", text))


@pytest.mark.parametrize("title", ["Subports,", "Subports:"])
def test_one_word_above_the_header_is_a_title(title, tmp_path):
    assert len(read(written(tmp_path, "titled", f"{title}\nport,vlan\ndb-2,101"))) == 1


def test_an_extra_column_is_ignored_with_a_note_and_a_misspelt_one_is_refused(tmp_path):
    faults = Faults()
    (row,) = files.read(str(written(tmp_path, "a.csv", "port,Comment,Notes\ndb,a,b\n")), faults)
    assert (row.port, faults.notes) == ("db", ["these columns are ignored: Comment, Notes"])
    with pytest.raises(BadInput, match=r"unknown column 'vlna' \(did you mean vlan\?\)"):
        read(written(tmp_path, "a.csv", "port,vlna\ndb,7\n"))


def test_merges_can_be_listed_and_nested_and_the_first_wins(tmp_path):
    text = """
- &a {network: red, vlan: 1}
- &b {<<: *a, name: two, vlan: 2}
- &c {network: blue, name: three, vlan: 3}
- {<<: [*b, *c], vlan: 4}
- &e {<<: [*e, *c], vlan: 5}
"""
    rows = read(written(tmp_path, "a.yaml", text))
    assert rows[3:] == [("", "red", "two", 4), ("", "blue", "three", 5)]
