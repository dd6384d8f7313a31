"""Small decoder-only checkpoints, created and saved by `transformers`."""

_LLAMA_3 = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
_GEMMA_3 = {
    "sliding_attention": {"rope_type": "default", "rope_theta": 100.0},
    "full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 1e4},
}
_HUNYUAN = {"rope_type": "dynamic", "rope_theta": 100.0, "alpha": 1000.0, "factor": 1.0}
_MIXED = {"layer_types": ["sliding_attention", "full_attention"], "query_pre_attn_scalar": 11}
FAMILIES = {
    "llama": {"rope_parameters": _LLAMA_3, "attention_bias": True, "mlp_bias": True},
    "mistral": {"sliding_window": 5, "head_dim": 6},
    "qwen2": {"use_sliding_window": True, "sliding_window": 9, "max_window_layers": 1},
    "qwen3": {"tie_word_embeddings": True},
    "gemma2": _MIXED
    | {"sliding_window": 7, "attn_logit_softcapping": 2.0, "final_logit_softcapping": 4.0},
    "gemma3": _MIXED | {"sliding_window": 70, "rope_parameters": _GEMMA_3},
    "hunyuan_v1_dense": {"rope_parameters": _HUNYUAN, "tie_word_embeddings": True},
}
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<turn>{{ m.role }}\n{{ m.content | trim }}<end>\n"
    "{% endfor %}{% if add_generation_prompt %}<turn>assistant\n{% endif %}"
)


def save(family, folder, corpus, roughen):
    import tokenizers
    import transformers as hf

    bpe = tokenizers.ByteLevelBPETokenizer()
    specials = ["<pad>", "<s>", "</s>", "<turn>", "<end>"]
    bpe.train_from_iterator(
        corpus * 3, vocab_size=330, special_tokens=specials, show_progress=False
    )
    inner = tokenizers.Tokenizer.from_str(bpe.to_str())
    inner.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", None, [("<s>", 1)])
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=inner, bos_token="<s>", eos_token="</s>", chat_template=TEMPLATE
    )
    sizes = {"vocab_size": 336, "hidden_size": 32, "intermediate_size": 48, "head_dim": 16}
    sizes |= {"num_hidden_layers": 2, "num_attention_heads": 8, "num_key_value_heads": 4}
    sizes |= {"bos_token_id": 1, "eos_token_id": 2, "max_position_embeddings": 256}
    if family == "gemma3":  # As it is published: nested, beside a vision model.
        vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
        vision |= {"num_attention_heads": 1, "image_size": 16, "patch_size": 8}
        config = hf.Gemma3Config(
            text_config=sizes | FAMILIES[family], vision_config=vision, mm_tokens_per_image=4
        )
    else:
        config = hf.AutoConfig.for_model(family, **sizes | FAMILIES[family])
    model = hf.AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    roughen(model)
    model.eval().save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model, tokenizer
