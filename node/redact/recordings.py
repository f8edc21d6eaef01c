"""Writes a recording, or a copy of one, with or without redaction."""

from neutop.node.model.agents import Settings
from neutop.node.recording.layout import Origin
from neutop.node.recording.reader import Recording
from neutop.node.recording.ring import RingFile
from neutop.node.recording.writer import Writer
from neutop.node.redact import Redactor


def open_writer(file: RingFile, origin: Origin, *, redact: bool) -> Writer:
    if not redact:
        return Writer(file, origin)
    rewrite = Redactor().changes
    (named,) = rewrite([Settings("", origin.host)])
    assert isinstance(named, Settings)
    return Writer(file, origin._replace(host=named.host, redacted=True), rewrite)


def copy(recording: Recording, file: RingFile, since: float, *, redact: bool) -> None:
    with open_writer(file, recording.origin, redact=redact) as writer:
        if writer.rewrite:  # A log line may contain a name long before the API reports that name.
            for changes in recording.steps(since):
                writer.rewrite(changes)
        writer.write(recording.steps(since))
