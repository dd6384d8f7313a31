"""Scripted translators, and a way to take a file through them with no model."""

import re
import shutil
import subprocess

import pytest

from jaxdebias.documents import Translated
from jaxdebias.documents.formats import Document, format_of
from jaxdebias.documents.languages import Languages

MARKUP = [
    "<b>", "</p>", "<!--", "]]>", "&amp;", "&", "*a*", "_a_", "`a`", "[a](b)", "![",
    "[^1]", "~~a~~", "|", "\\", '"', "'", "# a", "- a", "1. a", "> a", "```", "$a$", "-->",
    "{\\i1}", "\\N", "%", "{",
]  # fmt: skip
"""What a model might write that some format would take for its own."""
_KEPT = re.compile(r'(</g>|<\w+ id="\d+"/?>|%(?:\(\w+\))?\w|\{\w*\}|https://\S+)')


def shout(text):
    """Capitals, apart from what the pipeline would protect."""
    return "".join(p if at % 2 else p.upper() for at, p in enumerate(_KEPT.split(text)))


def opened(folder, name, content, languages=("en", "fr")):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Document(folder / name, format_of(name), Languages(*languages), "utf-8")


def through(document, translate):
    return document.written([Translated(translate(t.text)) for t in document.texts]).decode()


def texts_of(document):
    return [(text.line, text.text) for text in document.texts]


def check_with_msgfmt(catalogue):
    if not shutil.which("msgfmt"):
        pytest.skip("gettext's msgfmt is not installed")
    command = ["msgfmt", "-c", "--use-fuzzy", "-o", "-", "-"]
    ended = subprocess.run(command, input=catalogue.encode(), capture_output=True)
    assert ended.returncode == 0, ended.stderr.decode()
