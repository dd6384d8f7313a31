"""Find the source and target columns of a table. An ambiguous table is refused."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import langcodes

from jaxdebias.documents import Record
from jaxdebias.documents.languages import Languages, are_alike, regional_fit, tag_of
from jaxdebias.errors import JaxdebiasError
from jaxdebias.text.languages import language_of

MAX_TITLE_ROWS = 5
_TEXT = r"([ _-]?(term|text|word|phrase|string|segment|sentence)s?)?( ?\(.*\))?"
_LANGUAGE = r"[ _-]?(lang|language|locale)([ _-]?code)?"
_ROLES = {
    "source": re.compile(rf"(source|src|original|msgid){_TEXT}|terms?"),
    "target": re.compile(rf"(target|tgt|trg|translations?|translated|msgstr){_TEXT}"),
    "source_language": re.compile(rf"(source|src){_LANGUAGE}"),
    "target_language": re.compile(rf"(target|tgt|trg)?{_LANGUAGE}"),
    "context": re.compile("context|msgctxt"),
}
_CODE = re.compile(r"[A-Za-z]{2,3}([_-][A-Za-z]{2,4}){0,2}")
_KEY = re.compile(r"\w+([._:/]\w+)+")
_ADVICE = "Begin it with a header that names two columns source and target"


class Cells(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    def at(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""


class Columns(NamedTuple):
    first_row: int
    source: int
    target: int
    source_language: int | None = None
    target_language: int | None = None
    context: int | None = None

    def record(self, row: Cells, wanted: Languages) -> Record | None:
        """The row's entry, or None if the row names other languages."""
        source, target, *languages, context = map(row.at, self[1:])
        codes = [_language_named(cell, wanted) or cell or None for cell in languages]
        if not all(_is_for(code, own) for code, own in zip(codes, wanted, strict=True)):
            return None
        return Record(source, target, context, None, row.line, codes[1])


def header_of(rows: Sequence[Cells], wanted: Languages, origin: str) -> Columns | None:
    """The columns that one of the first rows names, by their roles or by their languages."""
    for at, row in enumerate(rows[:MAX_TITLE_ROWS]):
        names, where = [cell.lower() for cell in row.cells], f"{origin}, line {row.line}"
        roles = {r: [n for n, x in enumerate(names) if p.fullmatch(x)] for r, p in _ROLES.items()}
        languages = {n: c for n, x in enumerate(row.cells) if (c := _language_named(x, wanted))}
        by_roles = bool(roles["source"] and roles["target"])
        if not by_roles and _language_columns(rows[at : at + 2]) is not None:
            return None
        # Below an equally wide row, `English, Français` is an entry and not a header.
        follows_entry = any(above.filled >= row.filled for above in rows[:at])
        if not by_roles and follows_entry and _has_native_name(row, wanted):
            continue
        sides = [
            _columns_for(own, languages) or [n for n in roles[role] if not (own and n in languages)]
            for own, role in zip(wanted, ("source", "target"), strict=True)
        ]
        is_bilingual = len({language_of(code) for code in languages.values()}) > 1
        if is_bilingual and at == 0 and not (all(wanted) or all(sides)):
            rest = [n for n in languages if n not in (*sides[0], *sides[1])]
            sides = [side or [rest.pop(0)] for side in sides]
        if all(sides) and sides[0] != sides[1]:
            if several := next((side for side in sides if len(side) > 1), None):
                shown = " or ".join(row.cells[n] for n in several)
                raise JaxdebiasError(f"{where}: the column could be {shown}. Rename or delete one")
            others = (next(iter(roles[role]), None) for role in Columns._fields[3:])
            return Columns(at + 1, sides[0][0], sides[1][0], *others)
        looks_like_header = any(sides) or len(languages) + 1 >= row.filled
        if by_roles or (is_bilingual and at == 0 and looks_like_header):
            found = " and ".join(row.cells[n] for n in languages)
            raise JaxdebiasError(
                f"{where}: the columns are for {found}, but the translation is from "
                f"{wanted.source} to {wanted.target}. If this is an entry, put a header above it"
            )
    return None


def first_columns(rows: Sequence[Cells], origin: str, has_comments: bool) -> Columns:
    """The first two columns of text, skipping numbers and language codes, if there is no header.

    A third column that is always filled is an error, unless the format `has_comments` there.
    """
    codes = _language_columns(rows)
    others = () if codes is None else (codes, codes + 1)
    width = max(len(row.cells) for row in rows)
    if width == 2:
        return Columns(0, 0, 1)
    texts = [
        column
        for column in range(width)
        if column not in others and any(re.search(r"[^\d.,]", row.at(column)) for row in rows)
    ]
    whole = [row for row in rows if all(map(row.at, texts[:2]))]
    has_third = any(all(row.at(column) for row in whole) for column in texts[2:])
    has_keys = len(texts) > 2 and all(_KEY.fullmatch(row.at(texts[0])) for row in whole)
    is_explained = (has_comments and width == 3) or (codes is not None and texts[1:2] < [codes])
    if has_keys or (has_third and not is_explained):
        raise JaxdebiasError(f"{origin} has {len(texts)} columns of text and no header. {_ADVICE}")
    source = texts[0] if texts else 0
    return Columns(0, source, texts[1] if len(texts) > 1 else source + 1, *others)


def _columns_for(wanted: str | None, languages: dict[int, str]) -> list[int]:
    """The columns in the wanted language that best fit its script and its region."""
    fits = {
        column: (are_alike(wanted, code), regional_fit(wanted, code))
        for column, code in languages.items()
        if wanted and _is_for(code, wanted)
    }
    return [column for column, fit in fits.items() if fit == max(fits.values())]


def _is_for(code: str | None, wanted: str | None) -> bool:
    return are_alike(code, wanted) or language_of(code or "") == language_of(wanted or "")


def _has_native_name(row: Cells, wanted: Languages) -> bool:
    """Whether a cell has a language name that is neither English nor a code, as `Français` is."""
    english = Languages(None, None)
    return any(
        _language_named(cell, wanted)
        and not (_CODE.fullmatch(cell) or _language_named(cell, english))
        for cell in row.cells
    )


def _language_columns(rows: Sequence[Cells]) -> int | None:
    """The first of two columns that give each row's languages beside its entry, as DeepL's do."""
    full = [row for row in rows if row.filled > 3]
    for column in range(len(full[0].cells) - 1) if full else ():
        is_pair = all(_is_code(row.at(at)) for row in full for at in (column, column + 1))
        if is_pair and (column > 1 or len(full) > 1):
            return column
    return None


@lru_cache(256)
def _is_code(cell: str) -> bool:
    """Whether a cell is a two-letter language code. Nearly any three letters are some code."""
    if not _CODE.fullmatch(cell) or len(cell) == 3:
        return False
    return len(language := language_of(cell.lower())) == 2 and langcodes.tag_is_valid(language)


@lru_cache(256)
def _language_named(cell: str, wanted: Languages) -> str | None:
    """The language of a cell such as `fr-CA`, `French (Canada)`, `Français` or `Target (fr)`."""
    name, _, note = (part.strip() for part in cell.removesuffix(")").partition("("))
    ours = [language_of(tag_of(code)) for code in wanted if code]
    if _CODE.fullmatch(name) and (_is_code(name) or language_of(name.lower()) in ours):
        return tag_of(name.lower())
    if note and (noted := _language_named(note, wanted)):
        is_text = any(_ROLES[role].fullmatch(name.lower()) for role in ("source", "target"))
        if is_text or _is_for(_language_named(name, wanted) or "und", noted):
            return noted
    for written_in in ("en", *ours) if name else ():
        with suppress(LookupError):
            language = language_of(str(langcodes.find(name, language=written_in)))
            # The search is lenient, and would take `English teacher` for a language too.
            if langcodes.get(language).display_name(written_in).lower() == name.lower():
                with suppress(LookupError):
                    region = langcodes.Language.find_name("territory", note, "en").territory
                    return f"{language}-{region}"
                return language
    return None
