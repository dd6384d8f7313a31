"""Parse a gettext catalogue into its header and its messages, with their places in the file."""

import dataclasses
import os
import re
import struct
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import regex

from jaxdebias.documents import Record, Source
from jaxdebias.documents.languages import Languages
from jaxdebias.documents.plurals import Plurals
from jaxdebias.errors import JaxdebiasError
from jaxdebias.files.reading import FilePath

DECLARATION = (
    r'msgid\s*""\s*msgstr\s*(?:"(?:[^"\\]|\\.)*+"\s*)*?"(?:[^"\\]|\\.)*?charset=([\w.:-]+)'
)
ESCAPES = dict(zip('ntrabfv"\\', '\n\t\r\a\b\f\v"\\', strict=True))
_ESCAPE = re.compile(r"\\(?:([0-7]{1,3})|x([\da-fA-F]{1,2})|(.))")
_STRING = re.compile(r'"((?:[^"\\\r\n]++|\\.)*+)"')
_STRINGS = rf"(?:\s*+{_STRING.pattern})++"
_ENTRY = regex.compile(
    rf"""\s*+ (?: (?P<comment>\#(?!~)[^\r\n]*+) \s*+ )*+
    (?: \#~[^\r\n]*+  # An obsolete entry, to which the comments belong.
    |   (?P<fields>
            (?: msgctxt (?P<context>{_STRINGS}) )?
            (?: \s*+ msgid (?P<singular>{_STRINGS}) )?
            (?: \s*+ msgid_plural (?P<plural>{_STRINGS}) )?
            (?: \s*+ (?P<keyword>msgstr(?:\[\d+\])?) (?P<target>{_STRINGS}) )*+
        )
        (?: \s*+ (?! \# | msg(?:ctxt|id|id_plural){_STRINGS} ) (?P<invalid>[^\r\n]{{1,40}}) )?
    )""",
    regex.VERBOSE,
)


class Message(NamedTuple):
    context: str | None
    singular: str
    plural: str | None
    targets: list[str]
    comments: Sequence[tuple[int, str]] = ()
    """Each comment, after its offset."""
    line: int = 0
    start: int = 0
    """The offset of the first keyword."""
    targets_span: tuple[int, int] = (0, 0)

    @property
    def flags(self) -> list[str]:
        lines = (text[2:] for _, text in self.comments if text.startswith("#,"))
        return [flag.strip() for line in lines for flag in line.split(",")]


@dataclasses.dataclass
class Catalogue:
    name: str
    messages: Sequence[Message]

    @cached_property
    def header(self) -> Message | None:
        return next((m for m in self.messages if not (m.singular or m.context)), None)

    def field(self, name: str) -> str:
        """A field of the header, such as `Language`."""
        text = self.header.targets[0] if self.header else ""
        return found[1].strip() if (found := re.search(f"(?im)^{name}:(.*)", text)) else ""

    def records(self, wanted: Languages) -> Iterator[Record]:
        """The finished translations, with their sides swapped if they go the other way."""
        language = self.field("Language") or None
        is_forwards = wanted.suit(None, language)
        if not (is_forwards or wanted.suit(language, "en")):  # Sources are assumed to be English.
            raise wanted.mismatch(self.name, None, language)
        plurals = Plurals.of(self.field("Plural-Forms"), language, self.name)
        for message in self.messages:
            if message is not self.header and "fuzzy" not in message.flags:
                context, line = message.context or "", message.line
                for source, target, number in _translations(message, plurals):
                    if is_forwards:
                        yield Record(source, target, context, number, line, language)
                    else:
                        yield Record(target, source, context, None, line)


def _translations(message: Message, plurals: Plurals) -> Iterator[tuple[str, str, int | None]]:
    """Each source and target. Of over two plural forms, each has a number that selects it."""
    singular, plural = message.singular, message.plural
    targets = message.targets + [""] * plurals.count
    if plural is None:
        yield singular, targets[0], None
        return
    yield singular, targets[plurals.form_of(1)], None
    if len(plurals.common_forms) <= 2:
        yield plural, targets[plurals.form_of(2)], None
    if len(plurals.common_forms) > 2 or plural == singular:
        for target, (text, number) in zip(targets, plurals.sources(singular, plural), strict=False):
            yield text, target, number


def parse(source: Source) -> Catalogue:
    messages = []
    for entry in _ENTRY.finditer(source.text):
        if entry["invalid"]:
            cause = f"not valid in a gettext catalogue: {entry['invalid']!r}"
            raise source.error(source.line_at(entry.start("invalid")), cause)
        if entry["fields"]:
            messages.append(_message(source, entry))
    if not messages:
        raise JaxdebiasError(f"{source.name} is empty")
    return Catalogue(source.name, messages)


def _message(source: Source, entry: regex.Match[str]) -> Message:
    start, stop = entry.span("fields")
    line, keywords = source.line_at(start), entry.captures("keyword")
    texts = entry.group("context", "singular", "plural")
    context, singular, plural = [text and _unquote(text) for text in texts]
    if singular is None or not keywords or keywords != target_keywords(plural, len(keywords)):
        cause = "an entry needs a msgid and its msgstr, or a msgid_plural and msgstr[0], [1] ..."
        raise source.error(line, cause)
    targets = list(map(_unquote, entry.captures("target")))
    comments = list(zip(entry.starts("comment"), entry.captures("comment"), strict=True))
    targets_span = entry.starts("keyword")[0], stop
    return Message(context, singular, plural, targets, comments, line, start, targets_span)


def target_keywords(plural: str | None, count: int) -> list[str]:
    """The keywords of a message's targets, in a language with `count` plural forms."""
    return ["msgstr"] if plural is None else [f"msgstr[{form}]" for form in range(count)]


def _unquote(strings: str) -> str:
    return _ESCAPE.sub(_unescape, "".join(_STRING.findall(strings)))


def _unescape(escape: re.Match[str]) -> str:
    octal, hexadecimal, sign = escape.groups()
    if sign:
        return ESCAPES.get(sign, escape[0])
    return chr(int(octal, 8) if octal else int(hexadecimal, 16))


def parse_compiled(path: FilePath) -> Catalogue:
    import polib

    name = os.fspath(path)
    try:
        os.stat(name)  # noqa: PTH116  # polib would take the name of a missing file for its bytes.
        compiled = polib.mofile(name)
    except (OSError, ValueError, struct.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise JaxdebiasError(f"cannot read {name}: {cause}") from error
    messages = []
    for entry in [compiled.metadata_as_entry(), *compiled]:
        targets = list(entry.msgstr_plural.values()) or [entry.msgstr]
        messages.append(Message(entry.msgctxt, entry.msgid, entry.msgid_plural or None, targets))
    return Catalogue(name, messages)
