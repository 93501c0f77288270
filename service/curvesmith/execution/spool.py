"""A body in a file with no name, so that processes hand over a descriptor and not the bytes."""

import asyncio
import mmap
import os
import tempfile
from collections.abc import Iterator
from io import BufferedRandom
from types import TracebackType

CHUNK_BYTES = 1 << 19
SLOW_TO_FREE_BYTES = 1 << 22


class Spool:
    """On Linux the file is only ever in memory. It vanishes with the last process that holds it."""

    def __init__(self, descriptor: int | None = None) -> None:
        if descriptor is None and hasattr(os, "memfd_create"):
            descriptor = os.memfd_create("curvesmith-body")
        # The spool is the context manager that closes its file.
        self._file: BufferedRandom = (
            tempfile.TemporaryFile() if descriptor is None else open(descriptor, "r+b")  # noqa: SIM115
        )
        self._size = os.fstat(self._file.fileno()).st_size

    @classmethod
    def of(cls, content: bytes | memoryview) -> "Spool":
        spool = cls()
        spool.write(content)
        return spool

    def __len__(self) -> int:
        return self._size

    def fileno(self) -> int:
        return self._file.fileno()

    def write(self, content: bytes | memoryview) -> None:
        self._size += self._file.write(content)
        self._file.flush()

    def view(self) -> bytes | memoryview:
        """The whole content, without a copy. It stays valid after the spool is closed."""
        if not self._size:
            return b""
        flags = mmap.MAP_SHARED | getattr(mmap, "MAP_POPULATE", 0)
        return memoryview(mmap.mmap(self.fileno(), self._size, flags, mmap.PROT_READ))

    def chunks(self) -> Iterator[bytes]:
        for offset in range(0, self._size, CHUNK_BYTES):
            yield os.pread(self.fileno(), CHUNK_BYTES, offset)

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> "Spool":
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.close()

    def discard(self) -> None:
        """Close from an event loop, which should not wait while the kernel frees many pages."""
        if self._size < SLOW_TO_FREE_BYTES:
            self.close()
        else:
            asyncio.get_running_loop().run_in_executor(None, self.close)
