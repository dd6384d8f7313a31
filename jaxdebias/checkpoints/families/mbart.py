"""mBART-25 and mBART-50."""

from jaxdebias.checkpoints.blueprint import Blueprint
from jaxdebias.checkpoints.families import bart
from jaxdebias.checkpoints.families.multilingual import multilingual_tokenizer
from jaxdebias.hub import Folder
from jaxdebias.tokenization.tokenizer import Tokenizer
from jaxdebias.tokenization.vocabulary import fairseq_vocabulary

# In the order of their ids. mBART-25 has the first 25.
_LANGUAGES = """
    ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX kk_KZ ko_KR lt_LT lv_LV
    my_MM ne_NP nl_XX ro_RO ru_RU si_LK tr_TR vi_VN zh_CN af_ZA az_AZ bn_IN fa_IR he_IL hr_HR id_ID
    ka_GE km_KH mk_MK ml_IN mn_MN mr_IN pl_PL ps_AF pt_XX sv_SE sw_KE ta_IN te_IN th_TH tl_XX uk_UA
    ur_PK xh_ZA gl_ES sl_SI
"""


def blueprint(folder: Folder) -> Blueprint:
    return bart.blueprint(folder, pre_norm=True)


def tokenizer(folder: Folder) -> Tokenizer:
    is_25 = not folder.tokenizer_setting("tokenizer_class", str, "").startswith("MBart50")
    codes = _LANGUAGES.split()[:25] if is_25 else _LANGUAGES.split()
    vocabulary = fairseq_vocabulary(folder, codes)
    languages = {code: vocabulary.specials[code] for code in codes if code in vocabulary.specials}
    return multilingual_tokenizer(
        folder, vocabulary, languages, source_tag_last=is_25, target_tag_starts=is_25
    )
