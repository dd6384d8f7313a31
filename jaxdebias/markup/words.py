"""Find what is not an ordinary word: flags, identifiers, paths, hashtags and the like."""

from collections.abc import Iterator

from jaxdebias.markup.spans import MARK, Marked, Place
from jaxdebias.text.patterns import lazy_regex
from jaxdebias.text.words import UNSPACED

_CHUNK = lazy_regex(rf"[^\s—–…{UNSPACED}\u3000-\u303f\uff00-\uff65]++")
_PAIRS = ("()", "[]", '""', "''", "“”", "‘’", "«»", "<>")
_KEPT_WHOLE = {"(": ")", "[": "]", '"': '"'}
_LEADING, _TRAILING = "([\"'“‘«„¿¡", ".,;:!?)]\"'”’»*"

_SIGNS_OF_CODE = (
    r"^(?:--?|[#@$:%&+.<]|</|\*[*.]|[~.]{0,2}/[.~]?)[A-Za-z_]",  # --force, $user, ~/notes
    r"^[#@/]\p{L}",  # #health, in any script
    r"^\$\d$|^\$[(?@#*]",  # $1, but not $25
    r"[_\\]|(?!\d~\d)\w[=@|^*<>~]++[\w\"'$-]|\w=|::|->|/--|\w\(\)|\w\[",  # max_size, a=1, f()
    r"\w\.\p{Ll}[\p{Ll}\d]|\w\w\.\p{Ll}$|(?a:\w\w\]?\.\w\w++\.\w\w)",  # a.txt, but not e.g.
    r"\d\.\d{1,3}\.\d{1,2}(?!\d)",  # 1.2.3, but not 1.000.000
    r"^\p{Ll}{2,}+\p{Lu}|[\w\]]\.\p{Lu}\p{Ll}++\p{Lu}",  # sortOrder, but not iPhone
    r"^0x|^(?=[a-f-]*+\d)(?=[\d-]*+[a-f])[\da-f]{7}[\da-f-]*+$",  # A hash.
)
_AFFIXES = lazy_regex(
    r"(?:\p{Lo}[\p{Lo}\p{M}]*+-?(?=[A-Za-z]))?+(?P<name>.*?)"
    r"(?:(?<=[A-Za-z\d])(?:-?\p{Lo}[\p{Lo}\p{M}]*+|(?<!'.*)['’]\p{Ll}{1,6}))?"
)
"""An identifier with the affixes that a language adds, as in `a.txt's` and `a.txt에서`."""
_PROSE_IN_CONTEXT = lazy_regex(
    r"(?<=\b(?:und|oder|bzw\.|sowie|och|og|eller|ja|tai) )-\p{Ll}{3}|\$\d \p{L}{1,3}ill?[ií]"
)
"""`Samstagmorgen und -abend` has no flag, and `$6 million` no argument."""
_CODE = lazy_regex("|".join(_SIGNS_OF_CODE))
_BOTH_GENDERS = (
    r"[\p{L}-]{3,}+\*(?:in(?:nen[\p{L}-]*+)?|e|e?[mnrs])|\p{Lu}[\p{L}-]{3,}+_in(?:nen\p{L}*+)?"
    r"|\p{L}{3,}+(?:@s|\.e(?:\.s)?)"
)
"""Gender-inclusive spellings: `Lehrer*innen`, `Lehrer_innen`, `amig@s`, `étudiant.e.s`."""
_PREFIXED_NAME = r"(?:bh|ama|aba|isi|kwa|ubu|ki|si|se|chi|xi|tshi)\p{Lu}\p{Ll}++(?:-\p{L}++)?"
"""Irish and the Bantu languages put a prefix before a name's capital. Any text may quote these."""
_SPELLED_LIKE_CODE = lazy_regex(f"{_BOTH_GENDERS}|{_PREFIXED_NAME}")
_ANY_PREFIX = lazy_regex(r"\p{Ll}++\p{Lu}[\p{L}-]*+")
_WITH_PREFIXES = lazy_regex("ga|gd|lg|nd|nr|nso|ny|rw|sn|ss|st|sw|tn|ts|ve|xh|zu")
"""In these languages, `ngesiNgisi` is far likelier than `sortOrder`."""
_WORD_BESIDE_SPAN = lazy_regex(
    rf"(?<![\p{{L}}{MARK}])\p{{L}}{{3}}|^(?![b-df-hj-np-tv-xz]{{2}})\p{{L}}\p{{Ll}}|\p{{Lu}}\p{{Ll}}{{2}}|\p{{Lo}}"
    rf"|(?<!'.{{0,99}})['’]\p{{Ll}}{{1,6}}$"
)
_RUN = lazy_regex(rf"{MARK}(?:,? {MARK}){{2,}}+")
_LONGEST_NAME = 100
_CARRIED = ("word", "number")


def unusual(marked: Marked, language: str | None = None) -> Iterator[Place]:
    """Find the chunks between spaces that look like code, without their outer punctuation."""
    others = ((at, span) for at, span in marked.spans.items() if span.kind not in _CARRIED)
    view = marked.showing({at: span.reading or " " for at, span in others})
    for chunk in _CHUNK.finditer(view):
        if chunk[0].isalpha() and (chunk[0].islower() or chunk[0].istitle()):  # An ordinary word.
            continue
        start, stop = _core(chunk[0])
        core, start = chunk[0][start:stop], chunk.start() + start
        if _is_unusual(core, language) and not _PROSE_IN_CONTEXT.match(view, start):
            affixes = _AFFIXES.fullmatch(core) if len(core) < _LONGEST_NAME else None
            first, last = affixes.span("name") if affixes else (0, len(core))
            yield Place(start + first, start + last)


def _core(chunk: str) -> tuple[int, int]:
    """The chunk's range without outer punctuation, but with the partners of marks within it."""
    start = len(chunk) - len(chunk.lstrip(_LEADING))
    stop = max(len(chunk.rstrip(_TRAILING)), start)
    for opener, closer in _KEPT_WHOLE.items() if stop - start < len(chunk) else ():
        opened, closed = chunk.count(opener, start, stop), chunk.count(closer, start, stop)
        excess = opened % 2 if opener == closer else opened - closed
        while excess > 0 and (at := chunk.find(closer, stop)) >= 0:
            stop, excess = at + 1, excess - 1
        while excess < 0 and (at := chunk.rfind(opener, 0, start)) >= 0:
            start, excess = at, excess + 1
    return start, stop


def _is_unusual(core: str, language: str | None) -> bool:
    if len(core) < 2 or _SPELLED_LIKE_CODE.fullmatch(core):
        return False
    if _WITH_PREFIXES.fullmatch(language or "") and _ANY_PREFIX.fullmatch(core):
        return False
    if MARK not in core:
        return bool(_CODE.search(core)) and not core.startswith("...")
    # A span absorbs what touches it, as in `%s:%d` and `%dkB`, unless that is a word.
    return not _WORD_BESIDE_SPAN.search(core) or bool(_CODE.search(core.replace(MARK, "0")))


def wrapped(marked: Marked) -> Iterator[Place]:
    """Extend each span over the quotes, brackets and tags that enclose nothing else."""
    text, partners = marked.readable, marked.tag_partners()
    for at in (at for at, span in marked.spans.items() if span.kind in _CARRIED):
        start, stop = at, at + 1
        while start and (
            text[start - 1] + text[stop : stop + 1] in _PAIRS or partners.get(start - 1) == stop
        ):
            start, stop = start - 1, stop + 1
        if start < at:
            yield Place(start, stop)


def runs(marked: Marked) -> Iterator[Place]:
    """Merge three or more spans in a row, since a model would lose count of them."""
    view = marked.showing({at: "x" for at, s in marked.spans.items() if s.kind not in _CARRIED})
    return (Place(*run.span()) for run in _RUN.finditer(view))
