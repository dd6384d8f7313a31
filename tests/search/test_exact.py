import pytest

import jaxdebias as jd
from tests.support.searches import EOS, SOURCES, every_output, fast_cache, search

pytestmark = pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")
LONGEST = 5


def likeliest(source, lengths, eos=(EOS,)):
    outputs = every_output(source, LONGEST, eos)
    allowed = [p for p in outputs if p.tokens[-1] in eos and len(p.tokens) in lengths]
    return max(allowed, key=lambda path: path.log_prob)


def assert_found(segment, path):
    (winner,) = segment.hypotheses
    assert (segment.proven, winner.tokens) == (True, path.tokens)
    assert winner.log_prob == pytest.approx(path.log_prob, abs=1e-4)


@pytest.mark.parametrize("lengths", [range(1, 6), range(4, 6), *([n] for n in range(1, 6))])
def test_it_equals_brute_force_within_any_limits(lengths):
    limits = {"min_length": lengths[0] - 1, "max_length": lengths[-1]}
    found = search(fast_cache(), exact=True, beam_size=256, **limits)
    for source, segment in zip(SOURCES, found, strict=True):
        assert_found(segment, likeliest(source, lengths))


def test_with_two_end_tokens():
    found = search(fast_cache(), eos=[EOS, 2], exact=True, beam_size=16, min_length=2, max_length=3)
    for source, segment in zip(SOURCES, found, strict=True):
        assert_found(segment, likeliest(source, [3], (EOS, 2)))


def test_a_small_budget_never_proves_a_wrong_output():
    found = search(fast_cache(), exact=True, beam_size=2, min_length=4, max_length=LONGEST)
    assert not all(segment.proven for segment in found)
    for source, segment in zip(SOURCES, found, strict=True):
        best = likeliest(source, [LONGEST])
        assert segment.hypotheses[0].log_prob <= best.log_prob + 1e-4
        assert not segment.proven or segment.hypotheses[0].tokens == best.tokens


def test_a_translator_keeps_a_prefix_and_names_what_it_could_not_prove(tiny, tmp_path):
    options = {"target_prefix": "the", "max_length": 8, "min_length": 7}
    (segment,) = nbest = tiny.search("the cat sat", exact=True, beam_size=2, **options)
    assert (segment.proven, segment.hypotheses[0].text[:3]) == (False, "the")
    nbest.save(tmp_path / "lists")
    assert jd.NBest.load(tmp_path / "lists") == nbest
    with pytest.warns(jd.JaxdebiasWarning, match="could not prove .* on line 1"):
        tiny.translate("the cat sat", exact=True, beam_size=2, **options)
    assert tiny.search("the cat sat", beam_size=2, **options)[0].proven is None


@pytest.mark.parametrize(
    "other",
    [
        {"samples": 4},
        {"fast": True},
        {"method": "s-hsr"},
        {"preset": "best"},
        {"n_best": 2},
        {"forbidden": ["a"]},
    ],
    ids=lambda other: next(iter(other)),
)
def test_whatever_would_change_the_question_is_refused(tiny, other):
    with pytest.raises(jd.JaxdebiasError, match="exact finds the"):
        tiny.translate("the cat", exact=True, **other)
