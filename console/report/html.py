"""A report as one page that runs nothing and fetches nothing."""

import re
from html import escape

from neutop.console.report import blocks, plots
from neutop.widgets.text import printable

_STYLE = """
:root { color-scheme: light dark; --page: #fff; --ink: #1c2128; --quiet: #5b6572; --line: #d8dde3;
  --well: #f4f6f8; --plot: #3672b8; --bad: #c0262d; --warn: #a35f00; --good: #1b7a3d }
@media screen and (prefers-color-scheme: dark) {
  :root { --page: #12161c; --ink: #e2e7ee; --quiet: #98a3b1; --line: #303844; --well: #1b212a;
    --plot: #62a0e8; --bad: #ff7b78; --warn: #e8b04a; --good: #5cc583 } }
* { box-sizing: border-box }
body { margin: 0 auto; padding: 2rem 1.25rem; max-width: 60rem; background: var(--page);
  color: var(--ink); font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0 0 .25rem; font-size: 1.6rem }
h2 { margin: 2.5rem 0 .75rem; font-size: 1.2rem; border-bottom: 1px solid var(--line) }
h3 { margin: 0; font-size: 1rem }
p { margin: .5rem 0 }
header p { margin: 0; color: var(--quiet) }
.bad { --tone: var(--bad) } .warn { --tone: var(--warn) } .good { --tone: var(--good) }
p.bad, p.warn { color: var(--tone) }
.quiet, small { color: var(--quiet) }
nav { display: flex; flex-wrap: wrap; gap: .6rem; margin-top: 1.25rem }
nav a { flex: 1 1 auto; min-width: 8rem; padding: .5rem .75rem; border-radius: 6px;
  background: var(--well); border-top: 3px solid var(--tone, var(--line)); text-decoration: none }
nav b { display: block; color: var(--tone, var(--ink)) }
article { margin: .9rem 0; padding: .75rem 1rem; border: 1px solid var(--line); border-radius: 6px;
  border-left: 4px solid var(--tone, var(--line)) }
mark { margin-right: .5rem; padding: .1rem .45rem; border: 1px solid; border-radius: 4px;
  background: none; color: var(--tone, var(--quiet)); font-size: .72rem; vertical-align: .1em;
  text-transform: uppercase }
h4 { margin: .6rem 0 .15rem; font-size: .8rem }
pre { margin: 0; padding: .5rem .7rem; border-radius: 4px; background: var(--well);
  font: 12.5px/1.5 ui-monospace, monospace; white-space: pre-wrap }
.wide { overflow-x: auto; margin: .75rem 0 }
table { width: 100%; border-collapse: collapse; font-size: .9rem }
th, td { padding: .3rem .8rem .3rem 0; border-bottom: 1px solid var(--line); text-align: left;
  vertical-align: top }
th { color: var(--quiet); font-size: .8rem }
td { color: var(--tone, inherit) }
th, td:not(:last-child), .number { white-space: nowrap }
.number { text-align: right; font-variant-numeric: tabular-nums }
svg { display: block; width: 100%; min-width: 38rem; font-size: 13px; --tone: initial }
text { fill: var(--tone, var(--ink)) } text.quiet { fill: var(--quiet) }
rect { fill: var(--tone, var(--plot)) }
.rule { stroke: var(--line) }
.replied { fill: var(--plot); opacity: .75 }
.pending { fill: none; stroke: var(--warn); stroke-width: 2 }
.timeout { stroke: var(--bad); stroke-width: 2 }
@media print { body { max-width: none; padding: 0; font-size: 12px } pre { font-size: 10px }
  article, svg, tr { break-inside: avoid } h2 { break-after: avoid }
  svg { min-width: 0 } td:not(:last-child) { white-space: normal; overflow-wrap: normal } }
"""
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
