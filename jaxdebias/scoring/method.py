"""Methods, and the spec strings that name them, such as `cs:alpha=0.6 length-norm`."""

import itertools
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from jaxdebias.errors import JaxdebiasError, unknown_name, warn
from jaxdebias.scoring import coverage, hsr, length, mbr
from jaxdebias.scoring.guard import Guard
from jaxdebias.scoring.mbr import MBR, Utility
from jaxdebias.scoring.stage import Formula, Role, Stage
from jaxdebias.scoring.weighted import Add, OwnStage

STAGES: dict[str, type[Stage]] = {
    stage.name: stage
    for stage in (
        length.Raw,
        length.LengthNorm,
        length.GNMT,
        length.WordReward,
        length.BoundedReward,
        length.AdaptiveReward,
        length.BPNorm,
        coverage.CoveragePenalty,
        coverage.CoverageScore,
        coverage.NormalizedPenalty,
        coverage.NormalizedScore,
        coverage.NormalizedPenaltyAndScore,
        hsr.SentenceHSR,
        hsr.CorpusHSR,
        Add,
        Guard,
        MBR,
    )
}

WITHOUT_COVERAGE = "guard length-norm:search=true"
DEFAULT_METHOD = f"{WITHOUT_COVERAGE} cs:alpha=0.5,beta=0.3,search=false"
"""The default for `t5-small`. Coverage makes a model with no length bias run long."""


@dataclass(frozen=True)
class Method:
    """Stages in order: a guard, scores, additions to the last score, and MBR. Each is optional.

    At most one score steers the search, and the last one ranks the result.
    """

    stages: tuple[Stage, ...]

    def __post_init__(self) -> None:
        for stage, later in itertools.pairwise(self.stages):
            if later.role is Role.FILTER:
                raise JaxdebiasError(
                    f"{later.name} acts on the stages after it, so give it once, and first"
                )
            if stage.role is Role.DECIDE:
                raise JaxdebiasError(
                    f"{stage.name} weighs by the stage before it, so give it once, and last"
                )
            if stage.role is Role.ADJUST and later.role is Role.SCORE:
                raise JaxdebiasError(
                    f"{later.name} would start again from the log-probability, "
                    f"so put it before {stage}"
                )

    def having(self, role: Role) -> list[Any]:
        return [stage for stage in self.stages if stage.role is role]

    @cached_property
    def guard(self) -> Guard | None:
        return next(iter(self.having(Role.FILTER)), None)

    @cached_property
    def search_score(self) -> Formula:
        """The formula by which the search ranks its prefixes."""
        steering = [stage for stage in self.having(Role.SCORE) if stage.steers]
        if len(steering) > 1:
            raise JaxdebiasError(
                f"only one stage can steer the search, but {steering[0].name} and "
                f"{steering[1].name} both would. Give one of them search=false"
            )
        return steering[0].in_search() if steering else length.Raw()

    @cached_property
    def in_search(self) -> "Method":
        """The stages that decide what the search finds."""
        return Method((*(s for s in self.having(Role.FILTER) if s.steers), self.search_score))

    @cached_property
    def rerankers(self) -> tuple[Stage, ...]:
        """The last score, and the stages that build on it."""
        last_score = [length.Raw(), *self.having(Role.SCORE)][-1]
        return last_score, *self.having(Role.ADJUST), *self.having(Role.DECIDE)

    @cached_property
    def after_search(self) -> "Method":
        """The stages that decide the order of what was found."""
        return Method((*self.having(Role.FILTER), *self.rerankers))

    @property
    def up_to_its_scores(self) -> "Method":
        """The method without its additions and MBR."""
        return Method(tuple(s for s in self.stages if s.role <= Role.SCORE) or (length.Raw(),))

    @property
    def needs_all_lists(self) -> bool:
        return any(stage.needs_all_lists for stage in self.rerankers)

    @property
    def reads_texts(self) -> bool:
        return any(stage.role in (Role.FILTER, Role.DECIDE) for stage in self.stages)

    @property
    def can_be_fitted(self) -> bool:
        """Whether it is linear C-HSR, whose fit can be saved and applied to other lists."""
        first, *later = self.rerankers
        is_linear = first.needs_all_lists and getattr(first, "regressor", None) == "linear"
        return is_linear and not any(stage.needs_all_lists for stage in later)

    @property
    def awaits_metric(self) -> bool:
        """Whether it has `mbr:utility=metric`, for which `with_utility` must supply a metric."""
        return any(stage.utility is mbr.metric for stage in self.having(Role.DECIDE))

    def with_utility(self, utility: Utility) -> "Method":
        *earlier, last = self.stages
        return Method((*earlier, last.replace(utility=utility)))

    def without_steering(self) -> "Method":
        """Return the same stages, acting only on the finished lists, as they do for samples."""
        return Method(tuple(s.replace(search=False) if s.steers else s for s in self.stages))

    def with_predicted_lengths(self) -> "Method":
        stages = list(self.stages)
        for place, stage in enumerate(stages):
            if isinstance(stage, length.ExpectsLength) and not stage.predicted:
                stages[place] = stage.replace(predicted=True)
                _warn_of_unused_keys(stages[place])
        return Method(tuple(stages))

    def warn_of_idle_scores(self, steered: Collection[str]) -> None:
        """Warn of each score that does not rank the list, unless its name is in `steered`."""
        for score, later in itertools.pairwise(self.having(Role.SCORE)):
            if score.name in (*steered, "raw"):
                continue
            advice = f"Give '{Method(tuple(s for s in self.stages if s is not score))}'"
            if isinstance(later, hsr.HSR) and later.of == "log_prob":
                stages = (s.replace(of="score") if s is later else s for s in self.stages)
                advice += f", or to build on {score.name}, '{' '.join(map(str, stages))}'"
            tense = "did not steer the search for these lists" if score.steers else "does not steer"
            warn(
                f"{score.name} has no effect: it {tense}, and {later.name} starts again from the "
                f"log-probability. {advice}"
            )

    @property
    def spec(self) -> str:
        """The method's text, which `as_method` accepts even if a stage holds a user's function."""
        functions = (vars(s).get("function") or vars(s).get("utility") for s in self.stages)
        if all(function in (None, mbr.metric) for function in functions):
            return str(self)
        spec = _Spec(self)
        spec.stages = self.stages
        return spec

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        return " ".join(map(str, self.stages))


class _Spec(str):
    """The text of a method that names a user's function, with the stages that it stands for."""

    stages: tuple[Stage, ...]


MethodLike: TypeAlias = str | Stage | Method | Sequence[str | Stage]


def as_method(method: MethodLike, *, for_tuning: bool = False) -> Method:
    """Parse a spec or collect stages. With `for_tuning`, the weights of `add` may be left open."""
    if isinstance(method, Method):
        return method
    stages: list[Stage] = []
    for part in method if isinstance(method, list | tuple) else [method]:
        if not isinstance(part, str | Stage):
            raise JaxdebiasError(f"a method is a spec such as 's-hsr', or a stage, not {part!r}")
        if isinstance(part, _Spec):
            stages += part.stages
        else:
            stages += map(stage, part.split()) if isinstance(part, str) else [part]
    if not stages:
        raise JaxdebiasError(f"the method is empty. Choose from: {', '.join(STAGES)}")
    chosen = Method(tuple(stages))
    chosen.warn_of_idle_scores([each.name for each in stages if each.steers])
    for each in stages:
        _warn_of_unused_keys(each)
        if (unset := getattr(each, "unset", ())) and not for_tuning:
            raise JaxdebiasError(
                f"add: {unset[0]} needs a weight, as in add:{unset[0]}=0.5. `tune` finds one"
            )
    return chosen


def _warn_of_unused_keys(stage: Stage) -> None:
    for key in stage.unused:
        if getattr(stage, key) != stage.fields()[key].default:
            warn(f"{key} has no effect in {stage}")


def stage(name: str | Callable[..., Any], /, **settings: Any) -> Stage:
    """Make one stage as an object, to use wherever a spec is taken.

    Args:
        name: Such as `s-hsr`, or one stage's whole spec. Or a jittable function of your own, which
            maps `Candidates` and the settings, as keywords, to new scores.
        settings: The keys of its spec, or your function's weights. Only this way can `mbr` be given
            a `utility` function. For `add`, a weight of None is left to `tune`.

    Returns:
        The stage. It prints as its spec.

    Raises:
        JaxdebiasError: For an unknown name or key, or a value that the key does not allow.

    >>> stage("gnmt", alpha=0.6) == stage("gnmt:alpha=0.6")
    True
    """
    if isinstance(name, str):
        name, in_spec = split_stage(name)
        if twice := sorted(in_spec.keys() & settings):
            raise JaxdebiasError(f"{name}: {twice[0]} is given twice")
        settings = in_spec | settings
    made = _stage_of(name, settings)
    vars(made)["given"] = frozenset(key for key, value in settings.items() if value is not None)
    return made


def _stage_of(name: str | Callable[..., Any], settings: dict[str, Any]) -> Stage:
    given = {key: value for key, value in settings.items() if value is not None}
    if callable(name) or name == Add.name:
        weights = {k: _as_type(float, given.get(k, 0), f"the weight {k}") for k in settings}
        if callable(name):
            return OwnStage(function=name).with_weights(weights)
        if not weights:
            raise JaxdebiasError("add needs features and their weights, as in add:qe=0.5,lm=-0.1")
        return Add(unset=tuple(key for key in settings if key not in given)).with_weights(weights)
    if name not in STAGES:
        raise unknown_name("method", name, STAGES)
    fields = STAGES[name].fields()
    if unknown := [key for key in settings if key not in fields]:
        raise unknown_name(f"{name} key", unknown[0], fields)
    values = {key: _as_type(fields[key].type, given[key], f"{name}: {key}") for key in given}
    return STAGES[name](**values)


def split_stage(spec: str) -> tuple[str, dict[str, str | None]]:
    """Split one stage's spec into its name and the values of its keys."""
    name, _, rest = spec.partition(":")
    if "=" in name:
        raise JaxdebiasError(f"cannot read {spec!r}. Write name:key=value,... with no spaces")
    settings: dict[str, str | None] = {}
    for setting in rest.split(",") if ":" in spec else []:
        key, equals, value = setting.partition("=")
        if not (equals or (key and name == Add.name)):
            raise JaxdebiasError(f"cannot read {spec!r}: expected key=value, not {setting!r}")
        if key in settings:
            raise JaxdebiasError(f"{name}: {key} is given twice")
        settings[key] = value if equals else None
    return name, settings


def _as_type(kind: Any, value: Any, label: str) -> Any:
    """Convert a key's value, which may be text from a spec, to its field's type."""
    text = str(value)
    if kind is str:
        return text
    if kind == Utility | None:
        if callable(value) or text == "metric":
            return value if callable(value) else mbr.metric
        raise JaxdebiasError(f"{label} is `metric`, or a function to give in Python, to `jd.stage`")
    if kind is bool:
        if text.lower() not in ("true", "false"):
            raise JaxdebiasError(f"{label} must be true or false, not {text!r}")
        return text.lower() == "true"
    if kind in (float, float | None):
        try:
            return float(text)
        except ValueError:
            raise JaxdebiasError(f"{label} must be a number, not {text!r}") from None
    if not re.fullmatch(r"-?[0-9]{1,18}", text):
        raise JaxdebiasError(f"{label} must be a whole number, not {text!r}")
    return int(text)
