"""Check the format directives of a translated gettext message, as `msgfmt -c` does."""

import re

_PRINTF = re.compile(
    r"%%|%(?:(?P<name>\([^()]*\)|\{\w+\}|\d+\$)?)[-+ #0']*(?:\d+|\*)?(?:\.(?:\d+|\*)?)?"
    r"[hlLqjzt]*(?:<\w+>|[A-Za-z@])?"
)
_BRACES = re.compile(r"\{\{|\}\}|\{(?P<name>[\w.\[\]]*)(?:[^{}]|\{[^{}]*\})*+\}|[{}]")
_NUMBERED = re.compile(r"%(?P<name>L?[\dn])")
_DIRECTIVES = {
    **dict.fromkeys(("python-brace", "csharp", "c++", "rust", "java", "perl-brace"), _BRACES),
    **dict.fromkeys(("qt", "qt-plural", "kde", "kde-kuit", "ycp"), _NUMBERED),
    **dict.fromkeys(("lisp", "scheme"), re.compile(r"~~|~(?P<name>)[\d,:@]*.?")),
    "sh": re.compile(r"\$(?P<name>\{?\w*\}?)"),
}
"""The directives for each flag, such as `sh-format`. Any other format is like `printf`."""
_DOUBLED_SIGNS = {"%%", "{{", "}}", "~~"}
_WITHOUT_DOUBLING = ("java", "perl-brace", "sh")


def checked(translation: str, source: str, flags: list[str], may_omit: bool) -> str:
    """The translation with its stray signs escaped, or "" if its directives are not the source's.

    With `may_omit`, it may leave some of the source's out.
    """
    formats = [f.removesuffix("-format") for f in flags if re.fullmatch("(?!no-).*-format", f)]
    for name in formats if translation != source else ():
        pattern = _DIRECTIVES.get(name, _PRINTF)
        if name not in _WITHOUT_DOUBLING:
            translation = _with_strays_doubled(translation, source, pattern)
        wanted, given = _arguments(source, pattern), _arguments(translation, pattern)
        is_misnumbered = name == "python" and re.search(r"%\d+\$", translation)  # It has no `%1$s`.
        if is_misnumbered or not (given <= wanted if may_omit else given == wanted):
            return ""
    return translation


def _with_strays_doubled(translation: str, source: str, pattern: re.Pattern[str]) -> str:
    known = {_unnumbered(found) for found in pattern.finditer(source)} | _DOUBLED_SIGNS
    return pattern.sub(
        lambda m: m[0] if _unnumbered(m) in known else re.sub("([%{}~])", r"\1\1", m[0]),
        translation,
    )


def _unnumbered(directive: re.Match[str]) -> str:
    return re.sub(r"^%\d+\$", "%", re.sub(r"^\{\d+", "{", directive[0]))


def _arguments(text: str, pattern: re.Pattern[str]) -> set[tuple[str, str]]:
    """Each directive, after the name or the position of its argument."""
    found = (each for each in pattern.finditer(text) if each[0] not in _DOUBLED_SIGNS)
    numbered = enumerate(found, 0 if pattern is _BRACES else 1)
    return {((m["name"] or str(at)).rstrip("$"), _unnumbered(m)) for at, m in numbered}
