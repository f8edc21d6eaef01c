"""The certificates of OVSDB and OVN connections."""

from datetime import datetime, timedelta, timezone
from pathlib import Path

from neutop.commands.checks.check import Fail, Skip, check
from neutop.commands.checks.host import CheckedHost
from neutop.node.clients.ovsdb.servers import controller_keys
from neutop.node.common.errors import Unavailable

_MIN_VALIDITY = timedelta(days=30)
_OPTIONS = (
    ("ovs", "ssl_cert_file"),
    ("ovs", "ssl_ca_cert_file"),
    ("ovn", "ovn_nb_certificate"),
    ("ovn", "ovn_nb_ca_cert"),
    ("ovn", "ovn_sb_certificate"),
    ("ovn", "ovn_sb_ca_cert"),
)


def _expiry(path: Path, now: datetime) -> datetime:
    from cryptography import x509

    try:
        certificates = x509.load_pem_x509_certificates(path.read_bytes() if path.is_file() else b"")
    except ValueError:
        fault = "contains no PEM certificate" if path.exists() else "does not exist"
        raise Fail(f"{path} {fault}", "Put the certificate there, or fix the path.") from None
    # During a rotation a bundle has a subject twice, and the later end date is used.
    ends: dict[object, datetime] = {}
    for each in certificates:
        if each.not_valid_before_utc <= now:
            end = each.not_valid_after_utc
            ends[each.subject] = max(end, ends.get(each.subject, end))
    if early := [each for each in certificates if each.subject not in ends]:
        start = early[0].not_valid_before_utc
        raise Fail(f"{path} is not valid until {start:%F %R} UTC", "Check the clocks.")
    return min(ends.values())


@check(
    why="Open connections keep working after it expires. The next reconnection then fails.",
    fix="Renew it, and restart what uses it.",
)
def certificate_expiry(host: CheckedHost) -> str:
    """The certificates for OVSDB and OVN are valid for 30 more days."""
    options, unknown = host.discovery.options, None
    named = [options.certificate, options.ca_cert, *(host.config.file(*each) for each in _OPTIONS)]
    try:
        in_switch = next(iter(host.ovsdb.rows("SSL", "certificate ca_cert")), {})
        named += controller_keys(host.discovery, in_switch)[1:]
    except Unavailable as problem:  # An expired certificate may be the cause.
        unknown = problem
    now = datetime.now(timezone.utc)
    paths = sorted({Path(path) for path in named if path and path != "none"})
    ends = sorted((_expiry(path, now), path) for path in paths)
    if expiring := [(end, path) for end, path in ends if end < now + _MIN_VALIDITY]:
        raise Fail("; ".join(f"{p} expire{'d' if e < now else 's'} on {e:%F}" for e, p in expiring))
    if unknown:
        raise unknown
    if not ends:
        raise Skip("no certificate is configured")
    return f"the first of {len(ends)} to expire is {ends[0][1]}, on {ends[0][0]:%F}"
