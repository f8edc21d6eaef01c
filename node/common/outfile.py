"""A file that neutop replaces atomically, so that a reader never sees part of it."""

import os
import stat
import tempfile
import weakref
from pathlib import Path

from neutop.node.common import symlinks
from neutop.node.common.errors import BadInput

_MOST = 16 << 20


class Outfile:
    def __init__(self, path: str, mode: int, signatures: tuple[str, ...]) -> None:
        """Refuses a directory that cannot be written, and a file that neutop did not write. Its own
        files have one of the ``signatures`` near their start."""
        self.path, self._mode = path, mode
        self._name = os.path.basename(path)
        try:
            # Kept open, so that a link that is added to the path later has no effect.
            self._fd = symlinks.open_parent(path)
            weakref.finalize(self, os.close, self._fd)
            self._directory = f"/proc/self/fd/{self._fd}"
            self.earlier = self._read()
            tempfile.TemporaryFile(dir=f"{self._directory}/.").close()
        except OSError as error:
            raise self._refusal(error) from None
        if self.earlier and not any(each in self.earlier[:1000] for each in signatures):
            raise BadInput(f"{path} contains other data; remove it, or give another name")

    def _read(self) -> str:
        try:
            if not stat.S_ISREG(os.lstat(self.path).st_mode):
                raise BadInput(f"{self.path} is a directory, a link or a device; name a file")
            descriptor = os.open(self.path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except FileNotFoundError:
            return ""
        with open(descriptor, encoding="utf-8", errors="replace") as file:
            return file.read(_MOST)

    def write(self, text: str) -> None:
        try:
            descriptor, draft = tempfile.mkstemp(prefix=".neutop-", dir=self._directory)
            try:
                with open(descriptor, "w", encoding="utf-8") as file:
                    os.fchmod(descriptor, self._mode)
                    file.write(text)
                os.replace(draft, f"{self._directory}/{self._name}")
            finally:
                Path(draft).unlink(missing_ok=True)
        except OSError as error:
            raise self._refusal(error) from None

    def _refusal(self, error: OSError) -> BadInput:
        return BadInput(f"cannot write {self.path}: {error.strerror}; fix that, or name another")
