"""Run batches side by side, and repeat what ran out of room."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

import jax

from jaxdebias.errors import JaxdebiasError, warn
from jaxdebias.search.batch import Found, Request, run_batch
from jaxdebias.search.planning import Batch
from jaxdebias.search.protocol import SearchModel
from jaxdebias.search.step import Rules


def run_streams(
    model: SearchModel,
    rules: Rules,
    requests: Sequence[Request],
    batches: Sequence[Batch],
    *,
    device: jax.Device,
    streams: int,
    deliver: Callable[[int, Found], None],
) -> None:
    """Call `deliver` with each request's index and result, from the thread that found it."""
    cancelled = threading.Event()

    def run(batch: Batch) -> None:
        left, shape = batch
        while left and not cancelled.is_set():
            delivered = set()
            try:
                for place, found in run_batch(model, rules, [requests[i] for i in left], shape):
                    if cancelled.is_set():
                        return
                    if not found.overflowed:
                        deliver(left[place], found)
                        delivered.add(left[place])
                shape = shape._replace(slots=1, headroom=4 * shape.headroom)
            except jax.errors.JaxRuntimeError as error:
                if "RESOURCE_EXHAUSTED" not in str(error):
                    raise
                if shape.slots == 1:
                    raise JaxdebiasError(
                        f"out of memory for one sentence at beam {shape.beam_size}. "
                        "Use a narrower beam, a lower maximum length or bfloat16"
                    ) from error
                shape = shape._replace(slots=shape.slots // 2)
                warn(f"out of memory; trying again with {shape.slots} sentences at a time")
            left = [index for index in left if index not in delivered]

    def run_on_device(batch: Batch) -> None:
        with jax.default_device(device):  # The caller's choice does not reach new threads.
            run(batch)

    with ThreadPoolExecutor(streams, thread_name_prefix="jaxdebias") as pool:
        try:
            for future in as_completed([pool.submit(run_on_device, batch) for batch in batches]):
                future.result()
        finally:
            cancelled.set()
