"""The config reader gives what the real oslo.config gives."""

import json
import os
import random
from pathlib import Path

from neutop.node.clients.oslo import Config
from neutop.node.common.errors import BadInput
from tests.system import sh

OSLO = """
import json, sys
from oslo_config import cfg

def attempt(read):
    try:
        return read()
    except cfg.Error:
        return "refused"

def values(paths):
    conf = cfg.ConfigOpts()
    conf.register_opts([cfg.StrOpt("base"), cfg.StrOpt("text")])
    options = [cfg.StrOpt("text"), cfg.StrOpt("near"), cfg.BoolOpt("flag", default=False)]
    conf.register_opts([*options, cfg.IntOpt("number"), cfg.ListOpt("list", default=[])], "AGENT")
    conf([f"--config-file={path}" for path in paths], default_config_dirs=[], use_env=False)
    found = [attempt(lambda: conf.AGENT[name]) for name in ("text", "flag", "number", "list")]
    found[2] = -1 if found[2] is None else found[2]
    return [conf.text, *found[:3], [item for item in found[3] if item]]

print(json.dumps([attempt(lambda: values(paths)) for paths in json.load(sys.stdin)]))
"""
START = "[DEFAULT]\nbase = root\n[agent]\nnear = $base/x\n"
SECTIONS = "[DEFAULT]", "[default]", "[agent]", "[AGENT]", "[Agent]", "[ agent ]", "[other]"
VALUES = {
    "text": [
        "plain", '"quoted"', "'single'", "\"mixed'", '"', '" padded "', "", "a = b", "a:b", "é",
        "a # no comment", "$base", "${base}s", "$$base", r"\$base", "${AGENT.near}", "5$", "$ x",
        "$base " * 12, "first\n  second\n\tthird", '"a"\n  "b"', "${base",
    ],
    "flag": ["true", "True", "ON", "1", "yes", "no", "off", "0", "'true'", "maybe", ""],
    "number": ["7", "-3", "+4", "1_0", "1.5", '"8"', "", "x"],
    "list": ["a", "a,b", " a , b ", "a,b,", "a,,b", '"a,b"', '"a","b"', "a,\n  b", "$base,c", ""],
    "Text": ["another option"],
}  # fmt: skip
NOISE = "", "# comment", "; comment", "#text = no", "   "
FAULTS = "[open", "[]", "bare word", "= value", "[agent] # comment", "\n  indented"


def generated(chance):
    lines = [chance.choice(SECTIONS)] * (chance.random() > 0.02)
    for _ in range(chance.randrange(10)):
        name = chance.choice(list(VALUES))
        option = name + chance.choice([" = ", "=", ": ", "\t=\t"]) + chance.choice(VALUES[name])
        others = chance.choice(SECTIONS), chance.choice(NOISE), chance.choice(FAULTS)
        lines += chance.choices([option, *others], [70, 15, 14, 1])
    return chance.choice(["\n", "\r\n"]).join(lines)


def attempt(read):
    try:
        return read()
    except BadInput:
        return "refused"


def ours(paths):
    config = Config(paths)
    return [
        config.get("DEFAULT", "text"),
        config.get("agent", "text"),
        attempt(lambda: config.flag("agent", "flag")),
        attempt(lambda: config.number("agent", "number", -1)),
        config.items("agent", "list"),
    ]


def test_generated_files_read_the_same_in_both(tmp_path):
    chance, cases = random.Random(4), []
    for case in range(1000):
        cases.append([str(tmp_path / f"{case}-{n}.conf") for n in range(3)])
        for path, text in zip(
            cases[-1], (START, generated(chance), generated(chance)), strict=True
        ):
            Path(path).write_text(text, "utf-8")
    python = Path(os.environ["LAB_VENV"], "bin/python")
    theirs = json.loads(sh(python, "-Xutf8", "-c", OSLO, stdin=json.dumps(cases)))
    assert 10 < theirs.count("refused") < 500
    for paths, expected in zip(cases, theirs, strict=True):
        assert attempt(lambda: ours(paths)) == expected, [Path(p).read_text() for p in paths]  # noqa: B023
