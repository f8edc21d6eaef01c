"""What shared code asks a backend."""

from neutop.node.backends.pacing import SubportPacing


class Backend:
    pacing: SubportPacing
