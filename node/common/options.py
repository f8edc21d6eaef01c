"""Where the user told neutop to look. Whatever is left out is discovered."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Options:
    ovsdb: str | None = None
    private_key: str | None = None
    certificate: str | None = None
    ca_cert: str | None = None
    os_cloud: str | None = None
    no_api: bool = False
    config_files: tuple[str, ...] = ()
    """A directory among them means its ``*.conf``."""
    logs: tuple[str, ...] = ()
    ovn_nb: str | None = None
    ovn_sb: str | None = None
    """Each of these two may list a cluster's members, with commas."""
    root: str | None = None
    """A copied tree to read in place of this host."""
    no_stacks: bool = False

    @property
    def names_a_database_file(self) -> bool:
        return any((it or "").startswith("file:") for it in (self.ovsdb, self.ovn_nb, self.ovn_sb))
