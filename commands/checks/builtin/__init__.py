"""The checks that come with neutop. Each module is named in ``catalogue.MODULES``."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from neutop.commands.checks.check import Check, Condition, Function, always, check

upstream_check = partial(check, upstream=True)


def upstream_probe(
    *makes: str, why: str, fix: str, when: Condition = always
) -> Callable[[Function], Check]:
    declare = upstream_check(why=why, fix=fix, when=when, probes=True)
    return lambda function: replace(declare(function), makes=makes)
