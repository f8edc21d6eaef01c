"""The limit of open files. Each watched namespace and each lock of a job needs one."""

import resource


def raise_limit() -> int:
    """To the hard limit, which it returns."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    return most
