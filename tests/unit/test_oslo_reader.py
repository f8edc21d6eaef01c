"""Where the config reader goes beyond oslo.config. The lab's tests compare the two."""

import contextlib
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from neutop.node.clients.oslo import Config
from neutop.node.common.errors import BadInput


@pytest.fixture
def read(tmp_path):
    def parse(text, encoding="utf-8"):
        (tmp_path / "a.conf").write_bytes(text.encode(encoding))
        return Config([str(tmp_path / "a.conf")])

    return parse


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_is_read(read, encoding):
    config = read("[AGENT]\r\n# café\r\ntunnel_types = vxlan, gre\r\n", encoding)
    assert config.items("agent", "tunnel_types") == ["vxlan", "gre"]


def test_a_variable_that_loops_or_is_not_set_stays_as_written(read):
    assert read("[DEFAULT]\na = $b\nb = $a/$state_path").get("DEFAULT", "a") == "$a/$state_path"


def test_nested_variables_cannot_fill_memory(read):
    levels = "".join(f"v{n} = {f'$v{n + 1} ' * 50}\n" for n in range(40))
    assert len(read(f"[DEFAULT]\n{levels}").get("DEFAULT", "v0")) < 100_000


@pytest.mark.parametrize("line", ["hunter2", "n = hunter2", "n = " + "9" * 400])
def test_a_fault_names_its_line_and_never_quotes_it(read, line):
    with pytest.raises(BadInput, match=r"a\.conf, line 2") as caught:
        read(f"[DEFAULT]\n{line}").number("DEFAULT", "n", 0)
    assert "hunter2" not in str(caught.value)


_PIECES = st.binary(max_size=3) | st.sampled_from(
    [
        each.encode()
        for each in ("\n", "\r", "\na=", "\nb:", "$a", "${s.b}", "\\$", "[s]", " ", "'", "9")
    ]
)


@given(st.sampled_from([b"", b"[s]\na=", b"[DEFAULT]\na=", b"\xff\xfe"]), st.lists(_PIECES))
def test_any_bytes_are_read_or_refused_with_a_line_number(start, pieces):
    try:
        config = Config(["a.conf"], lambda path: io.BytesIO(start + b"".join(pieces)))
    except BadInput as error:
        assert str(error).startswith("a.conf, line ")
        return
    for section in "DEFAULT", "s":
        assert all(item == item.strip() != "" for item in config.items(section, "a"))
        with contextlib.suppress(BadInput):
            expected = (config.get(section, "a") or "").lower() in ("true", "1", "on", "yes")
            assert config.flag(section, "a") is expected
        with contextlib.suppress(BadInput):
            assert config.number(section, "a", 0.0).is_integer()
