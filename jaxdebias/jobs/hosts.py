"""What passes between the hosts of a job, all of it through JAX's own collectives."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import jax
import msgspec
import numpy as np
from jax.experimental import multihost_utils

from jaxdebias.errors import JaxdebiasError
from jaxdebias.runtime.shapes import bucket
from jaxdebias.runtime.workers import run_workers

_Value = TypeVar("_Value")
_SILENT_SECONDS = 30
"""A host that has been silent for this long is lost, and JAX ends the others."""


def connect(coordinator: str | None, count: int | None, index: int | None) -> None:
    """What is not given, JAX reads from Slurm, Open MPI, Kubernetes or a TPU pod."""
    jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
    try:
        jax.distributed.initialize(
            coordinator, count, index, heartbeat_timeout_seconds=_SILENT_SECONDS
        )
    except (ValueError, TypeError) as error:
        raise JaxdebiasError(
            f"cannot join the other hosts: {error} Outside a cluster that JAX knows, give "
            "--coordinator, --processes and --process-id"
        ) from None


def from_every_host(work: Callable[[], _Value], kind: Any) -> list[_Value]:
    """Each host's result of `work`, on all of them. Bad input on one host is raised on all."""
    if jax.process_count() == 1:
        return [work()]
    try:
        mine: tuple[str, _Value | None] = ("", work())
    except JaxdebiasError as error:
        mine = (f"{error} (process {jax.process_index()})", None)
    messages = _gather(msgspec.msgpack.encode(mine))
    outcomes: list[Any] = [
        msgspec.msgpack.decode(m, type=tuple[str, kind | None]) for m in messages
    ]
    if fault := next((fault for fault, _ in outcomes if fault), None):
        raise JaxdebiasError(fault)
    return [value for _, value in outcomes]


def _gather(message: bytes) -> list[bytes]:
    def exchange(message: bytes, device: jax.Device) -> Iterator[bytes]:
        sizes = multihost_utils.process_allgather(np.int32(len(message)))
        padded = message.ljust(bucket(sizes.max(), 2**12, factor=4))
        rows = multihost_utils.process_allgather(np.frombuffer(padded, np.uint8))
        return (row[:size].tobytes() for row, size in zip(rows, sizes, strict=True))

    try:  # In a thread, so that a signal is still heard while a slower host is awaited.
        return list(run_workers(exchange, [message], jax.local_devices()[:1]))
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        raise ConnectionError(f"another host was lost: {str(error).splitlines()[0]}") from error
