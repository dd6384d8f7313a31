"""Fill the empty entries of a gettext catalogue, and mark them as fuzzy."""

import re
from collections.abc import Iterator

from jaxdebias.documents import Format, Record, Source, Text, Translate, catalogue, directives
from jaxdebias.documents.catalogue import Catalogue, Message
from jaxdebias.documents.languages import are_alike, tag_of
from jaxdebias.documents.plurals import Plurals, count_in
from jaxdebias.text.edits import Edit

_WRAPPED_LINE = re.compile(r".{0,74}\n|.{1,75}(?: |\Z)|[^ \n]*[ \n]|.+")
_ESCAPES = {ord(sign): f"\\{letter}" for letter, sign in catalogue.ESCAPES.items()}


def records(source: Source) -> Iterator[Record]:
    return catalogue.parse(source).records(source.languages._replace(target=None))


def edits(source: Source, translate: Translate) -> Iterator[Edit]:
    parsed, target = catalogue.parse(source), source.languages.target
    language, rule = parsed.field("Language"), parsed.field("Plural-Forms")
    if not are_alike(language, target):
        # A catalogue in the source's language with no translations is a template, as Django's is.
        is_used = any(any(each.targets) for each in parsed.messages if each is not parsed.header)
        if is_used or not are_alike(language, source.languages.source):
            raise source.languages.mismatch(source.name, None, language)
        language = rule = ""
    plurals, fields = Plurals.of(rule, language or target, source.name), {}
    if target and not language:
        fields["Language"] = tag_of(target).replace("-", "_")
    if not re.search(r"nplurals\s*=\s*\d", rule):
        fields["Plural-Forms"] = plurals.rule
    if "charset=" not in parsed.field("Content-Type"):
        fields["Content-Type"] = "text/plain; charset=UTF-8"
    if fields:
        yield _set_header_fields(source, parsed, fields)
    first_lines = dict[tuple, int]()
    for message in parsed.messages:
        first_line = first_lines.setdefault((message.context, message.singular), message.line)
        if first_line != message.line:
            raise source.error(message.line, f"the entry of line {first_line} comes again")
        if message.singular:
            yield from _fill(source, message, plurals, translate)


def _set_header_fields(source: Source, parsed: Catalogue, fields: dict[str, str]) -> Edit:
    lines = parsed.header.targets[0].splitlines() if parsed.header else []
    new = {name.lower(): f"{name}: {value}" for name, value in fields.items()}
    lines = [new.pop(line.partition(":")[0].lower(), line) for line in lines] + list(new.values())
    text = _field("msgstr", "".join(f"{line}\n" for line in lines), source.newline)
    if parsed.header:
        return Edit(*parsed.header.targets_span, text)
    return Edit(0, 0, source.newline.join(['msgid ""', text, "", ""]))


def _fill(
    source: Source, message: Message, plurals: Plurals, translate: Translate
) -> Iterator[Edit]:
    """Translate the message's empty forms. Notices become comments."""
    singular, plural, newline = message.singular, message.plural, source.newline
    forms = [(singular, 1)] if plural is None else plurals.sources(singular, plural)
    targets, notices = (message.targets + [""] * len(forms))[: len(forms)], list[str]()
    if all(targets):
        return
    for form, (text, number) in enumerate(forms):
        if not targets[form]:
            count, words = None if plural is None else (count_in(text), number), text.strip()
            new = translate(Text(words, message.line, message.start, message.context or "", count))
            with_spaces = text.replace(words, new.text, 1)
            may_omit = plural is not None and plurals.is_rare(form)
            targets[form] = directives.checked(with_spaces, text, message.flags, may_omit)
            notices += new.notices
    if not all(targets):
        notices.append("left empty, since the translation has other placeholders")
        source.warn(message.line, f"the entry is {notices[-1]}")
    top = message.comments[0][0] if message.comments else message.start
    for notice in dict.fromkeys(" ".join(each.split()) for each in notices):
        yield Edit(top, top, f"# jaxdebias: {notice}{newline}")
    if all(targets):
        if "fuzzy" not in message.flags:
            yield _mark_fuzzy(message, newline)
        pairs = zip(catalogue.target_keywords(plural, len(forms)), targets, strict=True)
        yield Edit(*message.targets_span, newline.join(_field(*pair, newline) for pair in pairs))


def _mark_fuzzy(message: Message, newline: str) -> Edit:
    """Add to the line of flags, or else put one before any previous msgid (`#|`)."""
    for at, comment in message.comments:
        if comment.startswith("#,"):
            return Edit(at, at + 2, "#, fuzzy,")
    at = next((at for at, comment in message.comments if comment.startswith("#|")), message.start)
    return Edit(at, at, f"#, fuzzy{newline}")


def _field(keyword: str, text: str, newline: str) -> str:
    """A keyword with its string, which is wrapped if it is long or has several lines."""
    is_short = len(keyword) + len(text) < 76 and "\n" not in text[:-1]
    lines = [text] if is_short else ["", *_WRAPPED_LINE.findall(text)]
    return f"{keyword} " + newline.join(f'"{line.translate(_ESCAPES)}"' for line in lines)


GETTEXT = Format(edits, catalogue.DECLARATION, records, keeps_bom=False)
