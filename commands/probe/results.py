"""A probe's measurements, their table, and their file. docs/probe.md has the format."""

import json
import math
import statistics
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from neutop.node.common import units
from neutop.node.common.errors import BadInput
from neutop.node.common.outfile import Outfile
from neutop.node.common.text_files import read_text

FORMAT, VERSION = "neutop-probe", 1
ITERATION = "iteration"
_LONGEST = 1e9


@dataclass(frozen=True, slots=True)
class Measurement:
    iteration: int
    phase: str
    seconds: float
    failed: bool


class Summary(NamedTuple):
    """As in ovn-heater, a failure's time counts too."""

    phase: str
    min: float
    median: float
    p90: float | None
    p99: float | None
    max: float
    mean: float
    total: float
    runs: int
    failed: int


@dataclass
class Result:
    host: str
    through: str
    ports: int
    """In each iteration."""
    started: float = 0
    measurements: list[Measurement] = field(default_factory=list)

    def table(self) -> list[Summary]:
        phases = dict.fromkeys(each.phase for each in self.measurements)
        return [self._summary(phase) for phase in sorted(phases, key=ITERATION.__eq__)]

    def _summary(self, phase: str) -> Summary:
        own = [each for each in self.measurements if each.phase == phase]
        times = sorted(each.seconds for each in own)
        return Summary(
            phase,
            min=times[0],
            median=statistics.median(times),
            p90=units.percentile(times, 90),
            p99=units.percentile(times, 99),
            max=times[-1],
            mean=statistics.fmean(times),
            total=math.fsum(times),
            runs=len(own),
            failed=sum(each.failed for each in own),
        )

    def as_json(self) -> str:
        keys = ["count" if key == "runs" else key for key in Summary._fields]
        table = [dict(zip(keys, row, strict=True)) for row in self.table()]
        return json.dumps({"format": FORMAT, "version": VERSION, **asdict(self), "table": table})


def place(path: str) -> Outfile:
    return Outfile(path, 0o600, ('"neutop-probe"',))


def load(path: str) -> Result:
    try:
        data = json.loads(read_text(path))
        if data["format"] != FORMAT:
            raise ValueError(path)
        if data["version"] > VERSION:
            raise BadInput(f"{path} has format {data['version']}, which needs a newer neutop")
        head = str(data["host"]), str(data["through"]), int(data["ports"]), float(data["started"])
        return Result(*head, list(map(_measurement, data["measurements"])))
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
        raise BadInput(f"{path} is not a result of `neutop probe --save`, or is damaged") from None


def _measurement(data: Any) -> Measurement:
    if not 0 <= data["seconds"] < _LONGEST:
        raise ValueError(data)
    return Measurement(
        int(data["iteration"]), str(data["phase"]), data["seconds"], bool(data["failed"])
    )
