"""Lists kept on disk, to be read in order and more than once. SQLite does the sorting."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

import msgspec

from jaxdebias.lists.records import Segment, line_order

_decode = msgspec.msgpack.Decoder(Segment).decode


class Spool:
    """One table of segments. Those of equal id and part keep the order in which they came."""

    def __init__(self, database: sqlite3.Connection, table: str) -> None:
        self._database, self._table = database, table
        database.execute(f"CREATE TABLE IF NOT EXISTS {table} (id INT, part INT, record BLOB)")
        database.execute(f"CREATE INDEX IF NOT EXISTS {table}_order ON {table} (id, part)")

    def extend(self, segments: Iterable[Segment]) -> None:
        rows = ((*line_order(s), msgspec.msgpack.encode(s)) for s in segments)
        self._database.executemany(f"INSERT INTO {self._table} VALUES (?, ?, ?)", rows)

    def drop_before(self, line: int) -> None:
        self._database.execute(f"DELETE FROM {self._table} WHERE id < ?", (line,))

    @property
    def lines(self) -> int:
        """The number of input lines that it covers, which is one more than the highest id."""
        query = f"SELECT coalesce(max(id) + 1, 0) FROM {self._table}"
        return self._database.execute(query).fetchone()[0]

    def __iter__(self) -> Iterator[Segment]:
        query = f"SELECT record FROM {self._table} ORDER BY id, part, rowid"
        return (_decode(record) for (record,) in self._database.execute(query))


@contextmanager
def open_database(path: str, **options: object) -> Iterator[sqlite3.Connection]:
    """Open a database. A fault such as a full disk becomes an `OSError`, as for any other file."""
    try:
        with closing(sqlite3.connect(path, check_same_thread=False, **options)) as database:  # type: ignore[call-overload]
            yield database
    except sqlite3.OperationalError as error:
        raise OSError(f"cannot write {path or 'a temporary file in TMPDIR'}: {error}") from error


@contextmanager
def temporary_spool(segments: Iterable[Segment]) -> Iterator[Spool]:
    """Hold segments in memory while they are few, and then in a file that is never left behind."""
    with open_database("") as database:
        spool = Spool(database, "lists")
        spool.extend(segments)
        yield spool
