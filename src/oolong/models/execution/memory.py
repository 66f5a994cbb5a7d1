"""Free the memory of memory-mapped weights after they have been copied."""

import ctypes
import mmap
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from torch import Tensor

# Matches a region in smaps: its bounds, the inode of its file, and how much of it has been modified.
_REGION = re.compile(rb"^([0-9a-f]+)-([0-9a-f]+) \S+ \S+ \S+ (\d+).*?^Anonymous: +(\d+)", re.MULTILINE | re.DOTALL)


def release_pages(tensors: Iterable[Tensor]) -> None:
    """Drop the file pages behind these tensors from resident memory, on Linux. Reading a tensor reloads them."""
    regions = Path("/proc/self/smaps")
    if sys.platform != "linux" or not regions.exists():
        return
    addresses = [tensor.data_ptr() for tensor in tensors]
    for first, last, inode, modified in _REGION.findall(regions.read_bytes()):
        start, end = int(first, 16), int(last, 16)
        # Only unmodified pages of a file can be dropped and read again.
        if int(inode) and not int(modified) and any(start <= address < end for address in addresses):
            ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)
