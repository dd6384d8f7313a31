"""The prompts of published translation models, in the forms of their cards and templates."""

import json
import shutil

import pytest
import tokenizers
import transformers as hf

import jaxdebias as jd
from jaxdebias.checkpoints.families import t5
from jaxdebias.hub import Folder
from jaxdebias.tokenization import prompts
from tests.support.checkpoints import train_pieces

TEXT = "The house is small."
ALMA = "Translate this from English to Chinese:\nEnglish: {text}\nChinese:"
# Like TranslateGemma's: a table of codes, and a reply that the template indents by mistake.
WITH_CODES = """{%- set languages = {
    "en": "English", "fr": "French", "fr-CA": "French", "fil-PH": "Filipino", "tl": "Tagalog",
    "zh": "Chinese", "zh-CH": "Chinese", "zh-TW": "Chinese",
} -%}
{%- for message in messages -%}
    {%- if message.role == 'assistant' -%}
        {{ '<turn>model\\n' }}
        {{ message.content }}
    {%- else -%}
        {%- set item = message.content[0] -%}
        {{ languages[item.source_lang_code] + '>' + languages[item.target_lang_code] + ' ('
           + item.target_lang_code + '): ' + item.text }}
    {%- endif -%}
    {{ '<end>\\n' }}
{%- endfor -%}
{%- if add_generation_prompt -%}{{ '<turn>model\\n' }}{%- endif -%}"""


@pytest.fixture
def tokenizer_of(saved, tmp_path):
    def load(name, template=None, **config):
        folder = shutil.copytree(saved("llama").folder, tmp_path / name)
        (folder / "chat_template.jinja").unlink()
        if template:
            (folder / "chat_template.jinja").write_text(template)
        path = folder / "config.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | config))
        return prompts.tokenizer(Folder(folder))

    return load


def framed(tokenizer, *languages):
    framing = tokenizer.framing(*languages)
    return [*framing.shared, *framing.frame(TEXT)[0]]


@pytest.mark.parametrize(
    ("name", "config", "prompt"),
    [
        ("ALMA-13B-R", {}, ALMA),
        ("checkpoint-9", {"_name_or_path": "haoranxu/ALMA-7B"}, ALMA),
        ("GemmaX2-28-9B-v0.2", {}, ALMA),
        (
            "Seed-X-PPO-7B",
            {},
            "Translate the following English sentence into Chinese:\n{text} <zh>",
        ),
    ],
)
def test_a_known_model_gets_its_own_prompt_and_ends_with_eos(
    name, config, prompt, tokenizer_of, saved
):
    ours, theirs = tokenizer_of(name, "unused", **config), saved("llama").tokenizer
    assert framed(ours, "en", "zh-CN") == theirs(prompt.format(text=TEXT))["input_ids"]
    assert ours.ways_to_write("Oui.") == [theirs(" Oui.</s>")["input_ids"][1:]]


def test_a_line_may_end_with_one_token_for_a_mark_and_its_break(tmp_path):
    pieces = {piece: n for n, piece in enumerate(["a", ".", "Ċ", "Ġ", ".Ċ"])}
    bpe = tokenizers.Tokenizer(tokenizers.models.BPE(pieces, [(".", "Ċ")]))
    bpe.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    bpe.decoder = tokenizers.decoders.ByteLevel()
    bpe.add_special_tokens(["</s>"])
    bpe.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "config.json").write_text('{"eos_token_id": 5}')
    ways = prompts.tokenizer(Folder(tmp_path), "{text}:").ways_to_write("a.")
    assert ways == [[3, 0, 4], [3, 0, 1, 2], [3, 0, 1, 5]]


def test_x_alma_has_that_prompt_inside_its_template(tokenizer_of, saved):
    theirs, turns = saved("llama").tokenizer, [{"role": "user", "content": ALMA.format(text=TEXT)}]
    ours = tokenizer_of("X-ALMA-13B-Group6", theirs.chat_template)
    expected = theirs.apply_chat_template(turns, add_generation_prompt=True)["input_ids"]
    assert framed(ours, "en", "zh") == expected


def test_milmmt_has_no_bos_and_the_names_on_its_card(tokenizer_of, saved):
    ours = tokenizer_of("MiLMMT-46-1B-v1.0", "unused")
    for codes, (given, into) in {
        ("en", "zh"): ("English", "Chinese (Simplified)"),
        ("zh-TW", "bn"): ("Chinese (Traditional)", "Bengali"),
        ("tl", "nb"): ("Tagalog", "Norwegian"),
        ("yue", "pt-BR"): ("Cantonese", "Portuguese"),
    }.items():
        prompt = f"Translate this from {given} to {into}:\n{given}: {TEXT}\n{into}:"
        expected = saved("llama").tokenizer(prompt, add_special_tokens=False)["input_ids"]
        assert framed(ours, *codes) == expected


@pytest.mark.parametrize(
    ("name", "codes", "asked"),
    [
        ("Hunyuan-MT-7B", ("en", "zh-CN"), "把下面的文本翻译成中文，不要额外解释。"),
        ("Hunyuan-MT-7B", ("zh", "id"), "把下面的文本翻译成印尼语，不要额外解释。"),
        (
            "HY-MT1.5-1.8B",
            (None, "zh-TW"),
            "将以下文本翻译为繁体中文，注意只需要输出翻译后的结果，不要额外解释：",
        ),
        (
            "HY-MT1.5-1.8B",
            ("de", "fr"),
            "Translate the following segment into French, without additional explanation.",
        ),
        (
            "Hy-MT2-7B",
            ("de", "bn"),
            "Translate the following text into Bengali. Note that you should only output the "
            "translated result without any additional explanation:",
        ),
    ],
)
def test_hunyuan_is_asked_in_chinese_if_either_side_is(name, codes, asked, tokenizer_of, saved):
    theirs, turns = saved("llama").tokenizer, [{"role": "user", "content": f"{asked}\n\n{TEXT}"}]
    expected = theirs.apply_chat_template(turns, add_generation_prompt=True)["input_ids"]
    assert framed(tokenizer_of(name, theirs.chat_template), *codes) == expected


def test_an_unknown_base_model_says_which_prompt_it_gets(tokenizer_of):
    with pytest.warns(jd.JaxdebiasWarning, match="given 'Translate the following text from Eng"):
        tokenizer_of("salmagundi").framing("en", "fr")


@pytest.mark.parametrize(
    ("code", "own"),
    [("zh-CN", "zh"), ("zh-Hant", "zh-TW"), ("fil", "tl"), ("fra_Latn", "fr"), ("FR", "fr")],
)
def test_a_template_that_takes_codes_gets_its_own(code, own, tokenizer_of, saved):
    item = {"type": "text", "text": TEXT, "source_lang_code": "en", "target_lang_code": own}
    expected = saved("llama").tokenizer.apply_chat_template(
        [{"role": "user", "content": [item]}], chat_template=WITH_CODES, add_generation_prompt=True
    )
    assert framed(tokenizer_of("gemma", WITH_CODES), "EN", code) == expected["input_ids"]


@pytest.mark.parametrize(
    ("template", "reply"),
    [
        (WITH_CODES, "La"),
        (
            "[{{ messages[0].content }}]{% for m in messages[1:] %} {{m.content}}{% endfor %}",
            " La",
        ),
    ],
)
def test_a_reply_begins_with_a_space_only_where_the_prompt_needs_one(
    template, reply, tokenizer_of, saved
):
    expected = saved("llama").tokenizer(reply, add_special_tokens=False)["input_ids"]
    assert tokenizer_of("chat", template).target.encode("La") == expected


def test_a_template_may_read_tools_and_write_json(tokenizer_of, saved):
    template = (
        "{% if tools is not none %}{{ tools | length }} tools{% endif %}{{ documents }}"
        "{{ {'b': 'é<', 'a': 1} | tojson }}{{ messages[0].content }}"
    )
    turns = [{"role": "user", "content": TEXT}]
    expected = saved("llama").tokenizer.apply_chat_template(turns, chat_template=template)
    assert framed(tokenizer_of("chat", template), None, None) == expected["input_ids"]


def test_madlad_takes_its_target_as_a_tag(tmp_path):
    tags = ["<2en>", "<2fr>", "<2zh>", "<2zh_Hant>", "<2id>", "<2translate>"]
    ids = {"unk_id": 0, "pad_id": 1, "eos_id": 2, "bos_id": -1}
    train_pieces(tmp_path / "spiece.model", size=76, user_defined_symbols=tags, **ids)
    (tmp_path / "config.json").write_text('{"vocab_size": 76, "eos_token_id": 2}')
    theirs = hf.T5Tokenizer.from_pretrained(tmp_path, extra_ids=0)
    theirs.save_pretrained(tmp_path)
    ours = t5.tokenizer(Folder(tmp_path))
    for languages, tag in ((("en", "fra_Latn"), "<2fr>"), ((None, "zh-TW"), "<2zh_Hant>")):
        framing = ours.framing(*languages)
        found = [*framing.before, *ours.source.encode(TEXT), *framing.after]
        assert found == theirs(f"{tag} {TEXT}")["input_ids"]
        assert theirs.convert_tokens_to_ids(tag) in found
    with pytest.raises(jd.JaxdebiasError, match="unknown target language 'ms'"):
        ours.framing("en", "ms")
