import io
import sys
import warnings
from typing import NamedTuple

import pytest

from jaxdebias.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin=""):
        capsys.readouterr()  # The first test to need a checkpoint has seen it being saved.
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        with warnings.catch_warnings(), pytest.raises(SystemExit) as ending:
            main(list(map(str, arguments)))
        return Run(ending.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def model(saved):
    return ["--model", saved("t5").folder, "--from", "en", "--to", "fr"]
