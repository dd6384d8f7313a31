"""The host's shortcuts for plain lines and for winners give what the long way gives."""

import pytest

from jaxdebias.translate.steps.protect import ProtectingPreparer
from jaxdebias.translate.steps.rank import Ranker

LINES = [
    "The house is small.",
    "Are you ready?",
    'He said: "The work is at the heart of it."',
    "Mr. Smith paid £5, or $6 million.",
    "It rains. We stay.",
    "Press the <b>green</b> button, {name}.",
    "ha ha ha ha ha ha",
    "THE BRIDGE IS CLOSED",
    "  Dvořák",
    "1,000",
    "",
]


@pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")
def test_they_change_no_result(t5_small, monkeypatch):
    options = {"beam_size": 4, "method": "guard:search=false length-norm", "batch_size": 8}
    quickly = t5_small.translate(LINES, **options)
    monkeypatch.setattr(ProtectingPreparer, "_is_plain", lambda self, line: False)
    monkeypatch.setattr(Ranker, "leaders", lambda self, lists: [None] * len(lists))
    assert t5_small.translate(LINES, **options) == quickly
