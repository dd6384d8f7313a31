"""Ask for a source again as an item of a list, with a dash before it and before its translation.

A hallucination is mostly settled by the first tokens: some short texts set a model off on a stock
sentence from its training data. With the dash, the model has begun by copying, and keeps reading.
"""

import numpy as np

from jaxdebias.search.requests import Found, Request
from jaxdebias.tokenization.tokenizer import Tokenizer

_DASH = "-"


def as_item(request: Request, tokenizer: Tokenizer) -> Request:
    """The dashes count as framing, so they cost nothing and have no coverage."""
    source, text = request.source, request.text
    read, written = tokenizer.source.encode(_DASH), tokenizer.target.encode(_DASH)
    return request._replace(
        source=(*source[: text.start], *read, *source[text.start :]),
        text=range(text.start + len(read), text.stop + len(read)),
        prefix=(*request.prefix, *written),
        unscored=request.unscored + len(written),
        copied=(*request.copied, *written),
    )


def without_dash(found: Found, request: Request) -> Found:
    """The result for an item, as if it were that of the `request` from which the item was made."""
    dash = slice(request.unscored, found.request.unscored)
    return found._replace(
        request=request,
        tokens=np.delete(found.tokens, dash, axis=1),
        lengths=found.lengths - (dash.stop - dash.start),
        alignment=None if found.alignment is None else np.delete(found.alignment, dash, axis=1),
    )
