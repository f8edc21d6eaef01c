"""The unpacked size of an .xz file, from the index at its end. ``lzma`` has no call for that."""

import os
import re
from typing import IO

MAGIC = b"\xfd7zXZ\0"
_NUMBER = re.compile(rb"[\x80-\xff]{0,8}[\x00-\x7f]")
_FOOTER, _LONGEST_INDEX = 12, 1 << 20


def unpacked_size(file: IO[bytes]) -> int:
    """The size of its last stream, which is usually its only one; 0 if it does not end with one."""
    end = os.fstat(file.fileno()).st_size - _FOOTER
    footer = os.pread(file.fileno(), _FOOTER, max(end, 0))
    length = (int.from_bytes(footer[4:8], "little") + 1) * 4
    if not footer.endswith(b"YZ") or length > min(end, _LONGEST_INDEX):
        return 0
    index = os.pread(file.fileno(), length, end - length)
    numbers = [
        sum((byte & 0x7F) << 7 * place for place, byte in enumerate(number))
        for number in _NUMBER.findall(index)
    ]
    # A zero and the count of blocks, then each block's packed and unpacked size.
    return sum(numbers[3::2][: numbers[1]]) if len(numbers) > 1 and not numbers[0] else 0
