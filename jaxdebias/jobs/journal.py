"""The work that an unfinished run has done, in one SQLite file beside its output."""

import itertools
import json
import sqlite3
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from jaxdebias.errors import JaxdebiasError, warn
from jaxdebias.files.reading import FilePath
from jaxdebias.jobs import migrations
from jaxdebias.jobs.spool import Spool, open_database
from jaxdebias.lists.records import Segment

VERSION = 2
_Value = TypeVar("_Value")


class Journal:
    """`done` holds the lists of finished windows, and `found` those of the window in progress."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self.done, self.found = Spool(database, "done"), Spool(database, "found")
        database.execute("CREATE TABLE IF NOT EXISTS notes (key TEXT PRIMARY KEY, value TEXT)")

    @property
    def is_empty(self) -> bool:
        return not (self.done.lines or self.found.lines)

    def settle(self, key: str, value: _Value) -> _Value:
        """Note a value, unless an earlier run has. Returns the one that stands."""
        self._database.execute("INSERT OR IGNORE INTO notes VALUES (?,?)", (key, json.dumps(value)))
        query = "SELECT value FROM notes WHERE key = ?"
        return json.loads(self._database.execute(query, (key,)).fetchone()[0])

    def overwrite(self, key: str, value: object) -> None:
        self._database.execute("REPLACE INTO notes VALUES (?,?)", (key, json.dumps(value)))

    def check_whole(self) -> None:
        """Read every record, and raise a `ValueError` or a `DatabaseError` if one is damaged."""
        (verdict,), *_ = self._database.execute("PRAGMA integrity_check")
        lines = sum(1 for _ in itertools.groupby(self.done, lambda segment: segment.id))
        if verdict != "ok" or lines != self.done.lines:
            raise ValueError("some of its records are lost")
        deque(self.found, maxlen=0)

    def clear(self) -> None:
        for table in ("done", "found", "notes"):
            self._database.execute(f"DELETE FROM {table}")

    def commit(self) -> None:
        self._database.commit()

    def add_found(self, segments: Iterable[Segment]) -> None:
        self.found.extend(segments)
        self.commit()

    def finish_window(self, first_line: int, segments: Iterable[Segment]) -> None:
        self.done.extend(segments)
        # This window's sentences stay until the next ends: the first host may not have saved them.
        self.found.drop_before(first_line)
        self.commit()


@contextmanager
def open_journal(path: Path, facts: Mapping[str, str], *, resume: bool) -> Iterator[Journal]:
    """Lock a job's journal. It is deleted when the block ends well, or with no work to keep."""
    spent = False
    try:
        with open_database(str(path), timeout=0) as database:
            journal = _lock(database, path)
            if not resume and not journal.is_empty:
                warn(f"starting afresh. --resume would have gone on from {path}")
            if not resume or journal.is_empty:
                with _noticing_damage(path):
                    journal.clear()
            with _noticing_damage(path):
                journal.check_whole()
            _check_same_job(journal, {"format": str(VERSION), **facts}, path)
            try:
                yield journal
                spent = True
            finally:
                database.rollback()
                spent = spent or journal.is_empty
    finally:
        if spent:
            path.unlink(missing_ok=True)


def recorded_facts(path: Path) -> dict[str, str]:
    """The settings of the run that left its work at `path`. Empty if there is no such work."""
    if not path.is_file():
        return {}
    with open_database(str(path), timeout=0) as database:
        journal = _lock(database, path)
        with _noticing_damage(path):
            return {} if journal.is_empty else journal.settle("facts", {})


def journal_path(output: FilePath, host: int) -> Path:
    return Path(f"{output}.unfinished-{host}" if host else f"{output}.unfinished")


def _lock(database: sqlite3.Connection, path: Path) -> Journal:
    try:
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        database.execute("BEGIN EXCLUSIVE")
    except sqlite3.DatabaseError as error:
        busy = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
        cause = "another run is writing this output" if busy else f"{error}. Move or delete it"
        raise JaxdebiasError(f"cannot use {path}: {cause}") from None
    with _noticing_damage(path):
        journal = Journal(database)
        journal.commit()
        _ = journal.is_empty
    return journal


@contextmanager
def _noticing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, msgspec.DecodeError, sqlite3.DatabaseError) as error:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            raise
        raise JaxdebiasError(f"{path} is damaged ({error}). Delete it to start afresh") from None


def _check_same_job(journal: Journal, facts: Mapping[str, str], path: Path) -> None:
    earlier = migrations.facts(journal.settle("facts", facts), facts)
    changes = [
        f"{key} was {earlier.get(key, 'the default')} and is {facts.get(key, 'the default')}"
        for key in {**earlier, **facts}
        if earlier.get(key) != facts.get(key)
    ]
    if changes:
        raise JaxdebiasError(
            f"cannot resume from {path}: {'; '.join(changes)}. Leave out --resume to start afresh"
        )
    journal.overwrite("facts", facts)  # It has today's format from here on.
    journal.commit()
