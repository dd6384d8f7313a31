"""Read a gettext catalogue: its messages with their places, its header, and its translations."""

import dataclasses
import os
import re
import struct
from collections.abc import Iterator, Sequence
from functools import cached_property

from jaxdebias.documents import Record, Source
from jaxdebias.documents.languages import Languages
from jaxdebias.documents.plurals import Plurals
from jaxdebias.errors import JaxdebiasError
from jaxdebias.files.reading import FilePath

DECLARATION = (
    r'msgid\s*""\s*msgstr\s*(?:"(?:[^"\\]|\\.)*+"\s*)*?"(?:[^"\\]|\\.)*?charset=([\w.:-]+)'
)

_STRING = re.compile(r'"((?:[^"\\\r\n]|\\.)*+)"')
_TOKEN = re.compile(
    rf"\s*+(?:(?P<comment>#[^\r\n]*)|(?P<key>msg\w+(?:\[\d+\])?)(?:\s*+{_STRING.pattern})++|(?P<bad>\S))"
)
_ORDER = re.compile(r"(msgctxt )?msgid (msgstr|msgid_plural( msgstr\[\d+\])+)")
_ESCAPE = re.compile(r"\\(?:([0-7]{1,3})|x([\da-fA-F]{1,2})|(.))")
ESCAPED = dict(zip('ntrabfv"\\', '\n\t\r\a\b\f\v"\\', strict=True))


@dataclasses.dataclass
class Message:
    fields: dict[str, str] = dataclasses.field(default_factory=dict)
    """By keyword, such as `msgid` and `msgstr[1]`."""
    spans: dict[str, tuple[int, int]] = dataclasses.field(default_factory=dict)
    """Where each field lies in the file, with its keyword."""
    comments: list[tuple[int, str]] = dataclasses.field(default_factory=list)
    """Each with its offset."""
    line: int = 0

    @property
    def context(self) -> str:
        return self.fields.get("msgctxt", "")

    @property
    def targets(self) -> list[str]:
        return [text for key, text in self.fields.items() if key.startswith("msgstr")]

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
        return next((m for m in self.messages if not (m.fields["msgid"] or m.context)), None)

    def field(self, name: str) -> str:
        """A field of the header, such as `Language`."""
        text = self.header.targets[0] if self.header else ""
        return found[1].strip() if (found := re.search(f"(?im)^{name}:(.*)", text)) else ""

    def records(self, wanted: Languages) -> Iterator[Record]:
        """The finished translations, turned round if the catalogue goes the other way."""
        language = self.field("Language") or None
        forwards = wanted.suit(None, language)
        if not (forwards or wanted.suit(language, "en")):  # A catalogue names no source language.
            raise wanted.mismatch(self.name, None, language)
        plurals = Plurals.of(self.field("Plural-Forms"), language, self.name)
        for message in self.messages:
            if message is not self.header and "fuzzy" not in message.flags:
                for source, target, number in _translations(message, plurals):
                    if forwards:
                        yield Record(
                            source, target, message.context, number, message.line, language
                        )
                    else:
                        yield Record(target, source, message.context, None, message.line)


def _translations(message: Message, plurals: Plurals) -> Iterator[tuple[str, str, int | None]]:
    """With more than two plural forms, no single one translates the plural."""
    singular, plural = message.fields["msgid"], message.fields.get("msgid_plural")
    targets = [*message.targets, *[""] * plurals.count]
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
    messages = [Message()]
    for token in _TOKEN.finditer(source.text.rstrip()):
        start, key = token.end() - len(token[0].lstrip()), token["key"] or ""
        if token["bad"] or (key in messages[-1].fields and key.startswith("msgstr")):
            shown = source.text[start : start + 40].splitlines()[0]
            raise source.fault(
                source.line_at(start), f"not valid in a gettext catalogue: {shown!r}"
            )
        if (messages[-1].targets and not key.startswith("msgstr")) or key in messages[-1].fields:
            messages.append(Message())
        message = messages[-1]
        if key:
            text = "".join(_STRING.findall(token[0]))
            message.fields[key] = _ESCAPE.sub(_unescaped, text)
            message.spans[key], message.line = (
                (start, token.end()),
                message.line or source.line_at(start),
            )
        elif token["comment"].startswith("#~"):  # The comments so far were an obsolete entry's.
            message.comments.clear()
        else:
            message.comments.append((start, token["comment"]))
    if not (messages := [message for message in messages if message.fields]):
        raise JaxdebiasError(f"{source.name} is empty")
    for message in messages:
        if not _ORDER.fullmatch(" ".join(message.fields)):
            cause = f"an entry needs a msgid and its msgstr, and has {', '.join(message.fields)}"
            raise source.fault(message.line, cause)
    return Catalogue(source.name, messages)


def _unescaped(escape: re.Match[str]) -> str:
    octal, hexadecimal, sign = escape.groups()
    return (
        ESCAPED.get(sign, escape[0]) if sign else chr(int(octal or hexadecimal, 8 if octal else 16))
    )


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
        fields = {"msgctxt": entry.msgctxt or "", "msgid": entry.msgid}
        if entry.msgid_plural:
            fields["msgid_plural"] = entry.msgid_plural
        forms = {f"msgstr[{form}]": text for form, text in sorted(entry.msgstr_plural.items())}
        messages.append(Message(fields | (forms or {"msgstr": entry.msgstr})))
    return Catalogue(name, messages)
