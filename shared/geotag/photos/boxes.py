"""The boxes of an ISO base media file, as CR3 and JPEG XL are laid out."""

from collections.abc import Iterator


def read_boxes(data: bytes | memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """Each box's type and content, up to the first damaged one."""
    rest = memoryview(data)
    while len(rest) >= 8:
        size, start = int.from_bytes(rest[:4]) or len(rest), 8
        if size == 1:
            size, start = int.from_bytes(rest[8:16]), 16
        if size < start:
            return
        yield bytes(rest[4:8]), rest[start:size]
        rest = rest[size:]
