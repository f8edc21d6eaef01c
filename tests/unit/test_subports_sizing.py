"""The controller against a model server, whose call takes a fixed time and some for each port."""

from hypothesis import given
from hypothesis import strategies as st

from neutop.commands.subports.sizing import LARGEST, Measure, backlog, next_size, timeout_for


def simulate(total, timeout, cost, fixed=None):
    past, done = [], 0
    while done < total:
        size = next_size(past, total - done, timeout, fixed).count
        assert 1 <= size <= total - done
        past.append(Measure(size, 0.1 + size * cost(done), done))
        done += size
    return past


def test_it_starts_small_grows_and_ends_small():
    sizes = [each.size for each in simulate(1024, 60, lambda done: 0.2)]
    assert sizes[:3] == [8, 24, 72]
    assert 90 <= max(sizes) <= 100 and sizes[-1] <= 32


def test_a_cost_measured_before_the_agent_loads_the_server_is_doubled():
    sizes = [next_size([Measure(40, 10, alone=alone)], 900, 60).count for alone in (True, False)]
    assert sizes == [40, 80]


def test_a_fast_server_gets_the_largest_batches():
    assert max(each.size for each in simulate(1024, 60, lambda done: 0.01)) == LARGEST


@given(st.integers(1, 2000), st.floats(4, 180), st.floats(0.01, 0.5), st.integers(0, 2000))
def test_no_call_times_out_even_if_the_cost_rises_and_suddenly_doubles(total, timeout, cost, when):
    past = simulate(total, timeout, lambda done: cost * (1 + done / 1000) * (1 + (done > when)))
    assert max(each.seconds for each in past) < timeout


def test_a_slow_batch_shrinks_the_next_and_one_fast_batch_does_not_undo_that():
    past = [Measure(90, 18), Measure(90, 45, 90)]
    size = next_size(past, 900, 60)
    assert size.count <= 40 and size.why.startswith("shrunk")
    assert next_size([*past, Measure(40, 8, 180)], 900, 60).count < 60


def test_a_batch_lost_inside_the_assumed_timeout_caps_all_later_ones():
    past = [Measure(24, 5, lost=True), Measure(12, 2), Measure(12, 2)]
    assert next_size(past[:1], 500, 60).count == next_size(past, 500, 60).count == 12


def test_a_fixed_size_is_kept_until_a_batch_is_lost():
    assert [each.size for each in simulate(40, 1, lambda done: 1, fixed=16)] == [16, 16, 8]
    assert next_size([Measure(64, 70, lost=True)], 500, 60, fixed=64).count <= 32


def test_the_agent_is_left_less_to_do_when_its_own_calls_are_close_to_the_timeout():
    past = [Measure(3, 1.5)]
    assert (backlog(past, 3, 60), backlog(past, 40, 60), backlog(past, 3, 5)) == (8, 80, 3)


def test_the_timeout_to_set_leaves_the_same_margin():
    assert timeout_for(53) == 160
