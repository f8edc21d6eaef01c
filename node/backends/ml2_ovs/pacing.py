"""How ML2/OVS binds subports."""

from neutop.node.backends.pacing import SubportPacing

PACING = SubportPacing()
