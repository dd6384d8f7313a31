"""The tags of HTML, XML, BBCode, templates and ASS subtitles."""

from collections.abc import Iterator

from jaxdebias.markup.spans import MARK, Kind, Marked, Place, Span
from jaxdebias.text.patterns import lazy_regex

_NAME = r"[A-Za-z_][\w:.-]*+"
_VALUE = r"""(?:"[^"]*+"|'[^']*+'|\{[^{}]*+\}|[^\s<>"']++)"""
_TAG = lazy_regex(
    rf"<(?P<end>/)?(?P<name>{_NAME}|\d++)"
    rf"(?:\s++(?:[:@#]?{_NAME}|{MARK})(?:\s*+=\s*+{_VALUE})?+){{0,500}}+\s*+(?P<empty>/)?>"
    r"|<![A-Z][^<>]*+>"
)
"""A tag. `html.parser` is not used, since it takes quadratic time on tags that never end."""
_ATTRIBUTE = lazy_regex(rf"\s([:@#]?{_NAME})\s*+=\s*+({_VALUE})")
_BBCODE = lazy_regex(r"\[(?P<end>/)?(?P<name>[A-Za-z]++)(?:=[^\[\]]*+)?\]")
_BRACED = lazy_regex(
    # The blocks of Handlebars, Mustache, Go and Svelte.
    r"\{\{[-~]? ?(?:(?P<opens>[#^] ?[\w>*]|(?:if|range|with) )|(?P<closes>/\w|end ?[-~]?\})"
    r"|(?P<break>else\b|\^\}))[^{}]{0,200}+\}\}?"
    r"|\{(?:(?P<opens>#(?:if|each) )|(?P<closes>/(?:if|each)\b)|(?P<break>:else\b))[^{}]{0,200}+\}"
    # The overrides of ASS.
    r"|\{\\(?P<style>[ibus])(?:(?P<opens>1)|(?P<closes>0))\}"
    r"|\{\\\d?[a-z]{1,5}[\d(&][^{} ]{0,200}+\}"
)
_ALONE: dict[str, Kind] = {
    "br": "gap",
    **dict.fromkeys(("hr", ""), "break"),  # A declaration has no name.
    **dict.fromkeys(("img", "input", "meta", "link", "wbr", "source", "area"), "anchor"),
}
_CODE = ("code", "kbd", "pre", "samp", "script", "style", "tt", "var")


def tags(marked: Marked) -> Iterator[Place]:
    for found in _TAG.finditer(marked.text):
        name = (found["name"] or "").lower()
        if name in _ALONE and not found["end"]:
            yield Place(*found.span(), _ALONE[name])
        elif found["empty"]:  # Such as XLIFF's `<x id="1"/>`, which is a placeholder.
            yield Place(*found.span(), "word" if _is_apart(marked, *found.span()) else "anchor")
        else:
            yield Place(*found.span(), "closes" if found["end"] else "opens", f"<{name}")
    brackets = list(_BBCODE.finditer(marked.text)) if "[/" in marked.text else []
    closed = {found["name"] for found in brackets if found["end"]}
    for found in (found for found in brackets if found["name"] in closed):
        yield Place(*found.span(), "closes" if found["end"] else "opens", f"[{found['name']}")


def braced_tags(marked: Marked) -> Iterator[Place]:
    """Find the braces that act on the text after them, such as `{{#if a}}`."""
    roles: tuple[Kind, ...] = ("opens", "closes", "break")
    for found in _BRACED.finditer(marked.text):
        kind: Kind = next((role for role in roles if found[role]), "anchor")
        yield Place(*found.span(), kind, f"{{{{{found['style'] or ''}")


def untranslated(marked: Marked) -> Iterator[Place]:
    """Find whole elements that hold code, or that are marked as not to be translated."""
    for start, end in marked.tag_partners().items():
        if start < end and _is_untranslated(span := marked.spans[start]):
            yield Place(start, end + 1, "break" if _is_block(span) else "word")


def roles(marked: Marked) -> Iterator[Place]:
    """Give some tags another kind: a block's tag is a break, and a lone `<file>` is a word."""
    partners = marked.tag_partners()
    for at, span in marked.spans.items():
        if span.name.startswith("<"):
            is_lone = span.kind == "opens" and at not in partners and "=" not in span.text
            is_inner = at > 0 and (at + 1 < len(marked.text) or marked.text[at - 1] == " ")
            if is_lone and _is_apart(marked, at, at + 1) and (is_inner or not _is_block(span)):
                yield Place(at, at + 1)
            elif _is_block(span):
                yield Place(at, at + 1, "break")


def _is_block(tag: Span) -> bool:
    from markdown_it.common.html_blocks import block_names

    return tag.name[1:] in block_names or tag.name[1:] in ("pre", "script", "style", "textarea")


def _is_apart(marked: Marked, start: int, stop: int) -> bool:
    neighbours = marked.text[max(start - 1, 0) : start] + marked.text[stop : stop + 1]
    return not any(character.isalnum() for character in neighbours)


def _is_untranslated(opener: Span) -> bool:
    if opener.name[1:] in _CODE:
        return True
    if "translate" not in opener.text.lower():
        return False
    values = {name: value.strip("\"'") for name, value in _ATTRIBUTE.findall(opener.text.lower())}
    return values.get("translate") == "no" or "notranslate" in values.get("class", "")
