"""The checks that the lab's config selects, in neutop and in neutron-sanity-check."""

import compileall
import os

from tests.bench.measure import medians, process, report
from tests.checking import rows
from tests.lab.cloud import lab_file
from tests.system import NEUTOP

NEEDS_LAB = True


def main():
    # Upstream is installed with its bytecode, as neutop is from a wheel but not from a checkout.
    for folder in "node", "commands", "widgets", "console":
        compileall.compile_dir(folder, quiet=1)
    # Upstream crashes on iproute2_vxlan where the kernel has no dummy links.
    arguments = "--config-file", lab_file("etc/neutron.conf"), "--noiproute2_vxlan"
    results = [row["result"] for row in rows("--no-extras", *arguments).values()]
    assert set(results) == {"pass"}
    path = f"PATH={os.environ['LAB_VENV']}/bin:{os.environ['PATH']}"
    ours, theirs = medians(
        process(NEUTOP, "check", "--no-extras", *arguments),
        process("env", path, "neutron-sanity-check", *arguments),
        rounds=5,
    )
    report(f"{len(results)} checks, whole process", ours, "neutron-sanity-check", theirs, faster=5)


if __name__ == "__main__":
    main()
