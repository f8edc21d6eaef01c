import pytest

pytest.register_assert_rewrite("tests.packets.judge", "tests.packets.quick")
