"""The devices and the cores that this process may use."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

import jax

from jaxdebias.errors import JaxdebiasError, check_count

Devices: TypeAlias = Sequence[jax.Device | int]
"""Devices, or their places in `jax.local_devices()`."""


def choose_devices(wanted: Devices | None) -> list[jax.Device]:
    """By default all local ones, unless the caller is inside `jax.default_device`."""
    default = jax.default_device.value
    if wanted is None and isinstance(default, jax.Device):
        return [default]
    local = jax.local_devices(backend=default if isinstance(default, str) else None)
    if wanted is None:
        return local
    if not isinstance(wanted, Sequence) or not wanted:
        raise JaxdebiasError(f"devices must be a list of at least one, not {wanted!r}")
    for number in (item for item in wanted if not isinstance(item, jax.Device)):
        check_count("a device's number", number, 0, len(local) - 1)
    return list(dict.fromkeys(local[item] if isinstance(item, int) else item for item in wanted))


def memory_advice() -> str:
    """The end of a message about running out of memory, which names the setting on a GPU."""
    if jax.default_backend() != "gpu":
        return ""
    share = float(os.environ.get("XLA_PYTHON_CLIENT_MEM_FRACTION", 0.75))
    return f". JAX takes {share:.0%} of the card's memory: see XLA_PYTHON_CLIENT_MEM_FRACTION"


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that this process may run on, or fewer if its container has a CPU quota."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # With no quota, the first file says "max".
            quota, period = map(int, " ".join((cgroup / f).read_text() for f in files).split())
            cores = min(cores, math.ceil(quota / period)) if quota > 0 else cores
    return cores
