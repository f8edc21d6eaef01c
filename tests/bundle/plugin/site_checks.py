"""A check plugin, which the tests' bundle is built with."""

from neutop.commands.checks.check import check


@check(why="Programs that neutop starts must get the operator's environment.", fix="Fix neutop.")
def child_environment(host):
    """The environment of a program that neutop starts."""
    return " ".join(sorted(host.run("env").output.splitlines()))
