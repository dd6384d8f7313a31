import pytest

from jaxdebias.checks.copies import Copies
from jaxdebias.checks.loops import Loops

SENTENCES = {
    "en": "the committee will meet again next week",
    "ru": "комитет снова соберётся на следующей неделе",
    "hi": "समिति अगले हफ़्ते फिर से बैठक करेगी",
    "th": "คณะกรรมการจะประชุมอีกครั้งในสัปดาห์หน้า",
    "zh": "委员会将于下周再次开会",
    "ja": "委員会は来週また開かれます",
    "he": "הוועדה תתכנס שוב בשבוע הבא",
}


@pytest.mark.parametrize("language", SENTENCES)
def test_copies_and_loops_are_found_in_any_script(language):
    own = SENTENCES[language]
    assert Copies(own).share(own) == 1
    assert list(Copies(own).spans(f"1 {own}!")) == [(2, len(own) + 2)]
    for other in set(SENTENCES.values()) - {own}:
        assert Copies(other).share(own) < 0.2
        assert Loops(other).are_in(f"{own} " * 3)
        assert not Loops(other).are_in(f"{own} " * 2)
        assert not Loops(f"{other} " * 3).are_in(f"{own} " * 3)


def test_code_and_names_are_no_copies():
    line = "Jean Dupont https://example.org/some/long/path <a href='the page'> `run it now`"
    assert Copies(line).share(line) == 0
