"""Every language that the multilingual families list, by `transformers`' own tables."""

import langcodes
import pytest
from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES as M2M100
from transformers.models.mbart50.tokenization_mbart50 import FAIRSEQ_LANGUAGE_CODES as MBART
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES as NLLB

import jaxdebias as jd
from jaxdebias.text.languages import resolve_language

M2M100 = M2M100["m2m100"]
MARIAN = ["fr", "fr_BE", "fr_CA", "por", "pob", "cmn_Hans", "cmn_Hant", "srp_Cyrl", "srp_Latn"]


def resolved(code, known):
    try:
        return resolve_language(code, known, "target")
    except jd.JaxdebiasError:
        return None


def usual(code):
    """The two-letter code if there is one, and the macrolanguage's if this is its main one."""
    return {"ns": "nso", "twi": "tw"}.get(code) or langcodes.standardize_tag(code, macro=True)


def test_every_language_of_nllb_is_reached():
    wrong = []
    for own in NLLB:
        language, script = own.split("_")
        is_alone = sum(other.startswith(language) for other in NLLB) == 1
        codes = [f"{language}-{script}", *([language, usual(language)] if is_alone else [])]
        wrong += [(code, own) for code in codes if resolved(code, NLLB) != own]
    assert wrong == []


@pytest.mark.parametrize("known", [M2M100, MBART])
def test_every_language_of_m2m100_and_mbart_is_reached(known):
    for own in known:
        code = usual(own.partition("_")[0])
        assert (resolved(code, known), resolved(langcodes.get(code).to_alpha3(), known)) == (
            own,
            own,
        )


@pytest.mark.parametrize("script", ["Latn", "Cyrl", "Arab", "Deva", "Hant", "Hans"])
def test_no_code_gives_another_script_than_it_asks_for(script):
    for language in {own[:3] for own in NLLB}:
        assert (resolved(f"{language}-{script}", NLLB) or script).endswith(script)
    for known in (M2M100, MBART):
        for own in known:
            language = usual(own.partition("_")[0])
            is_usual = langcodes.get(language).maximize().script == script
            assert resolved(f"{language}-{script}", known) == (own if is_usual else None)


@pytest.mark.parametrize(
    ("known", "expected"),
    [
        (NLLB, {"ko": "kor_Hang", "ko-KR": "kor_Hang", "ps": "pbt_Arab", "qu": "quy_Latn"}),
        (NLLB, {"zh_TW": "zho_Hant", "zh_HK": "zho_Hant", "zh": "zho_Hans", "zh_CN": "zho_Hans"}),
        (NLLB, {"sr-Latn": None, "sr": "srp_Cyrl", "ar": "arb_Arab", "no": "nob_Latn"}),
        (NLLB, {"ff": "fuv_Latn", "tl": "tgl_Latn", "fa": "pes_Arab", "ku": "kmr_Latn"}),
        (M2M100, {"zh_TW": None, "zh-CN": "zh", "nb": "no", "pt_BR": "pt"}),
        (MBART, {"zh-TW": None, "zh": "zh_CN", "pt-BR": "pt_XX"}),
        (MARIAN, {"fr-CA": "fr_CA", "fr-CH": "fr", "pt-BR": "pob", "pt": "por", "pt-PT": "por"}),
        (MARIAN, {"zh-TW": "cmn_Hant", "zh": "cmn_Hans", "sr-Latn": "srp_Latn", "de": None}),
    ],
)
def test_codes_as_users_type_them(known, expected):
    assert {code: resolved(code, known) for code in expected} == expected


def test_malay_is_never_indonesian():
    assert (resolved("ms", MBART), resolved("ms", NLLB)) == (None, "zsm_Latn")
    assert resolved("ms", ["ind", "zlm_Latn"]) == "zlm_Latn"
    assert resolved("zh", ["yue_Hant"]) is None
