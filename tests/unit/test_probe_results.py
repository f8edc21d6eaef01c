import contextlib
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from neutop.commands.probe import results
from neutop.commands.probe.results import Measurement, Result
from neutop.node.common.errors import BadInput

SAMPLE = Path(__file__).parents[1] / "samples/probe-v1.json"


def test_the_table_has_ovn_heaters_figures_with_failures_among_them():
    times = [Measurement(n, "ping_port", n, failed=n > 98) for n in range(100, 0, -1)]
    (row,) = Result("node", "api", 1, 0, times).table()
    assert row == ("ping_port", 1, 50.5, 90, 99, 100, 50.5, 5050, 100, 2)


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "new").write_text(json.dumps(json.loads(SAMPLE.read_text()) | {"version": 2}))
    with pytest.raises(BadInput, match="newer neutop"):
        results.load(str(tmp_path / "new"))


def test_a_link_or_a_missing_directory_is_no_place_to_save(tmp_path):
    (tmp_path / "link").symlink_to(SAMPLE)
    for place in "link", "missing/run.json":
        with pytest.raises(BadInput):
            results.place(str(tmp_path / place))


JUNK = st.none() | st.floats() | st.integers() | st.text(max_size=3) | st.lists(st.integers())


@given(st.data())
def test_a_damaged_result_raises_nothing_but_bad_input(tmp_path, data):
    result = json.loads(SAMPLE.read_text())
    part = data.draw(st.sampled_from([result, result["measurements"][0]]))
    part[data.draw(st.sampled_from(sorted(part)))] = data.draw(JUNK)
    (tmp_path / "junk").write_text(json.dumps(result))
    with contextlib.suppress(BadInput):
        assert all(row.min <= row.max for row in results.load(str(tmp_path / "junk")).table())
