"""The Linux control groups (cgroups) that limit this process, as a container or a batch system sets them."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_CGROUP_FILE = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")


def _iter_cgroup_directories(controller: str) -> Iterator[Path]:
    """The directories of this process's cgroups and their ancestors, in the v1 and v2 layouts.

    A container may have its cgroup mounted at the root, and then the deeper directories do not exist.
    """
    with suppress(OSError):
        for line in _CGROUP_FILE.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group = Path(name.lstrip("/"))
                yield from (_CGROUP_ROOT / controllers / ancestor for ancestor in (group, *group.parents))


def iter_memory_headroom() -> Iterator[int]:
    """The remaining bytes under each memory limit. The page cache counts as free."""
    for directory in _iter_cgroup_directories("memory"):
        for limit_file, usage_key in ("memory.max", "anon"), ("memory.limit_in_bytes", "total_rss"):
            with suppress(OSError, ValueError, KeyError):  # no such limit
                statistics = dict(map(str.split, (directory / "memory.stat").read_text().splitlines()))
                yield int((directory / limit_file).read_text()) - int(statistics[usage_key])


def iter_cpu_quotas() -> Iterator[float]:
    """Each CPU quota, in cores."""
    for directory in _iter_cgroup_directories("cpu"):
        for file_names in ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]:
            with suppress(OSError, ValueError):  # no such quota
                text = " ".join((directory / name).read_text() for name in file_names)
                quota, period = map(int, text.split())
                if quota > 0:
                    yield quota / period
