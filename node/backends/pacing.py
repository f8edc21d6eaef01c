"""How a backend binds subports, which decides how a job must pace them."""


class SubportPacing:
    """What a subport job needs to know of a backend."""
