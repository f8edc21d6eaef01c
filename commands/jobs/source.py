"""The source that lists jobs."""

import os

from neutop.commands.jobs import journal, state
from neutop.node.model import Change, Delete
from neutop.node.model.jobs import Job
from neutop.node.sources.source import Source

_LISTED = 500


class JobSource(Source):
    """Sees the jobs of every neutop on the node, because it reads their journals."""

    name = "jobs"

    def read(self) -> None:
        seen: dict[str, tuple[int, Job]] = {}
        while True:
            ids = journal.job_ids()[-_LISTED:]
            directory = state.subdirectory("jobs", create=False)
            changes: list[Change] = [Delete(Job, each) for each in seen.keys() - set(ids)]
            seen = {each: seen[each] for each in ids if each in seen}
            for each in ids:
                size = os.lstat(f"{directory}/{each}.jsonl").st_size
                if each not in seen or seen[each][0] != size or seen[each][1].state == "running":
                    seen[each] = size, journal.read(each, whole=False).job
                    changes.append(seen[each][1])
            self.emit(changes)
            self.live(str(directory))
            self.settled = True
            is_running = any(job.state == "running" for _, job in seen.values())
            self.wait(0.25 if is_running else 2 * self.slack)
