"""Any two options have both their effects, or give an error that names the two."""

import dataclasses
import itertools
import random
import shutil
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import jax.numpy as jnp
import pytest

import jaxdebias as jd
from jaxdebias.translate.found_list import FoundList
from jaxdebias.translate.options import Options
from jaxdebias.translate.pipeline import Pipeline

pytestmark = pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")
STORED = Path(__file__).parents[1] / "stored" / "v1"
LINE = "  one two? Two one"
N, S = 20, 23  # The toy model writes little but the first of these letters, and never the second.


class Run(NamedTuple):
    result: jd.Translation
    lists: jd.NBest
    """With all their hypotheses."""
    searched_with: Options
    strategy: object
    """As the compiled search gets it."""
    found: list
    """The search's own lists, from which protection may drop faulty hypotheses."""
    without: Callable
    """Runs again without some keywords."""

    @property
    def tokens(self):
        return [tuple(f.tokens_of(row)) for f in self.found for row in range(len(f.tokens))]

    @property
    def sizes(self):
        return {len(found.tokens) for found in self.found}

    @property
    def words(self):
        return self.result.text.replace("?", " ").split()

    def all_words(self):
        return {word for s in self.lists for h in s.hypotheses for word in h.text.split()}


class Option(NamedTuple):
    keywords: dict
    has_effect: Callable
    program: str = ""
    """Options with a word here compile a search of their own."""


class Steps(jd.SearchTerm):
    def after_token(self, state, token, step):
        return state, -jnp.ones_like(step.log_prob)


def second_is_s(scores, context):
    return scores.at[..., S].add(20.0 * (context.position == 1)[:, None])


def repeats_no_pair(tokens):
    return len(set(itertools.pairwise(tokens))) == len(tokens) - 1


def has_a_runner_up(run):
    """Unless all samples are the same text."""
    has_choice = any(len({h.text for h in segment.hypotheses}) > 1 for segment in run.lists)
    return len(run.result.alternatives) == has_choice


def follows_quick(run):
    """A method overrides the preset's method, and a beam size or samples its beam."""
    options = run.searched_with
    has_method = run.lists[0].method.startswith("length-norm")
    return has_method or (options.preset and options.beam_size == 4)


def changes_the_samples(*names):
    return lambda run: (
        run.lists[0].sampled and sorted(run.tokens) != sorted(run.without(*names).tokens)
    )


CUTS = {"top_k": 3, "top_p": 0.95, "epsilon": 0.001}
OPTIONS = {
    "method": Option({"method": "gnmt"}, lambda run: run.lists[0].method.startswith("gnmt")),
    "preset": Option({"preset": "quick"}, follows_quick, "length-norm"),
    "split": Option({"split": False}, lambda run: len(run.lists) == 1),
    "protect": Option({"protect": False}, lambda run: not run.result.text.startswith(" ")),
    "keep": Option({"keep": ["Two"]}, lambda run: "Two" in run.result.text, "spans"),
    "glossary": Option({"glossary": {"one": "zwei"}}, lambda run: "zwei" in run.words, "spans"),
    "required": Option({"required": ["eins"]}, lambda run: "eins" in run.words, "spans"),
    "forbidden": Option({"forbidden": ["nn"]}, lambda run: "nn" not in run.all_words(), "phrases"),
    "target_prefix": Option({"target_prefix": "one"}, lambda run: run.words[0].startswith("one")),
    "length_predictor": Option(
        {"length_predictor": jd.LengthPredictor.load(STORED / "length.json")},
        lambda run: all(segment.expected_length for segment in run.lists),
    ),
    "translation_memory": Option(
        {"translation_memory": {"one two one?": "eins", "one two? Two one two": "eins"}},
        lambda run: bool(run.result.matches),
        "memory",
    ),
    "repair": Option({"repair": True}, lambda run: run.found[0].received is not None, "repair"),
    "details": Option({"details": True}, lambda run: len(run.result.details) == len(run.lists)),
    "beam_size": Option({"beam_size": 3}, lambda run: max(run.sizes) <= 3, "3"),
    "n_best": Option({"n_best": 2}, has_a_runner_up),
    "min_length": Option({"min_length": 8}, lambda run: min(map(len, run.tokens)) > 8),
    "max_length": Option({"max_length": 12}, lambda run: max(map(len, run.tokens)) <= 12),
    "no_repeat_ngram_size": Option(
        {"no_repeat_ngram_size": 2}, lambda run: all(map(repeats_no_pair, run.tokens))
    ),
    "banned_tokens": Option({"banned_tokens": [N]}, lambda run: N not in sum(run.tokens, ())),
    "logits_hook": Option(
        {"logits_hook": second_is_s}, lambda run: (S,) in [row[1:2] for row in run.tokens], "hook"
    ),
    "terms": Option(
        {"terms": [Steps(name="steps", weight=0.01)]},
        lambda run: all("steps" in (s.hypotheses[0].features or ()) for s in run.lists),
        "term",
    ),
    # The toy model seldom ends a sentence, so a test below shows these two on a real one.
    "stop": Option({"stop": "optimal"}, lambda run: run.strategy.enough_finished is None, "stop"),
    "patience": Option(
        {"patience": 3}, lambda run: run.strategy.enough_finished == 3 * run.strategy.beam_size
    ),
    # The toy model has too few tokens to leave any out. `test_fast_mode.py` shows the effect.
    "fast": Option({"fast": True}, lambda run: run.searched_with.fast),
    "samples": Option(
        {"samples": 4},
        lambda run: run.lists[0].sampled and run.sizes == {4},
        "samples",
    ),
    "seed": Option({"samples": 4, "seed": 1}, changes_the_samples("seed"), "samples"),
    "temperature": Option(
        {"samples": 4, "temperature": 0.3}, changes_the_samples("temperature"), "samples"
    ),
    "cuts": Option(
        {"samples": 4, **CUTS},
        changes_the_samples(*CUTS),
        "cuts",
    ),
}
NEVER_CHANGE_A_RESULT = {"progress", "batch_size", "memory_budget"}
HAVE_TESTS_OF_THEIR_OWN = {"exact", "metric", "review"}
"""Exact search refuses most other options, and the other two load a second model."""
CROWD = {"keep", "glossary", "required", "translation_memory"}
"""Three spans leave too little of the short line for an entry to match."""
SAMPLING = ["samples", "seed", "temperature", "cuts"]
REFUSED = [
    ("keep", "protect"),
    *itertools.product(["stop"], ["preset", "patience", "logits_hook", "terms"]),
    *itertools.product(["beam_size", "stop", "patience", "fast", "repair"], SAMPLING),
]


@pytest.fixture(scope="module")
def translate(tmp_path_factory):
    """Runs the stored toy model, which has one layer. Two of its tokens become `?` and `T`."""
    folder = shutil.copytree(STORED / "run", tmp_path_factory.mktemp("toy") / "run")
    vocabulary = folder / "vocab.json"
    vocabulary.write_bytes(
        vocabulary.read_bytes().replace(b'"tw"', b'"?"').replace(b'"zw"', b'"T"')
    )
    toy = jd.Translator.from_pretrained(folder, source_lang="en", target_lang="de")
    translations, init, seen, founds = Pipeline.translations, FoundList.__init__, [], []

    def watched(pipeline, parts, nbest):
        engine = pipeline.search.engine
        seen[:], founds[:] = (nbest, engine.options, engine.rules.strategy, [*founds]), []
        return translations(pipeline, parts, nbest)

    def noted(self, segment, found, *rest):
        founds.append(found)
        init(self, segment, found, *rest)

    def run(keywords):
        usual = {} if "preset" in keywords else {"method": "raw", "beam_size": 4}
        usual = {k: v for k, v in usual.items() if k != "beam_size" or "samples" not in keywords}
        result = toy.translate(LINE, batch_size=1, **usual | keywords)
        return Run(result, *seen, lambda *out: run({k: keywords[k] for k in keywords.keys() - out}))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Pipeline, "translations", watched)
        patch.setattr(FoundList, "__init__", noted)
        patch.setattr(Options, "kept", None)
        yield lambda *names: run({k: v for n in names for k, v in OPTIONS[n].keywords.items()})


def go_together(one, other):
    return (one, other) not in REFUSED and (other, one) not in REFUSED


def combinations():
    """Each pair by itself, except that those which would each compile a search share a few."""
    pairs = [pair for pair in itertools.combinations(OPTIONS, 2) if go_together(*pair)]
    costly = [pair for pair in pairs if len({OPTIONS[name].program for name in pair} - {""}) == 2]
    yield from (pair for pair in pairs if pair not in costly)
    rng, names = random.Random(0), sorted({name for pair in costly for name in pair})
    while costly:
        group = list(costly[0])
        for name in rng.sample(names, len(names)):
            is_crowded = {*group, name} >= CROWD
            if name not in group and not is_crowded and all(go_together(name, o) for o in group):
                group.append(name)
        costly = [pair for pair in costly if not set(pair) <= set(group)]
        yield tuple(group)


def test_every_option_is_tried():
    tried = {name for option in OPTIONS.values() for name in option.keywords}
    fields = {field.name for field in dataclasses.fields(Options)}
    untried = NEVER_CHANGE_A_RESULT | HAVE_TESTS_OF_THEIR_OWN
    assert fields - tried == {"source_lang", "target_lang", *untried}


def test_no_effect_shows_without_its_option(translate):
    plain = translate()
    assert [name for name, option in OPTIONS.items() if option.has_effect(plain)] == []


def test_options_that_go_together_all_have_their_effect(translate):
    lost = []
    for names in combinations():
        with warnings.catch_warnings(record=True, action="always") as caught:
            run = translate(*names)
        # With both kinds of span, the short line may leave a phrase no place, which is then said.
        is_said = any("phrase could not be placed" in str(each.message) for each in caught)
        if is_said and {"keep", "glossary", "required"} <= set(names):
            names = tuple(name for name in names if name != "required")
        lost += [(name, names) for name in names if not OPTIONS[name].has_effect(run)]
    assert not lost, str(lost)


def test_the_stopping_rules_change_when_a_real_search_ends(t5_small):
    def steps(**options):
        (segment,) = t5_small.search("The house is small.", beam_size=4, **options)
        return len(segment.step_rewards)

    assert steps(patience=0.25) < steps() < steps(patience=5)
    assert steps(patience=0.25) < steps(stop="optimal")
    reward = {"method": "bounded-reward:search=true,ratio=4"}  # A longer output may still win.
    assert steps(stop="optimal", **reward) != steps(**reward)


@pytest.mark.parametrize("pair", REFUSED, ids="+".join)
def test_the_others_give_an_error_that_names_both(translate, pair):
    with pytest.raises(jd.JaxdebiasError) as caught:
        translate(*pair)
    assert all(next(iter(OPTIONS[name].keywords)) in str(caught.value) for name in pair)
