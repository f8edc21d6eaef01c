"""For tests of the network's findings: what the rules see in a reading that is made now."""

import time
from contextlib import contextmanager

from neutop.node.diagnosis.findings import network
from neutop.node.diagnosis.findings.rule import Rule
from neutop.node.model.network import NAMESPACES, SWITCH, Checked
from tests.driver import Live, live

RULES = [each for each in vars(network).values() if isinstance(each, Rule)]
CODES = "code=" + "|".join(rule.code for rule in RULES)


class Watched(Live):
    def symptoms(self):
        """By code, without the grace periods."""
        began = time.time()
        self.feed.retry()
        parts = SWITCH, NAMESPACES
        self.until(lambda: all(self.node.get(Checked, each).time > began for each in parts))
        found = {rule.code: list(rule.look(self.feed.engine)) for rule in RULES}
        return {code: symptoms for code, symptoms in found.items() if symptoms}

    def only(self, code, text=""):
        """Waits until this is the one symptom."""
        seen = {}

        def matching():
            seen.clear()
            seen.update(self.symptoms())
            found = seen.get(code, ())
            is_alone = len(seen) == len(found) == 1
            return is_alone and text in f"{found[0].subject} {found[0].summary}" and found[0]

        try:
            return self.until(matching)
        except AssertionError:
            raise AssertionError(f"expected only {code} with {text!r}, and saw {seen}") from None

    def healthy(self):
        try:
            self.until(lambda: not self.symptoms())
        except AssertionError:
            raise AssertionError(f"a healthy node has {self.symptoms()}") from None


@contextmanager
def watched(*sources, **options):
    with live(*sources, **options) as node:
        yield Watched(node.feed)
