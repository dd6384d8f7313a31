"""Find the cues of SRT, WebVTT and ASS files, and say how each format writes a cue's text."""

import html
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from jaxdebias.documents import LINE_END, Source

_TIME = r"((?:\d+:)?\d\d?:\d\d?[,.]\d{1,3})"
_TIMES = re.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}(?:\s.*)?")
_OTHER_BLOCK = re.compile(r"(?:WEBVTT|NOTE|STYLE|REGION)(?:\s|$)")
_ASS_FIELDS = "layer, start, end, style, name, marginl, marginr, marginv, effect, text"


class Cue(NamedTuple):
    start: float
    end: float
    """This and `start` are in seconds."""
    offset: int
    text: str
    voice: tuple[str, ...] = ()
    """Its style and speaker. A sentence ends where they change."""


class Dialect(NamedTuple):
    cues: Callable[[Source], Iterator[Cue]]
    line_break: str
    tag: str
    """This and `line_break` are patterns."""
    escape: Callable[[str], str]
    unescape: Callable[[str], str] = str


def _timed_blocks(source: Source, is_vtt: bool = False) -> Iterator[Cue]:
    """A cue is a line of times, perhaps after its number or name, and the lines up to a blank."""
    lines, at = [*LINE_END.split(source.text), "", "", ""], 0
    if is_vtt and not lines[0].startswith("WEBVTT"):
        raise source.error(1, "a WebVTT file begins with WEBVTT")

    def begins_cue(at: int) -> bool:
        is_name = lines[at].strip().isdigit() or not lines[at - 1].strip()
        return "-->" in lines[at] or (is_name and "-->" in lines[at + 1])

    def block_end(at: int) -> int:
        while (lines[at] if is_vtt else lines[at].strip()) and not begins_cue(at):
            at += 1
        return at

    while at < len(lines):
        if not lines[at].strip():
            at += 1
        elif is_vtt and _OTHER_BLOCK.match(lines[at]):
            at = block_end(at + 1)
        else:
            if "-->" not in lines[at] and ("-->" in lines[at + 1] or lines[at].strip().isdigit()):
                at += 1  # Skip the cue's number or name.
            if not (times := _TIMES.fullmatch(lines[at])):
                example = "00:00:01,000 --> 00:00:02,500".replace(",", "." if is_vtt else ",")
                raise source.error(at + 1, f"expected times such as {example}: {lines[at][:60]!r}")
            first, at = at + 1, block_end(at + 1)
            if at > first:
                start, stop = source.line_starts[first], source.line_starts[at - 1]
                text = source.text[start : stop + len(lines[at - 1])]
                yield Cue(_seconds(times[1]), _seconds(times[2]), start, text)


def _events(source: Source) -> Iterator[Cue]:
    """The `Dialogue` lines of ASS and SSA, other than drawings."""
    names, section, has_events = _ASS_FIELDS.split(", "), "", False
    for at, line in enumerate(LINE_END.split(source.text)):
        key, _, rest = line.partition(":")
        if line.startswith("["):
            section = line.strip().lower()
            has_events |= section == "[events]"
        elif section == "[events]" and key.strip() == "Format":
            names = [name.strip().lower() for name in rest.split(",")]
        elif section == "[events]" and key.strip() == "Dialogue":
            fields = dict(zip(names, rest.split(",", len(names) - 1), strict=False))
            times = [fields.get(name, "").strip() for name in ("start", "end")]
            if "text" not in fields or not all(re.fullmatch(_TIME, time) for time in times):
                raise source.error(at + 1, f"a Dialogue line needs {', '.join(names)}")
            if not re.search(r"\\p[1-9]", text := fields["text"]):
                offset = source.line_starts[at] + len(line) - len(text)
                voice = fields.get("style", ""), fields.get("name", "")
                yield Cue(_seconds(times[0]), _seconds(times[1]), offset, text, voice)
    if not has_events:
        raise source.error(1, "it has no [Events] section, so it is no ASS file")


def _seconds(time: str) -> float:
    parts = reversed(time.replace(",", ".").split(":"))
    return sum(float(part) * 60**power for power, part in enumerate(parts))


def _without_markup(text: str) -> str:
    """SRT and ASS have no escapes, so a sign that would be markup becomes its full-width form."""
    signs = str.maketrans("<{}\\", "＜｛｝＼")
    text = re.sub(r"<(?=[\w/])|[{}]|\\(?=[Nnh]|$)", lambda sign: sign[0].translate(signs), text)
    return text.replace("-->", "→")


SRT = Dialect(_timed_blocks, LINE_END.pattern, r"</?[A-Za-z][^<>]*>|\{[^{}]*\}", _without_markup)
VTT = Dialect(
    lambda source: _timed_blocks(source, is_vtt=True),
    LINE_END.pattern,
    r"<[^<>]*>",
    lambda text: html.escape(text, quote=False),
    html.unescape,
)
ASS = Dialect(
    _events,
    r"\\[Nn]",
    r"\{[^{}]*\}",
    lambda text: _without_markup(text).replace("\u00a0", r"\h"),
    lambda text: text.replace(r"\h", "\u00a0"),
)
