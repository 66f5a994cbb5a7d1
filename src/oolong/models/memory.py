"""Letting go of memory-mapped weights that have been copied."""

import ctypes
import mmap
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from torch import Tensor

# A region's bounds, the inode of its file, and how much of it has been written to.
_REGION = re.compile(rb"^([0-9a-f]+)-([0-9a-f]+) \S+ \S+ \S+ (\d+).*?^Anonymous: +(\d+)", re.MULTILINE | re.DOTALL)


def release_pages(tensors: Iterable[Tensor]) -> None:
    """Take their files' pages out of this process's resident memory. Reading a tensor brings them back."""
    regions = Path("/proc/self/smaps")
    if sys.platform != "linux" or not regions.exists():
        return
    addresses = [tensor.data_ptr() for tensor in tensors]
    for first, last, inode, written in _REGION.findall(regions.read_bytes()):
        start, end = int(first, 16), int(last, 16)
        # Only pages that equal their file can be dropped and read again.
        if int(inode) and not int(written) and any(start <= address < end for address in addresses):
            ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)
