"""Both forms of a report keep a cloud's text as text, and call nothing unknown healthy."""

from html.parser import HTMLParser

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from neutop.console.report import content, html, markdown
from neutop.console.report.blocks import Card, Code, Note, Report, Section, Table, Text
from neutop.node.engine.tables import Engine
from neutop.node.model.agents import LoggedCall, WireCall
from neutop.node.model.status import Clock, Health
from neutop.widgets.text import printable

NOW = 1_800_000_000.0
PIECES = [
    *"`*_[]()<>|\\&#!~-+=:. a1\n\x1b",
    *("<script>", "</pre>", "```", "http://x.example/", "www.x.org", "@bob", "&lt;", "\u202e"),
]


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags += [(tag, *dict(attributes))] * (tag != "code")

    def handle_data(self, data):
        self.text += data


def as_html(report):
    return Page(html.page(report))


def as_markdown(report):
    return Page(MarkdownIt("gfm-like").render(markdown.page(report)))


@pytest.mark.parametrize("form", [as_html, as_markdown])
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join).filter(str.strip))
@example("![x](http://x.example/) <img src=x onerror=alert(1)>")
@example("12. a")
def test_a_clouds_text_stays_text_wherever_it_stands(form, text):
    def page(text):
        blocks = [Text(text), Code("Run", [text]), Table(["H"], [False], [(None, [text])])]
        card = Card("info", None, text, text, blocks)
        return form(Report(text, [text], [Section("S", text, None, [card])]))

    ours, plain = page(text), page("PLAIN")
    assert ours.tags == plain.tags
    assert "".join(ours.text.split()) == "".join(
        plain.text.replace("PLAIN", printable(text)).split()
    )


@pytest.mark.parametrize("form", [as_html, as_markdown])
def test_a_runbooks_commands_are_set_as_code(form):
    page = form(Report("t", [], [Section("S", "", None, [Note("Run `neutop <b>`, or `why`.")])]))
    assert "Run neutop <b>, or why." in page.text


def report_of(*facts):
    engine = Engine()
    engine.apply([Clock(NOW), *facts])
    return content.report(engine, "from a test.", 5, "")


def test_a_node_that_cannot_be_seen_is_not_called_healthy():
    report = report_of(*(Health(name, "denied", NOW, "no") for name in ("ovsdb", "logs", "amqp")))
    assert [each.headline for each in report.sections] == [
        *("none seen", "unknown", "unknown", "not run", "0 of 3 live")
    ]
    assert "good" not in [each.tone for each in report.sections]


def test_a_full_history_of_calls_makes_a_small_page_with_every_kind_of_call():
    calls = [
        WireCall(f"id{n}", "m", NOW - n / 10, replied=NOW - n / 10 + n % 7 / 100)
        for n in range(5000)
    ]
    report = report_of(
        Health("amqp", "live", 0),
        *calls,
        WireCall("open", "slow", NOW - 40),
        LoggedCall("lost", "l3-agent", "sync_routers", timed_out=NOW - 90),
    )
    page = html.page(report)
    assert len(page) < 100_000
    assert page.count('class="timeout"') == page.count('class="pending"') == 2  # And in the legend.
    assert "untimed" in page
    assert "pending, 40 s" in markdown.page(report)
