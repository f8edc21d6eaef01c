"""Every check that is installed, and which of them a request selects."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points

from neutop.commands.checks.check import Check, check
from neutop.commands.checks.host import CheckedHost
from neutop.node.clients.discovery import Discovery
from neutop.node.clients.names import caller_name
from neutop.node.clients.oslo import Config
from neutop.node.common.errors import BadInput, Unavailable, nearest

log = logging.getLogger(__name__)
MODULES = (
    "switch", "kernel", "sriov", "tools", "keepalived", "ovn",
    "headroom", "wiring", "channels", "broker", "cloud", "certificates",
)  # fmt: skip
ENTRY_POINTS = "neutop.checks"
Catalogue = Mapping[str, Check]


def load() -> Catalogue:
    modules = [import_module(f"neutop.commands.checks.builtin.{name}") for name in MODULES]
    found = {each.name: each for module in modules for each in _checks_in(module)}
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            added = _checks_in(entry.load())
            if not added:
                raise ValueError("it contains no check")
            for each in added:
                if each.name in found or not re.fullmatch(r"[A-Za-z]\w*", each.name):
                    raise ValueError(f"the name {each.name} is in use, or is not a plain word")
        except (Exception, SystemExit) as error:  # Another package's bug must not hide our checks.
            log.debug("cannot load the plugin %s: %s", entry.value, type(error).__name__)
            added = [_broken(entry, error)]
        found |= {each.name: each for each in added}
    return found


def _checks_in(target: object) -> list[Check]:
    candidates = [target] if isinstance(target, Check) else vars(target).values()
    return [each for each in candidates if isinstance(each, Check)]


def _broken(entry: EntryPoint, error: BaseException) -> Check:
    reason = f"cannot load {entry.value}: {type(error).__name__}: {error}"

    @check(why="Its checks do not run.", fix="Fix or uninstall the package that adds it.")
    def plugin(host: CheckedHost) -> str:
        """Another package's checks can be loaded."""
        raise Unavailable(reason)

    return replace(plugin, name="plugin_" + re.sub(r"\W", "_", entry.name))


def read_config(discovery: Discovery) -> Config:
    """Raises BadInput, because an unreadable config must not be treated as an empty one."""
    try:
        return discovery.config()
    except OSError as error:
        remedy = "run neutop with sudo, or give --config-file"
        raise BadInput(f"{error.filename}: {error.strerror}; {remedy}") from None


def named(catalogue: Catalogue, names: Sequence[str]) -> list[Check]:
    if unknown := [name for name in names if name not in catalogue]:
        raise BadInput(*(no_such(name, catalogue) for name in unknown))
    return [catalogue[name] for name in dict.fromkeys(names)]


def choose(
    catalogue: Catalogue,
    discovery: Discovery,
    config: Config,
    names: Sequence[str],
    flags: Mapping[str, bool],
    *,
    everything: bool,
    extras: bool,
) -> list[Check]:
    """Those named, or else those that the config selects. ``flags`` add and remove checks."""
    chosen = named(catalogue, names) or [
        each
        for each in catalogue.values()
        if (each.upstream or extras) and (everything or selected_by(discovery, config, each))
    ]
    wanted = {each.name: True for each in chosen} | dict(flags)
    return [catalogue[name] for name in wanted if wanted[name]]


def no_such(name: str, catalogue: Catalogue) -> str:
    containing = [f" (did you mean {each}?)" for each in catalogue if name.lower() in each]
    hint = containing[0] if containing else nearest(name.lower(), catalogue)
    return f"no check {name}{hint}; `neutop check --list` lists them"


def selected_by(discovery: Discovery, config: Config, each: Check) -> bool:
    """Upstream's flags are oslo options, so ``ovs_vxlan = true`` in [DEFAULT] works as one."""
    running = {caller_name(service.name) for service in discovery.services() if service.is_agent}
    is_needed = not (each.agents and running) or not running.isdisjoint(each.agents)
    try:
        # With no config at all, upstream does not use the defaults of its options.
        no_config = each.upstream and not config.paths
        wanted = each.name == "ovs_patch" if no_config else each.when(config)
    except BadInput:
        raise
    except Exception as error:
        remedy = "fix or uninstall the package that adds it"
        raise BadInput(f"the condition of check {each.name} raised {error!r}; {remedy}") from None
    wanted = wanted and (is_needed or bool(discovery.options.config_files))
    return config.flag("DEFAULT", each.name, wanted) if each.upstream else wanted
