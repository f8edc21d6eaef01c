"""Rewrites each config file named on the command line as a deployment tool would write it.

Each section and option appears once, with its last value. An agent or nova-compute gets no
database, and a Neutron agent gets no login and has its own sections in a second file.
"""

import configparser
import sys
from pathlib import Path

SERVER_SECTIONS = {"database", "api_database", "keystone_authtoken", "nova", "quotas"}
AGENT_SECTIONS = {"ovs", "agent", "securitygroup", "ovn"}


def parser():
    return configparser.RawConfigParser(strict=False, default_section="none")


def write(path, sections):
    config = parser()
    config.read_dict(sections)
    with path.open("w") as file:
        config.write(file)


def tidy(path):
    config = parser()
    config.read(path)
    sections = {name: dict(config[name]) for name in config.sections()}
    service = path.parent.name
    if service.endswith(("-agent", "-compute")):
        sections = {name: sections[name] for name in sections if name not in SERVER_SECTIONS}
    if service.endswith("-agent"):
        own = {name: sections.pop(name) for name in sorted(AGENT_SECTIONS & set(sections))}
        write(path.with_name("agent.ini"), own)
    write(path, sections)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        tidy(Path(argument))
