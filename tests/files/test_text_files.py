import gzip
import unicodedata

import pytest

import jaxdebias as jd
from jaxdebias.files.reading import iter_lines, read_text
from jaxdebias.files.writing import open_output

LINES = ["Un café.", "", "a\tb\u2028c\x85d\x0ce", "上 end"]
TEXT = "\n".join(LINES) + "\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("clean", TEXT.encode()),
        ("no-final-newline", TEXT.encode()[:-1]),
        ("crlf", TEXT.replace("\n", "\r\n").encode()),
        ("bom", TEXT.encode("utf-8-sig")),
        ("utf-16", TEXT.replace("\n", "\r\n").encode("utf-16")),
        ("utf-16-be", f"\ufeff{TEXT}".encode("utf-16-be")),
        ("text.gz", gzip.compress(TEXT.encode(), mtime=0)),
        ("nfd", unicodedata.normalize("NFD", TEXT).encode()),
    ],
)
def test_a_file_as_people_save_it(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_text(tmp_path / name) == LINES


def test_a_line_may_be_longer_than_a_block(tmp_path):
    (tmp_path / "f").write_bytes(b"x" * 3_000_000 + b"\r\ny")
    assert list(map(len, iter_lines(tmp_path / "f", limit=3_000_000))) == [3_000_000, 1]


def test_a_lone_carriage_return_warns_once(tmp_path):
    (tmp_path / "f").write_bytes(b"a\nb\rc\nd\re")
    with pytest.warns(jd.JaxdebiasWarning, match="line 2") as caught:
        assert read_text(tmp_path / "f") == ["a", "b\rc", "d\re"]
    assert len(caught) == 1


@pytest.mark.parametrize("before", [0, 1, 20_000])
def test_windows_1252_names_the_line_and_the_option(tmp_path, before):
    (tmp_path / "f").write_bytes(b"\n" * before + "é’\nb\n".encode("cp1252"))
    with pytest.raises(jd.JaxdebiasError, match=f"line {before + 1}: .*--encoding"):
        read_text(tmp_path / "f")
    assert read_text(tmp_path / "f", "windows-1252")[-2:] == ["é’", "b"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("long.gz", lambda: gzip.compress(b"ok\n" + b"x" * 10**7), "line 2: .*limit of 1,000,000"),
        ("cut.gz", lambda: gzip.compress(TEXT.encode() * 99)[:-9], "truncated"),
        ("no-bom", lambda: "abc".encode("utf-16-le"), "--encoding utf-16le"),
        ("missing", None, "No such file"),
    ],
)
def test_unreadable_files(tmp_path, name, content, message):
    if content:
        (tmp_path / name).write_bytes(content())
    with pytest.raises(jd.JaxdebiasError, match=message):
        read_text(tmp_path / name)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def fail_halfway():
        with open_output(tmp_path / "out") as file:
            file.write(b"new")
            raise KeyboardInterrupt

    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        fail_halfway()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "old"}
