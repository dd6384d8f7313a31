"""What passes between the hosts of a job, all of it through JAX's own collectives."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import msgspec
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxdebias.errors import JaxdebiasError
from jaxdebias.runtime.caches import options_that_miss_the_cache
from jaxdebias.runtime.shapes import bucket
from jaxdebias.runtime.workers import run_workers

_Value = TypeVar("_Value")
_SILENT_SECONDS = 30
"""A host that has been silent for this long is lost, and JAX ends the others."""


def connect(coordinator: str | None, count: int | None, index: int | None) -> None:
    """Join the other hosts. JAX reads what is not given from the cluster, such as Slurm."""
    jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
    try:
        jax.distributed.initialize(
            coordinator,
            count,
            index,
            _devices_of_lone_task(),
            heartbeat_timeout_seconds=_SILENT_SECONDS,
        )
    except (ValueError, TypeError) as error:
        raise JaxdebiasError(
            f"cannot join the other hosts: {error} Outside a cluster that JAX knows, give "
            "--coordinator, --processes and --process-id"
        ) from None
    # The first exchange waits only 30 seconds for the others, so it must not follow slow work.
    with _output_as_errors():
        to_first_host(lambda: None, type(None))


@contextmanager
def _output_as_errors() -> Iterator[None]:
    """Gloo reports its connections on the standard output, where the translation may go."""
    output = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(output, 1)
        os.close(output)


def _devices_of_lone_task() -> list[int] | None:
    """All GPUs of a node that has only this Slurm task. JAX by itself would take just one."""
    tasks, nodes = (os.environ.get(name) for name in ("SLURM_NTASKS", "SLURM_STEP_NUM_NODES"))
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = len(visible.split(",")) if visible else int(os.environ.get("SLURM_GPUS_ON_NODE", 0))
    is_alone = tasks is not None and tasks == nodes and "JAX_LOCAL_DEVICE_IDS" not in os.environ
    return list(range(gpus)) if is_alone and gpus else None


def from_every_host(work: Callable[[], _Value], kind: Any) -> list[_Value]:
    """Run `work` on each host, and give all of them all results, whose type is `kind`.

    Bad input on one host is raised on all.
    """
    if jax.process_count() == 1:
        return [work()]
    try:
        mine: tuple[str, _Value | None] = ("", work())
    except JaxdebiasError as error:
        mine = (f"{error} (process {jax.process_index()})", None)
    messages = _exchange(msgspec.msgpack.encode(mine), multihost_utils.process_allgather)
    outcomes: list[Any] = [
        msgspec.msgpack.decode(m, type=tuple[str, kind | None]) for m in messages
    ]
    if fault := next((fault for fault, _ in outcomes if fault), None):
        raise JaxdebiasError(fault)
    return [value for _, value in outcomes]


def to_first_host(work: Callable[[], _Value], kind: Any) -> list[_Value]:
    """Like `from_every_host`, for large results. The other hosts receive nothing."""
    mine: list[_Value] = []
    from_every_host(lambda: mine.append(work()), type(None))
    if jax.process_count() == 1:
        return mine
    is_first = jax.process_index() == 0
    messages = _exchange(b"" if is_first else msgspec.msgpack.encode(mine[0]), _send_to_first)
    return mine + [msgspec.msgpack.decode(m, type=kind) for m in messages[1:]] if is_first else []


def _exchange(message: bytes, collective: Callable[[np.ndarray], Any]) -> list[bytes]:
    def exchange(message: bytes, device: jax.Device) -> list[bytes]:
        sizes = multihost_utils.process_allgather(np.int32(len(message)))
        padded = message.ljust(bucket(sizes.max(), 2**12, factor=4))
        rows = collective(np.frombuffer(padded, np.uint8))
        return [row[:size].tobytes() for row, size in zip(rows, sizes, strict=True)]

    try:  # In a thread, so that a signal is still heard while a slower host is awaited.
        return list(run_workers(exchange, [message], jax.local_devices()[:1]))
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        raise ConnectionError(f"another host was lost: {str(error).splitlines()[0]}") from error


def _send_to_first(mine: np.ndarray) -> np.ndarray:
    """Gather one row from each host on the first. The other hosts get zeros."""
    devices = {device.process_index: device for device in reversed(jax.devices())}
    mesh = Mesh(np.array([devices[host] for host in sorted(devices)]), "host")
    rows = jax.make_array_from_process_local_data(NamedSharding(mesh, PartitionSpec("host")), mine)
    return np.asarray(_permute_to_first(mesh)(rows).addressable_data(0))


@cache
def _permute_to_first(mesh: Mesh) -> Callable[[jax.Array], jax.Array]:
    @jax.shard_map(mesh=mesh, in_specs=PartitionSpec("host"), out_specs=PartitionSpec("host"))
    def send(row: jax.Array) -> jax.Array:
        others = (jax.lax.ppermute(row, "host", [(host, 0)]) for host in range(1, mesh.size))
        return jnp.stack([row, *others])

    # In JAX 0.12, a CPU's permutation never ends if it was loaded from the compilation cache.
    on_cpu = mesh.devices[0].platform == "cpu"
    return jax.jit(send, compiler_options=options_that_miss_the_cache() if on_cpu else None)
