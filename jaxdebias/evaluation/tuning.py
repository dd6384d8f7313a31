"""Choose a method's weights on a development set."""

import functools
import itertools
import math
import re
import tempfile
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxdebias.errors import JaxdebiasError, warn
from jaxdebias.evaluation.feature_weights import candidates_for
from jaxdebias.evaluation.grid import Point, grid_search
from jaxdebias.evaluation.metrics import Metrics, References
from jaxdebias.evaluation.objective import Objective, OwnMetric, resolved
from jaxdebias.evaluation.report import sources_of
from jaxdebias.evaluation.searches import saved_search, search_for, winners
from jaxdebias.files.reading import FilePath
from jaxdebias.lists.nbest import NBest
from jaxdebias.scoring.method import Method, MethodLike, as_method, split_stage
from jaxdebias.scoring.method import stage as make_stage
from jaxdebias.scoring.stage import Range, Role, Stage
from jaxdebias.scoring.weighted import Add, OwnStage

if TYPE_CHECKING:
    from jaxdebias.translate.translator import Translator


@dataclass(frozen=True)
class Tuned:
    """What `tune` found: the best spec, with its score."""

    spec: str
    """`rescore` and `translate` take it, even if it names a function of your own."""
    score: float
    signature: str
    """The signature of the metric."""
    trials: dict[str, float] = field(repr=False)
    """Every spec that was tried, with its score."""
    method: tuple[Stage, ...] = field(default=(), repr=False, compare=False)
    """The stages themselves."""

    def records(self) -> list[dict[str, Any]]:
        """Flatten the trials, as for `pandas.DataFrame(tuned.records())`.

        Returns:
            One dict for each, with its `spec`, its `score`, and each weight as `stage.key`.
        """
        trials = self.trials.items()
        return [{"spec": spec, "score": score, **weights_in(spec)} for spec, score in trials]


def weights_in(spec: str) -> dict[str, float]:
    """Return the numbers that a spec sets, each under the name `stage.key`."""
    return {
        f"{name}.{key}": float(value or 0)
        for name, settings in map(split_stage, spec.split())
        for key, value in settings.items()
        if re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?", value or "")
    }


def tune(
    method: MethodLike,
    data: NBest | Sequence[str],
    references: References,
    *,
    translator: "Translator | None" = None,
    metric: FilePath | OwnMetric = "bleu",
    target_lang: str | None = None,
    tokenize: str | None = None,
    lowercase: bool = False,
    work_dir: FilePath | None = None,
    on_trial: Callable[[str, float], None] | None = None,
    **search_options: Any,
) -> Tuned:
    """Find the weights that `method` leaves open, one stage after another.

    The weights of `add` are found together, by MERT. The others are found on a grid.

    Args:
        method: A spec, or stages. The keys that it sets stay as they are, except that the weights
            of your own stage start from there. `add:qe,lm` leaves both weights open.
        data: Saved lists, on which every stage is a reranker; or sources for `translator`, which
            decodes again for each setting of a stage that steers the search.
        references: One text for each line, or several such lists.
        translator: Decodes `data`, if that is sources.
        metric: `bleu`, `chrf`, a `NeuralMetric` or its name, or a function that maps lists of
            sources, hypotheses and references to one score for each. Their mean is then made as
            high as it can be, or for MetricX as low.
        target_lang: Chooses BLEU's tokenizer. By default, the script of the references does.
        tokenize: One of sacreBLEU's tokenizers, in place of the language's.
        lowercase: Ignore case in BLEU.
        work_dir: Keeps the decoded lists, so that a stopped run resumes.
        on_trial: Called with each spec and its score.
        search_options: For `Translator.search`, such as `beam_size`.

    Returns:
        The best spec, its score, and every trial.

    Raises:
        JaxdebiasError: For a bad method, or data that does not match the references.
    """
    if lowercase and metric != "bleu":
        warn("lowercase has no effect: it applies only to BLEU")
    chosen = as_method(method, for_tuning=True)
    scoring: dict = {"target_lang": target_lang, "tokenize": tokenize, "lowercase": lowercase}
    if isinstance(data, NBest):
        if translator or work_dir or search_options:
            raise JaxdebiasError("saved lists need no model, work folder or search options")
        if len(chosen.having(Role.SCORE)) > 1:
            raise JaxdebiasError("on saved lists only the last score counts, so give no other")
        metrics = Metrics(references, lines=len(data.lines()), **scoring)
        metrics.warn_of_tokenized(data.best_texts())
        objective = Objective(resolved(metric), metrics, sources_of(data))
        return tune_on(lambda _: data, chosen, objective, on_trial, steers=False)
    if translator is None:
        raise JaxdebiasError("tuning needs saved lists, or sources and a model to decode them")
    metrics = Metrics(references, lines=len(data), **scoring)
    with tempfile.TemporaryDirectory() as scratch:

        @functools.lru_cache(maxsize=1)
        def lists_for(search: Method) -> NBest:
            folder = Path(work_dir or scratch)
            return saved_search(translator, data, folder, method=search, **search_options)

        return tune_on(lists_for, chosen, Objective(resolved(metric), metrics, data), on_trial)


def tune_on(
    lists_for: Callable[[Method], NBest],
    method: Method,
    objective: Objective,
    on_trial: Callable[[str, float], None] | None = None,
    *,
    steers: bool = True,
) -> Tuned:
    """Tune a method, given a function that finds the lists of a search."""
    stages = [stage if steers else _as_reranker(stage) for stage in method.stages]
    trials: dict[str, float] = {}

    def measure(earlier: Sequence[Stage], stage: Stage) -> float:
        trial = Method((*earlier, stage))
        if (spec := trial.spec) not in trials:
            totals = objective.statistics([*enumerate(winners(lists_for, trial))]).sum(axis=0)
            trials[spec] = objective.sign * float(objective.scores(totals))
            if on_trial:
                on_trial(spec, trials[spec])
        return objective.sign * trials[spec]

    for place, fixed in enumerate(stage.given for stage in method.stages):
        earlier, stage = stages[:place], stages[place]
        quality = functools.partial(measure, earlier)
        if isinstance(stage, Add) and stage.unset:
            lists = lists_for(search_for(Method((*earlier, stage))))
            stages[place] = max(candidates_for(stage, earlier, lists, objective), key=quality)
        elif isinstance(stage, OwnStage):
            stages[place] = _tune_own_stage(stage, quality)
        else:
            stages[place] = _tune_stage(stage, fixed, quality)
            _warn_of_bounds(stages[place], fixed)
    spec = Method(tuple(stages)).spec
    return Tuned(spec, trials[spec], objective.signature(), trials, tuple(stages))


def _tune_stage(stage: Stage, fixed: Collection[str], measure: Callable[[Stage], float]) -> Stage:
    """Tune on a grid. A combined stage starts from the best weights of its parts (Li et al.)."""
    centre: Point = {}
    for spec, keys in stage.parts.items():
        if set(keys.values()) <= set(fixed):
            continue
        part = make_stage(spec)
        inherited = {key: getattr(stage, key) for key in ("layer", "head") if key in part.fields()}
        pinned = {theirs: getattr(stage, ours) for theirs, ours in keys.items() if ours in fixed}
        part = part.replace(**inherited, **pinned)
        part = part if stage.steers else _as_reranker(part)
        part = _tune_stage(part, pinned, measure)
        centre |= {ours: getattr(part, theirs) for theirs, ours in keys.items()}
    free = _open_weights(stage, fixed)
    return stage.replace(**grid_search(lambda point: measure(stage.replace(**point)), free, centre))


def _open_weights(stage: Stage, fixed: Collection[str]) -> dict[str, Range]:
    return {key: span for key, span in stage.ranges().items() if key not in {*fixed, *stage.unused}}


def _warn_of_bounds(stage: Stage, fixed: Collection[str]) -> None:
    for key, allowed in _open_weights(stage, fixed).items():
        value = getattr(stage, key)
        for side, step in (("lower", -allowed.step), ("upper", allowed.step)):
            if not allowed.allows(round(value + step, 6)):
                warn(
                    f"tuning ended on the {side} bound of {stage.name}'s {key}, at {value:g}, so "
                    "the score may not have peaked. Another method may suit these data better"
                )


def _tune_own_stage(stage: OwnStage, measure: Callable[[Stage], float]) -> Stage:
    """Tune one weight at a time, around its value, in steps that halve from round to round."""
    measure(stage)
    for (share, reach), name in itertools.product(((0.5, 6), (0.25, 2), (0.125, 2)), stage.names):
        value = stage.weights[name]
        step = share * (abs(value) or 1)
        around = Range(value - reach * step, value + reach * step, step, low=-math.inf)
        best = grid_search(lambda point, s=stage: measure(s.with_weights(point)), {name: around})  # type: ignore[misc]
        stage = max(stage, stage.with_weights(best), key=measure)
    return stage


def _as_reranker(stage: Stage) -> Stage:
    return stage.replace(search=False) if "search" in stage.fields() else stage
