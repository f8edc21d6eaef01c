"""How often the API is asked, on a clock that the test drives."""

from neutop.node.sources.api.resources import RESOURCES
from neutop.node.sources.api.schedule import Schedule

TAKES = 0.2


def asked(schedule, start, end, shown=()):
    """(when, resource, ids) for each request."""
    now, requests = start, []
    while now < end:
        if batch := schedule.take(now, shown):
            requests.append((now, *batch))
            now += TAKES
            for each in batch[1]:
                schedule.answered((batch[0], each), now, changing=False)
        else:
            now += schedule.idle_time(now)
    return requests


def loaded(ports):
    schedule = Schedule(RESOURCES)
    for question in ("trunk", "t"), *(("port", str(number)) for number in range(ports)):
        schedule.want(question)
    asked(schedule, 0, 19)
    assert schedule.complete
    return schedule


def test_an_idle_node_of_any_size_keeps_the_server_busy_2_percent_of_the_time():
    requests = asked(loaded(3000), 100, 1300)
    assert len(requests) * TAKES <= 0.02 * 1200 + TAKES
    assert len({i for _, resource, ids in requests if resource == "port" for i in ids}) == 3000
    assert sum(resource == "trunk" for _, resource, _ in requests) >= 1200 / 40


def test_a_change_is_asked_about_at_once_and_a_port_on_screen_soon():
    schedule = loaded(3000)
    asked(schedule, 100, 300)
    schedule.want(("port", "2000"))
    requests = asked(schedule, 300, 400, shown=[("port", "2999")])
    changed, shown = ([t - 300 for t, _, ids in requests if i in ids] for i in ("2000", "2999"))
    assert changed[0] == 0 and len([each for each in changed if each < 15]) == 4
    assert shown[0] < 25 and len(shown) >= 2
