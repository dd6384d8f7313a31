"""Recognise a user's hook and terms by what they compute, for signatures and journals."""

import hashlib
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from jaxdebias.search.requests import Request
from jaxdebias.search.terms.hook import LogitsHook, StepContext
from jaxdebias.search.terms.term import RowScores, SearchStep, SearchTerm


def code_digest(hook: LogitsHook | None, terms: Sequence[SearchTerm], vocab_size: int) -> str:
    """Changes with what a hook and terms compute, the values that they close over included."""

    # Journals hold the digest of this function's lowered text, which includes its name.
    def everything(scores: RowScores, given: SearchStep) -> list[Any]:
        results: list[Any] = [hook and hook(scores, StepContext(*given[:4]))]
        for term in terms:
            inputs = jax.tree.map(jnp.asarray, term.prepare([Request.empty()], 64))
            step = given._replace(token_scores=scores, inputs=inputs)
            state, value = term.before_token(term.start(step), step)
            later = term.for_tokens(state, step), term.after_token(state, step.tokens[..., 0], step)
            results.append((term.weight, value, later))
        return results

    whole, real = (partial(jax.ShapeDtypeStruct, dtype=kind) for kind in (jnp.int32, jnp.float32))
    shapes: dict[str, Any] = {
        "tokens": whole((1, 1, 208)),
        "position": whole((1,)),
        "source": whole((1, 64)),
        "source_mask": jax.ShapeDtypeStruct((1, 64), bool),
        "sentence": whole((1,)),
        "log_prob": real((1, 1)),
        "score": real((1, 1)),
        "attention": real((1, 1, 64)),
    }
    lowered = jax.jit(everything).lower(real((1, 1, vocab_size)), SearchStep(**shapes))
    return hashlib.sha256(lowered.as_text().encode()).hexdigest()[:16]
