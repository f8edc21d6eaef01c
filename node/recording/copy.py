"""Writing a recording from another, and redacting either on its way to the file."""

from neutop.node.model.agents import Settings
from neutop.node.recording.layout import Origin
from neutop.node.recording.reader import Recording
from neutop.node.recording.ring import RingFile
from neutop.node.recording.writer import Rewrite, Writer


def redaction(origin: Origin) -> tuple[Origin, Rewrite]:
    from neutop.node.redact import Redactor

    rewrite = Redactor().changes
    (named,) = rewrite([Settings("", origin.host)])
    assert isinstance(named, Settings)
    return origin._replace(host=named.host, redacted=True), rewrite


def copy(recording: Recording, file: RingFile, since: float, *, redact: bool) -> None:
    origin, rewrite = redaction(recording.origin) if redact else (recording.origin, None)
    with Writer(file, origin, rewrite) as writer:
        if rewrite:  # A log line may hold a name long before the API says that it is one.
            for changes in recording.steps(since):
                rewrite(changes)
        writer.write(recording.steps(since))
