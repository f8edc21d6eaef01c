"""Every key, declared once for the bindings, the footer, the help and the settings file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Key:
    name: str
    """Its name in the settings file. The main screen has an ``action_`` method of that name."""
    default: str
    label: str
    help: str


KEYS = (
    Key("filter", "slash,f4", "filter", "Filter this tab: word, key=value, a|b, !word"),
    Key("open", "enter", "open", "Open the row, or show its details and related rows"),
    Key("details", "d", "details", "Show the row's details and related rows"),
    Key("back", "escape", "back", "Clear the filter, or go back"),
    Key("find", "colon,ctrl+p,f3", "find", "Find a port, trunk, router, MAC or address"),
    Key("sort", "s,f6", "sort", "Sort by a column; choose it again to reverse"),
    Key("actions", "a", "actions", "List the actions for this table"),
    Key("copy", "y", "copy", "Copy the row or one of its values"),
    Key("logs", "l", "logs", "Show the agents' log lines"),
    Key("pause", "space", "pause", "Pause the screen, or resume it"),
    Key("refresh", "f5,ctrl+r", "refresh", "Ask the API again, and retry failed sources"),
    Key("save", "w", "save", "Save the last 15 minutes as a recording"),
    Key("help", "question_mark,f1", "help", "Show the keys, and what this table's columns mean"),
    Key("quit", "q,ctrl+c,f10", "quit", "Quit neutop"),
)

REPLAY_KEYS = (
    Key("next_finding", "right_square_bracket", "next finding", "Replay: go to the next finding"),
    Key("last_finding", "left_square_bracket", "previous", "Replay: go to the previous finding"),
    Key("forward", "greater_than_sign,full_stop", "forward", "Replay: ahead 10 s times the speed"),
    Key("rewind", "less_than_sign,comma", "back", "Replay: back 10 s times the speed"),
    Key("leap", "right_curly_bracket", "far forward", "Replay: forward by 5% of the recording"),
    Key("leap_back", "left_curly_bracket", "far back", "Replay: back by 5% of the recording"),
    Key("faster", "plus,equals_sign", "faster", "Replay: play faster"),
    Key("slower", "minus", "slower", "Replay: play slower"),
    Key("go_to", "at", "go to", "Replay: go to a time"),
)

NAVIGATION = (
    ("0-9", "Go to a tab"),
    ("tab", "Go to the tab's next table"),
    ("↑ ↓ j k", "Move; also pageup, pagedown, home, end, g and G"),
    ("← →", "Show the columns that did not fit"),
)

SHOWN = {"slash": "/", "colon": ":", "question_mark": "?", "exclamation_mark": "!", "at": "@"}
SHOWN |= {"right_square_bracket": "]", "left_square_bracket": "[", "full_stop": ".", "comma": ","}
SHOWN |= {"right_curly_bracket": "}", "left_curly_bracket": "{", "plus": "+", "minus": "-"}
SHOWN |= {"greater_than_sign": ">", "less_than_sign": "<", "equals_sign": "=", "escape": "esc"}
SHOWN |= {"number_sign": "#", "percent_sign": "%"}


def default_keys() -> dict[str, str]:
    from neutop.console.tui.actions import ACTIONS  # The first frame does not need them.

    return {key.name: key.default for key in KEYS + REPLAY_KEYS} | {a.name: a.key for a in ACTIONS}


def shown(keys: str, *, every: bool = False) -> str:
    names = [SHOWN.get(key, key) for key in keys.split(",")]
    return " ".join(names) if every else names[0]
