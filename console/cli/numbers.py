"""Types for options that take a number. argparse names the function in its complaint."""


def seconds(text: str) -> float:
    if not 0 < (value := float(text)) <= 86400:
        raise ValueError(text)
    return value


def count(text: str) -> int:
    if (value := int(text)) < 1:
        raise ValueError(text)
    return value
