"""A report as one page that runs nothing and fetches nothing."""

import re
from html import escape
from importlib.resources import files

from neutop.console.report import blocks, plots
from neutop.widgets.text import printable

_STYLE = files(__package__).joinpath("page.css").read_text()
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def _safe(text: str) -> str:
    return escape(printable(text))


def page(report: blocks.Report) -> str:
    lines = [
        "<!doctype html>",
        blocks.SIGNATURE,
        '<html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{_safe(report.title)}</title><style>{_STYLE}</style></head>",
        f"<body><header><h1>{_safe(report.title)}</h1>",
        *(f"<p>{_safe(line)}</p>" for line in report.about),
        "<nav>",
        *(
            f'<a href="#s{n}" class="{each.tone or ""}"><small>{each.title}</small>'
            f"<b>{_safe(each.headline)}</b></a>"
            for n, each in enumerate(report.sections)
        ),
        "</nav></header>",
    ]
    for n, section in enumerate(report.sections):
        lines += f'<section id="s{n}"><h2>{section.title}</h2>', *map(_block, section.blocks)
        lines.append("</section>")
    return "\n".join([*lines, "</body></html>\n"])


def _block(block: blocks.Block) -> str:
    match block:
        case blocks.Text(text, tone, label):
            lead = f"<b>{_safe(label)}:</b> " if label else ""
            return f'<p class="{tone or ""}">{lead}{_safe(text)}</p>'
        case blocks.Note(text):
            marked = re.sub("`([^`]+)`", r"<code>\1</code>", _safe(text))
            return f'<p class="quiet">{marked}</p>'
        case blocks.Code(label, lines):
            return f"<h4>{label}</h4><pre>" + "\n".join(map(_safe, lines)) + "</pre>"
        case blocks.Card(badge, tone, title, aside, inner):
            return (
                f'<article class="{tone or ""}"><h3><mark>{_safe(badge)}</mark> {_safe(title)}</h3>'
                f"<small>{_safe(aside)}</small>{''.join(map(_block, inner))}</article>"
            )
        case blocks.Table():
            wide = _table(block)
        case blocks.Waterfall(bars):
            wide = plots.waterfall(bars)
        case blocks.Scatter(points, clock):
            wide = plots.scatter(points, clock)
        case blocks.Histogram(buckets):
            wide = plots.histogram(buckets)
    return f'<div class="wide">{wide}</div>'


def _table(table: blocks.Table) -> str:
    styles = [' class="number"' if numeric else "" for numeric in table.numeric]
    rows = [("th", None, table.headings), *(("td", *row) for row in table.rows)]
    lines = [
        f'<tr class="{tone or ""}">'
        + "".join(f"<{tag}{s}>{_safe(cell)}</{tag}>" for s, cell in zip(styles, cells, strict=True))
        + "</tr>"
        for tag, tone, cells in rows
    ]
    return "\n".join(["<table>", *lines, "</table>"])
