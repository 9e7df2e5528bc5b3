"""The cores and the memory that this process may use, which in a container or a batch job are not the machine's."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIPS = Path("/proc/self/cgroup")


def core_count() -> int:
    return min([os.process_cpu_count() or 1, *_core_quotas()])


def memory_bytes() -> int:
    import psutil

    caps = [psutil.virtual_memory().total]
    caps += [cap for (cap,) in _cgroup_numbers("", "memory.max")]
    caps += [cap for (cap,) in _cgroup_numbers("memory", "memory.limit_in_bytes")]
    if sys.platform != "win32":
        import resource

        caps.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    return min(cap for cap in caps if cap > 0)


@cache
def _core_quotas() -> list[int]:
    quotas = [*_cgroup_numbers("", "cpu.max"), *_cgroup_numbers("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return [math.ceil(quota / period) for quota, period in quotas if quota > 0]


def _cgroup_numbers(controller: str, *files: str) -> Iterator[list[int]]:
    """What the files say in this process's control group and in each above it. Version 2 names no controller."""
    groups = [PurePosixPath("/")]
    with suppress(OSError):
        for line in _MEMBERSHIPS.read_text().splitlines():
            _, controllers, own = line.split(":", 2)
            if controller in controllers.split(","):
                groups = [PurePosixPath(own), *PurePosixPath(own).parents]
    for group in groups:
        folder = _CGROUPS / controller / group.relative_to("/")
        with suppress(OSError, ValueError):  # No such group, or "max" for no limit.
            yield [int(word) for file in files for word in (folder / file).read_text().split()]


@cache
def keep_freed_memory() -> None:
    """Each window frees what the next one needs, and memory that goes back to the system is slow to get again.

    The GNU C library keeps twice the largest block that was ever freed, if that was under 32 MiB.
    """
    block = bytes(31 * 2**20)
    del block
