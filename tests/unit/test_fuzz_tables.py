"""Any table gives rows or a refusal, and any spelling of one gives the same rows."""

import contextlib
import csv
import io

from hypothesis import given
from hypothesis import strategies as st

from neutop.node.common.errors import BadInput
from tests.unit.test_sheet import COLUMNS, read

PIECES = [*COLUMNS, *',;\t| "#\r\n\ufeff\0', "sep=", "x", "é", "\n", ","]
CELL = st.text("abz019.:-é", min_size=1, max_size=6).map("v{}".format)


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join) | st.binary(max_size=60))
def test_any_bytes_give_complete_rows_or_a_refusal(tmp_path, data):
    with contextlib.suppress(BadInput):
        assert all(len(cells) == len(COLUMNS) for _, cells in read(tmp_path, data).rows)


@given(
    st.lists(st.lists(CELL, min_size=4, max_size=4), min_size=1, max_size=4),
    st.permutations(range(4)),
    st.fixed_dictionaries(
        {
            "delimiter": st.sampled_from(",;\t|"),
            "lineterminator": st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
            "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        }
    ),
    st.sampled_from([str.lower, str.upper, str.title]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_spelling_gives_the_same_rows(tmp_path, rows, order, dialect, case, encoding):
    text = io.StringIO()
    lines = [list(map(case, COLUMNS)), *rows]
    csv.writer(text, **dialect).writerows([line[n] for n in order] for line in lines)
    assert [cells for _, cells in read(tmp_path, text.getvalue().encode(encoding)).rows] == rows
