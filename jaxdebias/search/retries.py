"""See a batch through, repeating whatever ran out of room."""

from collections.abc import Iterator, Sequence

import jax

from jaxdebias.errors import JaxdebiasError, warn
from jaxdebias.search.programs import Shape
from jaxdebias.search.protocol import SearchModel
from jaxdebias.search.slots import Found, Request, run_batch
from jaxdebias.search.step import Rules


def run_with_retries(
    model: SearchModel, rules: Rules, requests: Sequence[Request], shape: Shape
) -> Iterator[tuple[int, Found]]:
    left = list(range(len(requests)))
    while left:
        delivered = set()
        try:
            for place, found in run_batch(model, rules, [requests[i] for i in left], shape):
                if not found.overflowed:
                    delivered.add(left[place])
                    yield left[place], found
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
