"""Keep links to a Markdown heading working, although its generated anchor follows its words."""

import html
import re
from collections import Counter, defaultdict
from urllib.parse import unquote

from anyascii import anyascii

_LINK = re.compile(r"""(?:\][(:]\s{0,9}<?|\bhref=["']?)#([^\s)"'>]+)""")
_DEFINITION = re.compile(r"""(?:\b(?:id|name)=["']?|\{:? ?#)([^\s"'>}]+)""")


class Anchors:
    """The generated anchors to which a document links.

    >>> anchors = Anchors("See [this](#step-1) and [that](#step-1-1).")
    >>> [anchors.of_next_heading(each) for each in ("Set-up", "Step 1", "Step 1")]
    ['', '<a id="step-1"></a>', '<a id="step-1-1"></a>']
    """

    def __init__(self, document: str) -> None:
        self._linked, self._seen = defaultdict[str, list[str]](list), Counter[str]()
        defined = set(_DEFINITION.findall(document))
        for name in dict.fromkeys(map(unquote, _LINK.findall(document))):
            if name not in defined:
                self._linked[_letters(name)].append(name)

    def of_next_heading(self, words: str) -> str:
        """The HTML that stands in for the anchor of a heading, if anything links to it."""
        key = _letters(words)
        repeats, self._seen[key] = self._seen[key], self._seen[key] + 1
        names = self._linked.pop(f"{key}{repeats or ''}", ())
        return "".join(f'<a id="{html.escape(name)}"></a>' for name in names)


def _letters(text: str) -> str:
    """Site generators differ in what they do with case, accents and marks, so these are ignored."""
    return anyascii("".join(filter(str.isalnum, text))).lower()
