"""Methods, and the spec strings that name them, such as `cs:alpha=0.6 length-norm`."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from jaxdebias.errors import JaxdebiasError, unknown_name, warn
from jaxdebias.scoring import coverage, hsr, length
from jaxdebias.scoring.guard import Guard
from jaxdebias.scoring.mbr import MBR, Utility
from jaxdebias.scoring.stage import Formula, Stage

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
        Guard,
        MBR,
    )
}

DEFAULT_METHOD = "guard length-norm:search=true mbr:temperature=0.05"


@dataclass(frozen=True)
class Method:
    """Stages in order: a guard, scores, and MBR, each of them optional.

    At most one score steers the search, and the last one ranks the result.
    """

    stages: tuple[Stage, ...]

    def __post_init__(self) -> None:
        if any(isinstance(stage, Guard) for stage in self.stages[1:]):
            raise JaxdebiasError("guard acts on the stages after it, so give it once, and first")
        if any(isinstance(stage, MBR) for stage in self.stages[:-1]):
            raise JaxdebiasError("mbr weighs by the stage before it, so give it once, and last")

    @property
    def guard(self) -> Guard | None:
        return next((stage for stage in self.stages if isinstance(stage, Guard)), None)

    @property
    def mbr(self) -> MBR | None:
        return next((stage for stage in self.stages if isinstance(stage, MBR)), None)

    @property
    def scores(self) -> list[Stage]:
        return [stage for stage in self.stages if not isinstance(stage, Guard | MBR)]

    @property
    def in_search(self) -> "Method":
        """The stages that decide what the search finds."""
        guards = [self.guard] if self.guard and self.guard.search else []
        return Method((*guards, self.steering))

    @property
    def steering(self) -> Formula:
        steering = [s for s in self.stages if isinstance(s, Formula) and s.search]
        if len(steering) > 1:
            raise JaxdebiasError(
                f"only one stage can steer the search, but {steering[0].name} and "
                f"{steering[1].name} both would. Give one of them search=false"
            )
        return steering[0].in_search() if steering else length.Raw()

    @property
    def reranker(self) -> Stage:
        return self.scores[-1] if self.scores else length.Raw()

    def with_predicted_lengths(self) -> "Method":
        stages = [
            s.replace(predicted=True) if isinstance(s, length.ExpectsLength) else s
            for s in self.stages
        ]
        for stage in (new for old, new in zip(self.stages, stages, strict=True) if new != old):
            _warn_of_unused_keys(stage)
        return Method(tuple(stages))

    def __str__(self) -> str:
        return " ".join(map(format_stage, self.stages))


MethodLike: TypeAlias = str | Stage | Method | Sequence[str | Stage]


def as_method(method: MethodLike) -> Method:
    if isinstance(method, Method):
        return method
    stages: list[Stage] = []
    for part in method if isinstance(method, list | tuple) else [method]:
        if not isinstance(part, str | Stage):
            raise JaxdebiasError(f"a method is a spec such as 's-hsr', or a stage, not {part!r}")
        stages += map(parse_stage, part.split()) if isinstance(part, str) else [part]
    if not stages:
        raise JaxdebiasError(f"the method is empty. Choose from: {', '.join(STAGES)}")
    chosen = Method(tuple(stages))
    for stage, later in itertools.pairwise(chosen.scores):
        if not getattr(stage, "search", False) and stage.name != "raw":
            warn(
                f"{stage.name} has no effect: it does not steer the search, and {later.name} "
                "starts again from the log-probability"
            )
    for stage in stages:
        _warn_of_unused_keys(stage)
    return chosen


def _warn_of_unused_keys(stage: Stage) -> None:
    for key in stage.unused:
        if getattr(stage, key) != stage.fields()[key].default:
            warn(f"{key} has no effect in {format_stage(stage)}")


def stage(name: str, /, **settings: Any) -> Stage:
    """A stage as an object, for wherever a spec is taken. Only this can give `mbr` a `utility`.

    >>> stage("gnmt", alpha=0.6) == parse_stage("gnmt:alpha=0.6")
    True
    """
    own = (
        {"utility": settings.pop("utility")}
        if name == "mbr" and callable(settings.get("utility"))
        else {}
    )
    texts = [f"{key}={value}" for key, value in settings.items() if value is not None]
    return parse_stage(f"{name}:{','.join(texts)}" if texts else name).replace(**own)


def parse_stage(spec: str) -> Stage:
    name, settings = split_stage(spec)
    fields = STAGES[name].fields()
    return STAGES[name](**{
        key: _parse_value(f"{name}: {key}", text, fields[key].type)
        for key, text in settings.items()
    })  # fmt: skip


def split_stage(spec: str) -> tuple[str, dict[str, str]]:
    """A stage's name, and the keys that its spec sets."""
    name, _, rest = spec.partition(":")
    if name not in STAGES:
        if "=" in name:
            raise JaxdebiasError(f"cannot read {spec!r}. Write name:key=value,... with no spaces")
        raise unknown_name("method", name, STAGES)
    settings: dict[str, str] = {}
    for setting in rest.split(",") if ":" in spec else []:
        key, equals, value = setting.partition("=")
        if not equals:
            raise JaxdebiasError(f"cannot read {spec!r}: expected key=value, not {setting!r}")
        if key not in STAGES[name].fields():
            raise unknown_name(f"{name} key", key, STAGES[name].fields())
        if key in settings:
            raise JaxdebiasError(f"{name}: {key} is given twice")
        settings[key] = value
    return name, settings


def format_stage(stage: Stage) -> str:
    """A spec with every weight and choice spelled out, so that it outlives a change of defaults."""
    settings = []
    for key, field in stage.fields().items():
        value = getattr(stage, key)
        if key in stage.unused:
            continue
        if field.metadata or key == "regressor" or value != field.default:
            value = getattr(value, "__name__", type(value).__name__) if callable(value) else value
            text = str(value).lower() if isinstance(value, bool) else str(value)
            settings.append(f"{key}={text.removesuffix('.0') if field.metadata else text}")
    return f"{stage.name}:{','.join(settings)}" if settings else stage.name


def _parse_value(label: str, text: str, kind: Any) -> Any:
    if kind is str:
        return text
    if kind == Utility | None:
        raise JaxdebiasError(f"{label} is a function, so give it in Python, to `jd.stage`")
    if kind is bool:
        if text.lower() not in ("true", "false"):
            raise JaxdebiasError(f"{label} must be true or false, not {text!r}")
        return text.lower() == "true"
    if kind is float:
        try:
            return float(text)
        except ValueError:
            raise JaxdebiasError(f"{label} must be a number, not {text!r}") from None
    if not re.fullmatch(r"-?[0-9]{1,18}", text):
        raise JaxdebiasError(f"{label} must be a whole number, not {text!r}")
    return int(text)
