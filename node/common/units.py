"""Numbers as people read them. humanize is imported late: JSON output does not need it."""

from collections.abc import Sequence


def count(number: float) -> str:
    return f"{round(number):,}"


def plural(number: int, noun: str, many: str = "") -> str:
    return f"{count(number)} {noun if number == 1 else many or noun + 's'}"


def size(octets: float) -> str:
    import humanize

    return humanize.naturalsize(octets).replace("Bytes", "B").replace("Byte", "B")


def rate(octets: float) -> str:
    return f"{size(octets)}/s" if octets else "0"


def duration(seconds: float) -> str:
    """Exact enough to compare with a timeout."""
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 10:
        return f"{seconds:.1f} s"
    return f"{seconds:.0f} s" if seconds < 1000 else age(seconds)


def age(seconds: float) -> str:
    import humanize

    return f"{max(seconds, 0):.0f} s" if seconds < 90 else humanize.naturaldelta(seconds)


def short(identifier: str) -> str:
    """The first group of a UUID, which is how operators say and grep them."""
    return identifier[:8] if len(identifier) in (32, 36) else identifier


def percentile(ordered: Sequence[float], percent: int) -> float | None:
    """By nearest rank, so the result is a value that was really seen."""
    return ordered[-(-len(ordered) * percent // 100) - 1] if ordered else None
