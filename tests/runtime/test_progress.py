import io
import re
import threading
import time

import pytest

from jaxdebias.runtime import progress
from jaxdebias.runtime.progress import waiting


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.mark.parametrize("kind", [Terminal, Notebook])
def test_a_long_wait_shows_its_count_and_what_it_waits_for_and_is_then_cleared(kind, monkeypatch):
    monkeypatch.setattr(progress, "DELAY", 0.01)
    monkeypatch.setattr("sys.stderr", screen := kind())
    with waiting("Searching", 4) as advance, waiting("Compiling"):
        advance(3)
        for _ in range(600):
            time.sleep(0.05 * ("3/4" not in screen.getvalue()))
    *shown, cleared, _ = screen.getvalue().split("\r")
    assert any(re.fullmatch(r"Searching:  75%.* 3/4 .*, compiling\] *", line) for line in shown)
    assert cleared.isspace()


@pytest.mark.parametrize(("kind", "delay"), [(Terminal, 600), (io.StringIO, 0)])
def test_a_short_wait_and_a_log_get_nothing(kind, delay, monkeypatch):
    monkeypatch.setattr(progress, "DELAY", delay)
    monkeypatch.setattr("sys.stderr", screen := kind())
    with waiting("Compiling"):
        time.sleep(0.3)
    assert screen.getvalue() == ""


def test_long_compilations_leave_one_line_in_a_log_file(tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "_unnoted", threading.Lock())
    with (tmp_path / "log").open("w") as log:
        monkeypatch.setattr("sys.stderr", log)
        for delay, lines in [(60, 0), (0, 1), (0, 1)]:
            monkeypatch.setattr(progress, "DELAY", delay)
            with progress.compiling():
                for timer in threading.enumerate():
                    if isinstance(timer, threading.Timer) and timer.interval == 0:
                        timer.join()
            assert (tmp_path / "log").read_text().count("compiling") == lines
