"""What a check raises when its result is not "pass"."""


class Fail(Exception):
    """The host cannot do it. ``fix`` is a more exact remedy, which replaces the declared one."""

    def __init__(self, observed: str, fix: str = "") -> None:
        super().__init__(observed)
        self.fix = fix


class Skip(Exception):
    """The check does not apply here, or an option forbids it."""
