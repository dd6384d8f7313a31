import json
import shutil

import numpy as np
import pytest
import sentencepiece

import jaxdebias as jd
from jaxdebias.checkpoints.families import decoders
from jaxdebias.hub import Folder
from jaxdebias.tokenization.reply_vocabulary import read_tokenizer
from tests.support.checkpoints import CORPUS
from tests.support.language_models import FAMILIES
from tests.support.marks import slow
from tests.support.processes import finish, start

pytestmark = pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXTS = ["The house is small.", "Why do wide beams prefer very short output?"]
PROMPT = "Good morning. = Bonjour.\nEnglish: {text}\nFrench:"
REQUEST = "Translate the following text from English into French.\nEnglish: {text}\nFrench:"
HUNYUAN = "Translate the following segment into French, without additional explanation.\n\n{text}"


def chat_ids(tokenizer, text, request=REQUEST):
    turns = [{"role": "user", "content": request.format(text=text)}]
    return tokenizer.apply_chat_template(turns, add_generation_prompt=True)["input_ids"]


def reference(model, prompt, target):
    """Each target token's log-probability, and the last layer's attention at its step."""
    import torch

    with torch.no_grad():
        output = model(input_ids=torch.tensor([[*prompt, *target]]), output_attentions=True)
    steps = slice(len(prompt) - 1, -1)
    log_probs = output.logits[0, steps].log_softmax(-1).numpy()
    return log_probs[range(len(target)), target], output.attentions[-1][0, :, steps].mean(0).numpy()


def load(folder, **keywords):
    return jd.Translator.from_pretrained(folder, source_lang="en", target_lang="fr", **keywords)


@pytest.fixture(scope="module")
def prompted(saved):
    return load(saved("llama").folder, prompt=PROMPT)


@pytest.mark.parametrize("family", FAMILIES)
def test_search_and_forced_scores_equal_transformers(family, saved):
    """The prompts and the outputs both run past the sliding windows."""
    folder, model, tokenizer = saved(family)
    translator = load(folder)
    prompts = translator.search_inputs(TEXTS)["sources"]
    request = HUNYUAN if family == "hunyuan_v1_dense" else REQUEST
    assert prompts == [chat_ids(tokenizer, text, request) for text in TEXTS]
    nbest = translator.search(TEXTS, beam_size=3, max_length=14)
    for text, prompt, segment in zip(TEXTS, prompts, nbest, strict=True):
        end = max(n for n in range(len(prompt)) if tokenizer.decode(prompt[:n]).endswith(text))
        forced = translator.score([text] * 3, [h.tokens for h in segment.hypotheses])
        for h, scored in zip(segment.hypotheses, forced, strict=True):
            log_probs, attention = reference(model, prompt, list(h.tokens))
            np.testing.assert_allclose(scored.token_log_probs, log_probs, atol=1e-4)
            assert h.log_prob == pytest.approx(scored.log_prob, abs=1e-4)
            coverage = attention[:, end - segment.source_length : end].sum(axis=0)
            np.testing.assert_allclose([h.coverage, scored.coverage], [coverage] * 2, atol=1e-4)


@slow
def test_greedy_output_of_real_weights_equals_transformers():
    import torch
    import transformers as hf

    tokenizer = hf.AutoTokenizer.from_pretrained(SMOL)
    model = hf.AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.float32)
    found = load(SMOL).search(TEXTS, beam_size=1, max_length=16)
    for text, segment in zip(TEXTS, found, strict=True):
        prompt = torch.tensor([chat_ids(tokenizer, text)])
        output = model.generate(prompt, attention_mask=prompt * 0 + 1, max_new_tokens=16)
        assert segment.hypotheses[0].tokens == tuple(output[0, prompt.shape[1] :].tolist())


def test_a_plain_prompt_is_used_as_it_is_and_ends_with_the_line(prompted, saved):
    tokenizer = saved("llama").tokenizer
    inputs = prompted.search_inputs([TEXTS[0], "the <end> of it"])
    assert inputs["sources"][0] == tokenizer(PROMPT.replace("{text}", TEXTS[0]))["input_ids"]
    assert tokenizer.convert_tokens_to_ids("<end>") not in inputs["sources"][1]
    assert set(tokenizer("\n</s>", add_special_tokens=False)["input_ids"]) == set(inputs["eos_id"])


def test_a_text_is_scored_with_the_ending_that_the_model_prefers(prompted, saved):
    _, model, tokenizer = saved("llama")
    prompt, chosen = prompted.search_inputs(TEXTS[0])["sources"][0], set()
    targets = ["La maison", "Le jardin.", "OK", "très calme", "6", "Why?", "Gate", "est petite,"]
    for target, scored in zip(targets, prompted.score([TEXTS[0]] * 8, targets), strict=True):
        ways = [tokenizer(f" {target}{end}")["input_ids"][1:] for end in ("\n", "</s>")]
        best = max(ways, key=lambda tokens: reference(model, prompt, tokens)[0].sum())
        assert list(scored.tokens) == best
        chosen.add(best[-1])
    assert tokenizer.eos_token_id in chosen


def test_the_turn_ends_a_chat(saved):
    folder, _, tokenizer = saved("llama")
    ends = tokenizer.convert_ids_to_tokens(load(folder).search_inputs("a")["eos_id"])
    assert ends == ["<end>", "</s>"]


def test_a_language_model_scores_a_text_alone(prompted, saved):
    _, model, tokenizer = saved("llama")
    found = prompted.scorer(with_source=False)(["", ""], TEXTS)
    rows = (tokenizer(f"{text}\n")["input_ids"] for text in TEXTS)
    assert found == pytest.approx([reference(model, r[:1], r[1:])[0].sum() for r in rows], abs=1e-3)


def test_the_methods_a_glossary_and_samples_work_in_int8(saved, tmp_path):
    translator = load(saved("qwen3").folder, dtype="int8")
    source, output, lists = tmp_path / "in", tmp_path / "out", tmp_path / "lists"
    source.write_text("The house is {small}.\n\nThe garden.\n")
    for search in ({"beam_size": 3, "method": "guard cs s-hsr"}, {"samples": 3, "top_k": 5}):
        translator.translate_file(
            source, output, glossary={"house": "maison"}, max_length=30, nbest_out=lists, **search
        )
        first, blank, _ = output.read_text("utf-8").split("\n")[:-1]
        assert (first.count("{small}"), blank) == (1, "")
        # The glossary's candidate may be worse than the plain one. It then says that it gave up.
        kinds = {notice.kind for notice in jd.NBest.load(lists)[0].notices_of_winner}
        assert ("maison" in first.lower()) != ("missing_term" in kinds)


@pytest.mark.parametrize(
    ("family", "keywords", "message"),
    [
        ("llama", {"prompt": "Translate:"}, "must hold {text} once"),
        ("llama", {"prompt": "7 " * 200 + "{text}"}, "leaves no room"),
        ("llama", {"source_lang": "en"}, "needs a target language"),
        ("llama", {"target_lang": "French"}, "unknown target language"),
        ("t5", {"prompt": "{text}"}, "is for a decoder-only model"),
    ],
)
def test_a_bad_prompt_is_named(family, keywords, message, saved):
    with pytest.raises(jd.JaxdebiasError, match=message):
        jd.Translator.from_pretrained(saved(family).folder, **keywords).translate("The house.")


def changed(folder, tmp_path, change):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    config = json.loads((folder / "config.json").read_text())
    change(config.get("text_config", config))
    (tmp_path / "config.json").write_text(json.dumps(config))
    return Folder(tmp_path)


@pytest.mark.parametrize("family", ["llama", "gemma3", "hunyuan_v1_dense"])
def test_the_older_keys_for_rotary_positions_mean_the_same(family, saved, tmp_path):
    def as_before(config):
        rope = config.pop("rope_parameters")
        if local := rope.get("sliding_attention"):
            rope, config["rope_local_base_freq"] = rope["full_attention"], local["rope_theta"]
            config["sliding_window_pattern"] = len(config.pop("layer_types"))
        config.update(rope_theta=rope.pop("rope_theta"), rope_scaling=rope)

    folder = saved(family).folder
    assert decoders.blueprint(changed(folder, tmp_path, as_before)) == decoders.blueprint(
        Folder(folder)
    )


def test_a_template_cannot_leave_its_sandbox_and_may_take_language_codes(saved, tmp_path):
    folder, _, tokenizer = saved("llama")
    template = changed(folder, tmp_path, dict).path / "chat_template.jinja"
    template.write_text("{{ messages.__class__.__mro__ }}")
    with pytest.raises(jd.JaxdebiasError, match="unsafe"):
        load(tmp_path)
    template.write_text(
        "{% set c = messages[0].content[0] %}{{ c.source_lang_code }}>{{ c.target_lang_code }}: "
        "{{ c.text }}<turn>{% if messages[1:] %}{{ messages[1].content }}<end>{% endif %}"
    )
    assert tokenizer.decode(load(tmp_path).search_inputs("Hi")["sources"][0]) == "en>fr: Hi<turn>"


def test_a_sentencepiece_file_alone_gives_its_own_tokens(tmp_path):
    with (tmp_path / "tokenizer.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(CORPUS * 3),
            model_writer=file,
            model_type="bpe",
            vocab_size=400,
            byte_fallback=True,
            normalization_rule_name="identity",
            minloglevel=2,
        )
    processor = sentencepiece.SentencePieceProcessor(str(tmp_path / "tokenizer.model"))
    tokenizer = read_tokenizer(Folder(tmp_path))
    for text in [*CORPUS, "Dvořák\n中"]:
        assert tokenizer.encode(text).ids == processor.encode(text, add_bos=True)


@slow
def test_four_devices_each_hold_a_quarter_and_give_the_output_of_one(saved):
    finish(
        start(saved("qwen2").folder, program=["-m", "tests.checkpoints.sharded_model"], devices=4)
    )
