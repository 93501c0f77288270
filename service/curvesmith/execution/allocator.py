"""Lets a worker reuse its memory. Otherwise each large array is mapped afresh and faults in page by page."""

import ctypes
import platform

# From glibc's malloc.h. Other C libraries are left as they are.
M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_freed_memory() -> None:
    if _glibc:
        _glibc.mallopt(M_MMAP_MAX, 0)
        _glibc.mallopt(M_TRIM_THRESHOLD, -1)
        _glibc.mallopt(M_ARENA_MAX, 1)


def return_freed_memory() -> None:
    if _glibc:
        _glibc.malloc_trim(0)
