"""How ML2/OVN binds subports."""

from neutop.node.backends.pacing import SubportPacing

PACING = SubportPacing()
