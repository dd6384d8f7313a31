"""Fill the empty entries of a gettext catalogue, so that `msgfmt -c` accepts them."""

import re
from collections.abc import Iterator

from jaxdebias.documents import Format, Record, Source, Text, Translate, catalogue, spliced
from jaxdebias.documents.catalogue import Catalogue, Message
from jaxdebias.documents.languages import are_alike, tag_of
from jaxdebias.documents.plurals import Plurals, count_in

_PRINTF = re.compile(
    r"%%|%(?:(?P<name>\([^()]*\)|\{\w+\}|\d+\$)?)[-+ #0']*(?:\d+|\*)?(?:\.(?:\d+|\*)?)?"
    r"[hlLqjzt]*(?:<\w+>|[A-Za-z@])?"
)
_BRACES = re.compile(r"\{\{|\}\}|\{(?P<name>[\w.\[\]]*)(?:[^{}]|\{[^{}]*\})*+\}|[{}]")
_DIRECTIVES = {
    **dict.fromkeys(("python-brace", "csharp", "c++", "rust", "java", "perl-brace"), _BRACES),
    **dict.fromkeys(
        ("qt", "qt-plural", "kde", "kde-kuit", "ycp"), re.compile(r"%(?P<name>L?[\dn])")
    ),
    **dict.fromkeys(("lisp", "scheme"), re.compile(r"~~|~(?P<name>)[\d,:@]*.?")),
    "sh": re.compile(r"\$(?P<name>\{?\w*\}?)"),
}
"""By the flag, such as `sh-format`. Any other format is a relative of `printf`."""
_LINE = re.compile(r".{0,74}\n|.{1,75}(?: |\Z)|[^ \n]*[ \n]|.+")
_ESCAPES = {ord(sign): f"\\{letter}" for letter, sign in catalogue.ESCAPED.items()}
_Edit = tuple[int, int, str]


def own_records(source: Source) -> Iterator[Record]:
    return catalogue.parse(source).records(source.languages._replace(target=None))


def rewrite(source: Source, translate: Translate) -> str:
    read, target = catalogue.parse(source), source.languages.target
    language, rule, fields = read.field("Language"), read.field("Plural-Forms"), {}
    if not are_alike(language, target):
        # A catalogue in the source's language with no translations is a template, as Django's is.
        is_used = any(any(each.targets) for each in read.messages if each is not read.header)
        if is_used or not are_alike(language, source.languages.source):
            raise source.languages.mismatch(source.name, None, language)
        language = rule = ""
    plurals = Plurals.of(rule, language or target, source.name)
    if target and not language:
        fields["Language"] = tag_of(target).replace("-", "_")
    if not re.search(r"nplurals\s*=\s*\d", rule):
        fields["Plural-Forms"] = plurals.rule
    if "charset=" not in read.field("Content-Type"):
        fields["Content-Type"] = "text/plain; charset=UTF-8"
    edits, seen = [_header(source, read, fields)] if fields else [], dict[tuple, int]()
    for message in read.messages:
        key = message.fields.get("msgctxt"), message.fields["msgid"]
        if seen.setdefault(key, message.line) != message.line:
            raise source.fault(message.line, f"the entry of line {seen[key]} comes again")
        if message.fields["msgid"]:
            edits += _filled(source, message, plurals, translate)
    return spliced(source.text, edits)


def _header(source: Source, read: Catalogue, fields: dict[str, str]) -> _Edit:
    lines = read.header.targets[0].splitlines() if read.header else []
    new = {name.lower(): f"{name}: {value}" for name, value in fields.items()}
    lines = [new.pop(line.partition(":")[0].lower(), line) for line in lines] + list(new.values())
    text = _field(source, "msgstr", "".join(f"{line}\n" for line in lines))
    if read.header:
        return *read.header.spans["msgstr"], text
    return 0, 0, source.newline.join(['msgid ""', text, "", ""])


def _filled(
    source: Source, message: Message, plurals: Plurals, translate: Translate
) -> list[_Edit]:
    singular, plural = message.fields["msgid"], message.fields.get("msgid_plural")
    forms = [(singular, 1)] if plural is None else plurals.sources(singular, plural)
    targets = (message.targets + [""] * len(forms))[: len(forms)]
    if all(targets):
        return []
    start, notices = min(message.spans.values())[0], list[str]()
    for form, (text, number) in enumerate(forms):
        if not targets[form]:
            count = None if plural is None else (count_in(text), number)
            result = translate(Text(text.strip(), message.line, start, message.context, count))
            before, _, after = text.partition(text.strip() or text)
            new = f"{before}{result.text}{after}" if result.text else text
            may_omit = plural is not None and plurals.is_rare(form)
            targets[form] = _checked(new, text, message.flags, may_omit)
            notices += result.notices
    if not all(targets):
        notices.append("left empty, since the translation has other placeholders")
        source.warn(message.line, f"the entry is {notices[-1]}")
    first = message.comments[0][0] if message.comments else start
    comments = (f"# jaxdebias: {' '.join(each.split())}{source.newline}" for each in notices)
    edits = [(first, first, "".join(dict.fromkeys(comments)))]
    if all(targets):
        keys = ["msgstr"] if plural is None else [f"msgstr[{n}]" for n in range(len(forms))]
        spans = [span for key, span in message.spans.items() if key.startswith("msgstr")]
        text = source.newline.join(
            _field(source, *pair) for pair in zip(keys, targets, strict=True)
        )
        edits += [*_marked_fuzzy(source, message, start), (spans[0][0], spans[-1][1], text)]
    return edits


def _marked_fuzzy(source: Source, message: Message, start: int) -> list[_Edit]:
    if "fuzzy" in message.flags:
        return []
    for at, comment in message.comments:
        if comment.startswith("#,"):
            return [(at, at + 2, "#, fuzzy,")]
    at = next((at for at, comment in message.comments if comment.startswith("#|")), start)
    return [(at, at, f"#, fuzzy{source.newline}")]


def _field(source: Source, key: str, text: str) -> str:
    """A keyword with its string, which is wrapped if it is long or has several lines."""
    is_short = len(key) + len(text) < 76 and "\n" not in text[:-1]
    lines = [text] if is_short else ["", *_LINE.findall(text)]
    return f"{key} " + source.newline.join(f'"{line.translate(_ESCAPES)}"' for line in lines)


def _checked(text: str, original: str, flags: list[str], may_omit: bool) -> str:
    """The text with its stray signs escaped, or nothing if its directives are not the source's."""
    formats = [f.removesuffix("-format") for f in flags if f.endswith("-format") and f[:3] != "no-"]
    for name in formats if text != original else ():
        pattern = _DIRECTIVES.get(name, _PRINTF)
        known = {_bare(found) for found in pattern.finditer(original)} | {"%%", "{{", "}}", "~~"}
        if name not in ("java", "perl-brace", "sh"):  # These do not escape a sign by doubling it.
            strays = (found for found in pattern.finditer(text) if _bare(found) not in known)
            text = spliced(
                text, ((*m.span(), re.sub("[%{}~]", r"\g<0>\g<0>", m[0])) for m in strays)
            )
        wanted, given = _arguments(original, pattern), _arguments(text, pattern)
        is_misnumbered = name == "python" and re.search(r"%\d+\$", text)  # Python has no `%1$s`.
        if is_misnumbered or not (given <= wanted if may_omit else given == wanted):
            return ""
    return text


def _bare(directive: re.Match[str]) -> str:
    return re.sub(r"^%\d+\$", "%", re.sub(r"^\{\d+", "{", directive[0]))


def _arguments(text: str, pattern: re.Pattern[str]) -> set[tuple[str, str]]:
    """Each directive with the name or the position of its argument."""
    found = [each for each in pattern.finditer(text) if each[0] not in ("%%", "{{", "}}", "~~")]
    first = 0 if pattern is _BRACES else 1
    return {((m["name"] or str(at)).rstrip("$"), _bare(m)) for at, m in enumerate(found, first)}


GETTEXT = Format(rewrite, catalogue.DECLARATION, own_records, keeps_bom=False)
