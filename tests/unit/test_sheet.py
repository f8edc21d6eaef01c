"""A table as people save or type it reads the same as a clean one."""

import pytest

from neutop.commands.input import sheet
from neutop.node.common import text_files
from neutop.node.common.errors import BadInput

COLUMNS = {"namespace": (), "device": ("dev",), "ip": ("ip address",), "mac": ()}
CLEAN = "namespace,device,ip,mac\nns,eth0,10.0.0.1,m1\nns,eth0,10.0.0.2,m2\n"
ROWS = [["ns", "eth0", "10.0.0.1", "m1"], ["ns", "eth0", "10.0.0.2", "m2"]]


def read(tmp_path, data):
    (tmp_path / "t.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
    found = sheet.read_sheet(str(tmp_path / "t.csv"), COLUMNS, list(COLUMNS))
    found.rows = list(found.rows)
    found.check()
    return found


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        CLEAN.partition("\n")[2],
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", "   "),
        CLEAN.replace("\n", ",,\n,,,\n\n"),
        "ARP entries: ip and mac of edge-a,,,\n\n" + CLEAN + "# the end\n",
        'MAC,IP Address,Dev,Namespace,Note\n"m1",10.0.0.1,eth0,ns,"a, b"\nm2,10.0.0.2,eth0,ns,\n',
    ],
)
def test_every_spelling_gives_the_same_rows(tmp_path, data):
    assert [cells for _, cells in read(tmp_path, data).rows] == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_accented_text_is_read_in_each_encoding(tmp_path, encoding):
    data = CLEAN.replace("ns,", "café-Zürich,").encode(encoding)
    assert [cells[0] for _, cells in read(tmp_path, data).rows] == ["café-Zürich"] * 2


def test_line_numbers_are_those_of_the_file(tmp_path):
    assert [line for line, _ in read(tmp_path, "A title\n\n" + CLEAN).rows] == [4, 5]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("namespace,device,ip,macc\n", r"line 1: no mac column \(is it macc\?\)"),
        ("namespace,device,ip,mac,mac\n", "line 1: two columns mean mac"),
        (CLEAN + "a,b,c,d,e\n", "line 4: expected 4 fields"),
        ("ns,eth0,10.0.0.9,m9\n" + CLEAN, "line 1: this row is above the header"),
        ('ns,a,1,"m\nns,a,2,m\n', "line 1: a quote is never closed"),
        ('ns,a,1,m\nns,a,2,"m\nns,a,3,"m\n', "line 2: a quote is never closed"),
        (b"PK\3\4....", "save it as CSV"),
        (b"\x7fELF\0\0", "not text"),
    ],
)
def test_a_fault_is_named(tmp_path, data, message):
    with pytest.raises(BadInput, match=message):
        read(tmp_path, data)


def test_a_quoted_cell_can_have_several_lines(tmp_path):
    found = read(
        tmp_path,
        'namespace,device,ip,mac,Comment\nns,eth0,10.0.0.1,m1,"a\nb"\nns,eth0,10.0.0.2,m2,c\n',
    )
    assert found.rows == [(2, ROWS[0]), (4, ROWS[1])]


def test_a_heading_like_an_unused_column_is_not_a_misspelling():
    text, columns = "namespace,device,ip,mac,Notes\n", COLUMNS | {"note": ()}
    found = sheet.parse_sheet("t", text, columns, list(COLUMNS), unused=["note"])
    assert (found.faults, found.notes) == ([], ["these columns are ignored: Notes"])


def test_an_endless_file_is_refused():
    with pytest.raises(BadInput, match="over the limit"):
        text_files.read_text("/dev/zero")


def test_a_column_that_is_not_known_is_ignored_with_a_note(tmp_path):
    found = read(tmp_path, "namespace,Comment,device,ip,mac\nns,ask first,eth0,10.0.0.1,m1\n")
    assert (found.rows, found.notes) == ([(2, ROWS[0])], ["these columns are ignored: Comment"])


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (CLEAN + "a,b,c,d,e\n" * 100_000, "has 1,000 faults up to line 1,003, and was not read"),
        (CLEAN + "," * (3 << 20), "line 4: over the limit of 1 MB for a line"),
        (CLEAN + "\n" * 1_000_000, "over the limit of 1,000,000 lines"),
    ],
    ids=["faults", "one line", "lines"],
)
def test_a_large_bad_table_is_refused_without_reading_it_all(tmp_path, data, said):
    with pytest.raises(BadInput, match=said) as refusal:
        read(tmp_path, data)
    assert len(refusal.value.args) <= 11
