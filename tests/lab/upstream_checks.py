"""Asks neutron-sanity-check what its command line does not tell. Run by the lab's Python.

``select`` reads argument lists as JSON, and prints the checks that each selects.
``judge ARGUMENT...`` prints each check's own verdict, where the tool stops at the first failure.
"""

import json
import sys

from neutron.cmd import sanity_check
from oslo_config import cfg


def chosen():
    return [option for option in sanity_check.OPTS if cfg.CONF.get(option.name)]


def select(arguments):
    for option in sanity_check.OPTS:
        cfg.CONF.clear_default(option.name)
    cfg.CONF(arguments, default_config_files=[])
    try:
        if cfg.CONF.config_file:
            sanity_check.enable_tests_from_config()
    except cfg.NoSuchOptError:
        return "crashed"
    return sorted(option.name for option in chosen())


def verdict(option):
    try:
        result = option.callback()
    except Exception:
        return "crashed"
    return "nothing" if result is None else "pass" if result else "fail"


def judge():
    print(json.dumps({option.name: verdict(option) for option in chosen()}))
    return True


if __name__ == "__main__":
    if sys.argv.pop(1) == "select":
        sanity_check.setup_conf()
        cfg.CONF.register_cli_opts(sanity_check.OPTS)
        names = [option.name for option in sanity_check.OPTS]
        print(json.dumps([names, [select(each) for each in json.load(sys.stdin)]]))
    else:
        sanity_check.all_tests_passed = judge
        sanity_check.main()
