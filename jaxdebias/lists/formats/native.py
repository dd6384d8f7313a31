"""The native n-best file: JSON Lines, one record for each segment."""

import re
from collections.abc import Iterable, Iterator
from typing import Annotated, TypeVar

import msgspec

from jaxdebias.errors import JaxdebiasError
from jaxdebias.files.writing import Output
from jaxdebias.lists.formats import Line
from jaxdebias.lists.migrations import Migrations
from jaxdebias.lists.records import MAX_CANDIDATES, Hypothesis, Segment

VERSION = 4

_Record = TypeVar("_Record")


class _Versioned(msgspec.Struct):
    version: int = 1


class _HypothesisWithoutTokens(Hypothesis, frozen=True, omit_defaults=True, gc=False):
    tokens: None = msgspec.field(default=None, name="no such key")


class _SegmentWithoutTokens(Segment, frozen=True, kw_only=True, gc=False):
    hypotheses: Annotated[
        tuple[_HypothesisWithoutTokens, ...], msgspec.Meta(max_length=MAX_CANDIDATES)
    ]


def parse_versioned(
    text: str, kind: type[_Record], newest: int, where: str, migrations: Migrations | None = None
) -> _Record:
    """Decode a JSON object, after migrating it to the `newest` version. Errors name `where`."""
    try:
        if leading := re.match(r'\{"version":(\d),', text):  # This saves a pass over a long record.
            version = int(leading[1])
        else:
            version = msgspec.json.decode(text, type=_Versioned, strict=False).version
        if not 1 <= version <= newest:
            raise JaxdebiasError(
                f"{where}: format version {version} is unknown to this release, which reads up "
                f"to version {newest}. Upgrade jaxdebias"
            )
        if migrations and version < newest:
            record = msgspec.json.decode(text)
            for older in range(version, newest):
                record = migrations[older](record)
            return msgspec.convert(record | {"version": newest}, kind, strict=False)
        return msgspec.json.decode(text, type=kind, strict=False)  # pandas writes 3 as 3.0.
    except msgspec.ValidationError as error:
        raise JaxdebiasError(f"{where}: {error}") from None
    except msgspec.DecodeError as error:
        cause = "a number is NaN or infinite" if "NaN" in text or "Infinity" in text else error
        raise JaxdebiasError(f"{where}: not valid JSON: {cause}") from None
    except RecursionError:
        raise JaxdebiasError(f"{where}: JSON nested deeper than the parser's limit") from None


def read(lines: Iterable[Line], *, tokens: bool = True) -> Iterator[Segment]:
    """Parse the records. `tokens=False` skips the token ids, which take most of the time."""
    kind = Segment if tokens else _SegmentWithoutTokens
    for where, line in lines:
        segment = parse_versioned(line, kind, VERSION, where)
        sizes = {len(h.coverage) for h in segment.hypotheses if h.coverage is not None}
        if segment.source_length is None and sizes:
            segment = msgspec.structs.replace(segment, source_length=min(sizes))
        if sizes - {segment.source_length}:
            raise JaxdebiasError(f"{where}: coverage must have one value for each source token")
        yield segment


def write(segments: Iterable[Segment], file: Output) -> None:
    for segment in segments:
        file.write(b'{"version":%d,%b\n' % (VERSION, msgspec.json.encode(segment)[1:]))
