"""Turns the subports benchmark's results into the plot and the figures in docs/subports.md."""

import json
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
BEGIN, END = "<!-- figures: ./dev bench subports report -->", "<!-- end of figures -->"
WORKFLOWS = {"before boot": "Before boot", "one by one": "One by one", "auto": "Batched, auto"}
FIXED = "16", "64", "128"
LARGE = "auto, making ports"
QUIET = 0.15


def load(path):
    lines = path.read_text().splitlines() if path.exists() else []
    return {(each["way"], each["n"]): each for each in map(json.loads, lines)}


def _clean(result):
    return bool(result and result["seconds"] and not result["timeouts"])


def _time(result):
    if result is None:
        return "not run"
    if result["seconds"] is None:
        return "timed out" if result["timeouts"] else "failed"
    seconds = f"{result['seconds']:,.0f} s"
    return f"{seconds}, after a timeout" if result["timeouts"] else seconds


def _call(result):
    return f"{result['longest_call']:.1f} s" if result and result["longest_call"] else "unseen"


def _table(*rows):
    lines = [f"| {' | '.join(map(str, row))} |" for row in rows]
    return [lines[0], "|" + "---:|" * len(rows[0]), *lines[1:], ""]


def _sizes(results):
    return sorted({n for way, n in results if way in WORKFLOWS})


def figures(results):
    rows = []
    for n in _sizes(results):
        _, single, auto = found = [results.get((way, n)) for way in WORKFLOWS]
        cells = [f"{_time(each)} ({_call(each)})" if each else "not run" for each in found]
        both = _clean(single) and _clean(auto)
        rows.append([n, *cells, f"{single['seconds'] / auto['seconds']:.1f}×" if both else ""])
    lines = ["Time until every subport is ACTIVE, with the longest binding call in brackets:", ""]
    lines += _table(["N", *WORKFLOWS.values(), "Gain over one by one"], *rows)
    compared = max((n for way, n in results if way in FIXED), default=max(_sizes(results) or [0]))
    keys = [(way, compared) for way in FIXED]
    keys += sorted(key for key in results if key[0] == LARGE)
    lines += _table(
        ["N", "Batch size", "Time", "Longest call", "Timeouts", "neutop's peak RSS"],
        *(
            [f"{r['n']:,}", r["way"], _time(r), _call(r), len(r["timeouts"]), f"{r['rss_mb']} MB"]
            for r in filter(None, map(results.get, keys))
        ),
    )
    fixed = [r for way in FIXED if _clean(r := results.get((way, compared)))]
    if fixed and _clean(auto := results.get(("auto", compared))):
        best = min(fixed, key=lambda result: result["seconds"])
        ratio = auto["seconds"] / best["seconds"]
        lines.append(
            f"At {compared}, `auto` took {ratio:.2f}× the time of the best fixed size with no"
            f" timeout ({best['way']}). The target of 1.10× is {_met(ratio <= 1.1)}."
        )
    if large := results.get((LARGE, 1024)):
        met = _met(_clean(large) and large["rss_mb"] < 150)
        lines.append(f"The target of 1,024 subports with no timeout and under 150 MB is {met}.")
    else:
        lines.append("1,024 subports have not been measured.")
    cores = max(result["cores"] for result in results.values())
    lines.append(f"Each figure is one run, on {cores} cores shared by the whole lab.")
    if busy := [key for key, r in sorted(results.items()) if r["cores_used_elsewhere"] > QUIET]:
        runs = "; ".join(f"{way} at {n:,}" for way, n in busy)
        lines.append(f"Other processes used over {QUIET} of a core during these runs: {runs}.")
    return "\n".join([*lines, "", "![Time and longest binding call against N](subports.png)"])


def _met(met):
    return "met" if met else "missed"


def plot(results, path):
    from matplotlib.figure import Figure

    figure = Figure((11, 4.4), layout="constrained")
    series = {**WORKFLOWS, LARGE: "Auto, making ports", **{s: f"Batches of {s}" for s in FIXED}}
    panels = ("seconds", "Until every subport is ACTIVE"), ("longest_call", "Longest binding call")
    for axes, (key, title) in zip(figure.subplots(1, 2), panels, strict=True):
        for position, (way, label) in enumerate(series.items()):
            own = [r for _, r in sorted(results.items()) if r["way"] == way]
            if points := [(r["n"], r[key]) for r in own if r[key]]:
                style = {"marker": "os^D<v>"[position], "color": f"C{position}", "label": label}
                axes.plot(*zip(*points, strict=True), **style)
        if lost := [(r["n"], r[key]) for r in results.values() if r["timeouts"] and r[key]]:
            axes.plot(*zip(*lost, strict=True), "kx", markersize=13, label="Had a timeout")
        if key == "longest_call":
            axes.axhline(60, color="grey", linestyle="--", label="rpc_response_timeout")
        axes.set(title=title, xlabel="Subports", ylabel="Seconds", yscale="log")
        axes.set_xscale("log", base=2)
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    figure.savefig(path, dpi=100)


def write(results, docs=DOCS):
    if not results:
        raise SystemExit("no results yet; run ./dev bench subports")
    page = docs / "subports.md"
    before, _, rest = page.read_text().partition(BEGIN)
    page.write_text(f"{before}{BEGIN}\n{figures(results)}\n{END}{rest.partition(END)[2]}")
    plot(results, docs / "subports.png")
    print(figures(results))
