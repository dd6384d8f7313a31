"""Describe all that shapes a result, for `Translator.signature` and for a job's journal."""

import dataclasses
import hashlib
from collections.abc import Iterable

import msgspec

from jaxdebias.markup.keep import compile_patterns
from jaxdebias.search.terms.digest import code_digest
from jaxdebias.translate.options import Options
from jaxdebias.translate.pipeline import Pipeline
from jaxdebias.translate.profile.profile import shown

_WITHOUT_EFFECT = ("batch_size", "memory_budget", "details", "progress", "review")
_DESCRIBED_BY_OTHERS = ("preset", "source_lang", "target_lang")


def describe(pipeline: Pipeline) -> dict[str, str]:
    """The settings by name. Most options are left out while they have their default.

    Of the profile, it gives only what the user has set. The rest follows from the model.
    """
    options, framing, facts = pipeline.options, pipeline.direction.framing, pipeline.direction.facts
    hook, terms, predictor = options.logits_hook, options.terms, options.length_predictor
    is_utility = options.checked_method.awaits_metric
    overrides = pipeline.direction.profiler.overrides
    settings: dict[str, object] = {
        "dtype": facts.dtype,
        "from": framing.source_lang,
        "to": framing.target_lang,
        "prompt": framing.prompt and _digest(framing.prompt.encode()),
        "profile": shown(overrides) if overrides else None,
        "method": pipeline.method,
        "split": options.split,
        "protect": pipeline.protects or None,
        "glossary": pipeline.glossary and pipeline.glossary.digest(),
        "keep": _shown([(p.pattern, p.flags) for p in compile_patterns(options.keep or ())])
        or None,
        "beam_size": options.beam_size,
        "fast": options.fast or None,
        "repair": pipeline.repairs or None,
        "translation_memory": None if pipeline.memory is None else pipeline.memory.digest,
        "metric": pipeline.metric.signature if pipeline.metric and is_utility else None,
        "terms": ",".join(term.name for term in terms) or None,
        "code": code_digest(hook, terms, facts.vocab_size) if hook or terms else None,
        "length_predictor": predictor and _digest(msgspec.json.encode(predictor)),
        **{f"{name}_model": each.identity() for name, each in pipeline.rank.features.items()},
    }
    for field in dataclasses.fields(Options):
        value, is_new = getattr(options, field.name), field.name not in settings
        if is_new and field.name not in (*_WITHOUT_EFFECT, *_DESCRIBED_BY_OTHERS):
            settings[field.name] = None if repr(value) == repr(field.default) else _shown(value)
    return {name: str(value) for name, value in settings.items() if value is not None}


def _shown(value: object) -> object:
    """A function goes by its name, and a long list of texts, as for each line, by a digest."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        items = list(value)
        if any(isinstance(item, str | list | tuple) for item in items):
            return items if len(text := repr(items)) <= 200 else _digest(text.encode())
    return getattr(value, "__qualname__", value)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
