"""Makes file modes bind a test that runs as root."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tests.support.postgres import unprivileged

_CAPABILITY_VERSION_3 = 0x20080522
_DAC_OVERRIDE = 1 << 1


@contextmanager
def bound_by_file_modes() -> Iterator[None]:
    """Root may write a read-only file. In the block, this thread and those it starts may not.

    On Linux it stays root, since another user may be unable to import from this clone.
    """
    if os.geteuid() != 0:
        yield
    elif sys.platform == "linux":
        with _without_override():
            yield
    else:
        os.seteuid(unprivileged()["user"])
        try:
            yield
        finally:
            os.seteuid(0)


@contextmanager
def _without_override() -> Iterator[None]:
    libc = ctypes.CDLL(None, use_errno=True)
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
    sets = (ctypes.c_uint32 * 6)()  # The first word holds the effective capabilities.

    def call(name: str) -> None:
        if getattr(libc, name)(header, sets):
            raise OSError(ctypes.get_errno(), f"{name} failed")

    call("capget")
    effective = sets[0]
    sets[0] &= ~_DAC_OVERRIDE
    call("capset")
    try:
        yield
    finally:
        sets[0] = effective
        call("capset")
