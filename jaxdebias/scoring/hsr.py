"""Half-sibling regression (Shi et al. 2021).

Length confounds the log-probability `s`, while true quality is nearly independent of it. So fit
`R(T) ~ s` to the candidates themselves, and rank by `s - alpha * R(T)`.
"""

import dataclasses
from collections.abc import Sequence
from functools import partial
from numbers import Real
from typing import ClassVar, Literal

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Shaped

from jaxdebias.errors import JaxdebiasError, check_count, unknown_name
from jaxdebias.regression import REGRESSORS
from jaxdebias.regression.problem import Problems, own_keys
from jaxdebias.scoring.candidates import Candidates, Scores, column, need_for
from jaxdebias.scoring.stage import Range, Role, Stage, weight

_ALPHAS = Range(0.1, 1.0, 0.1, high=1.0)
_DEFAULT_REGRESSORS = {"sentence": "mlp", "corpus": "linear"}


def hsr(
    log_probs: Shaped[ArrayLike, "sentence candidate"],
    lengths: Shaped[ArrayLike, "sentence candidate *confounder"],
    mask: Bool[ArrayLike, "sentence candidate"] | None = None,
    *,
    scope: Literal["sentence", "corpus"] = "sentence",
    regressor: str | None = None,
    alpha: float | Float[Array, ""] = 1.0,
    seed: int | Array = 0,
) -> Scores:
    """Subtract from log-probabilities, or any scores, the part that length explains.

    It works under `jit`, `vmap` and `grad`, and on sharded arrays. One list needs no sentence axis.
    `svr` has no gradient, and `knn` and `forest` have one only by the log-probabilities.

    Args:
        log_probs: Each candidate's summed log-probability, or another score such as a reward.
        lengths: Its length or, along a third axis, several confounders.
        mask: Which candidates are real. By default, all.
        scope: `sentence` fits each row on its own (S-HSR); `corpus` makes one fit (C-HSR).
        regressor: `linear`, `mlp`, `mlp-paper`, `knn`, `forest` or `svr`. By default, the paper's
            pick for the scope: `mlp` for `sentence` and `linear` for `corpus`.
        alpha: How much of the fit to remove, from 0 to 1.
        seed: For the regressors that are random. A row's draws depend only on it and on that row.

    Returns:
        The scores `s - alpha * R(T)`, and minus infinity where `mask` is false.

    Raises:
        JaxdebiasError: If the shapes differ, or the regressor cannot serve this scope.

    >>> scores = hsr([[-1.0, -1.5, -3.0]], [[1, 2, 3]], regressor="linear")
    >>> [round(score, 2) for score in scores[0].tolist()]
    [-0.17, 0.33, -0.17]
    """
    if scope not in _DEFAULT_REGRESSORS:
        raise unknown_name("scope", scope, _DEFAULT_REGRESSORS)
    if isinstance(alpha, Real) and not _ALPHAS.allows(float(alpha)):
        raise JaxdebiasError(f"alpha must be {_ALPHAS}, not {alpha!r}")
    y, x = jnp.asarray(log_probs), jnp.asarray(lengths)
    real = jnp.ones(y.shape, bool) if mask is None else jnp.asarray(mask, bool)
    if y.ndim == 1 and x.shape[:1] == real.shape == y.shape:
        batch = y[None], x[None], real[None]
        return hsr(*batch, scope=scope, regressor=regressor, alpha=alpha, seed=seed)[0]
    if y.ndim != 2 or x.shape[:2] != y.shape or x.ndim > 3 or real.shape != y.shape:
        raise JaxdebiasError(
            "log_probs, lengths and mask must share one shape [sentence, candidate], but have "
            f"{y.shape}, {x.shape} and {real.shape}"
        )
    name = regressor or _DEFAULT_REGRESSORS[scope]
    _check_regressor(name, scope, confounders=x.shape[2] if x.ndim == 3 else 1)
    debias, sharding = partial(_debias, scope=scope, regressor=name), jax.typeof(y).sharding
    if sharding.mesh.explicit_axes:  # The regressors leave their layout to the compiler.
        with jax.sharding.use_abstract_mesh(sharding.mesh):
            return jax.sharding.auto_axes(debias, out_sharding=sharding)(y, x, real, alpha, seed)
    return debias(y, x, real, alpha, seed)


@partial(jax.jit, static_argnames=("scope", "regressor"))
def _debias(
    y: Array, x: Array, mask: Array, alpha: Array, seed: Array, *, scope: str, regressor: str
) -> Scores:
    if not y.size:
        return y.astype(jnp.float32)
    problems = _as_problems(y, x, mask)
    chosen, key = REGRESSORS[regressor], jax.random.key(seed)
    if scope == "corpus":
        whole = jax.tree.map(lambda array: array.reshape(1, -1, *array.shape[2:]), problems)
        keys = key[None] if chosen.key_for_each else key
        fitted = chosen.fit(whole, keys, **chosen.large).reshape(mask.shape)
    else:
        fitted = chosen.fit(problems, own_keys(key, problems) if chosen.key_for_each else key)
    return _residuals(fitted, alpha, problems)


def _residuals(fitted: Scores, alpha: float | Array, problems: Problems) -> Scores:
    return jnp.where(problems.mask, problems.y - alpha * fitted, -jnp.inf)


def _as_problems(log_probs: Array, confounders: Array, mask: Array) -> Problems:
    """Set up one regression for each list. A score of minus infinity counts as padding."""
    dtype = jnp.promote_types(log_probs.dtype, jnp.float32)
    mask &= log_probs != -jnp.inf
    x = confounders.reshape(*mask.shape, -1).astype(dtype)
    y = log_probs.astype(dtype)
    return Problems(jnp.where(mask[..., None], x, 0), jnp.where(mask, y, 0), mask)


def _check_regressor(name: str, scope: str, confounders: int) -> None:
    if name not in REGRESSORS:
        raise unknown_name("regressor", name, REGRESSORS)
    if confounders > 1 and not REGRESSORS[name].several_inputs:
        able = " or ".join(other for other, r in REGRESSORS.items() if r.several_inputs)
        raise JaxdebiasError(f"the {name} regressor takes one confounder. For several, use {able}")
    if scope == "corpus" and not REGRESSORS[name].fits_corpus:
        raise JaxdebiasError(f"the {name} regressor fits single sentences only, so use s-hsr")


class HSR(Stage):
    """Remove from a score what the confounders explain.

    `on` names them, joined by `+`: `length`, `source_length` or feature columns. `of` names the
    score: `log_prob`, a feature column, or `score` for that of the stages before.
    """

    scope: ClassVar[Literal["sentence", "corpus"]]
    tie_tolerance = 1e-4  # With a flexible regressor and a narrow beam, every residual can be 0.
    alpha: float = weight(default=1.0, within=_ALPHAS)
    regressor: str = ""
    on: str = "length"
    of: str = "log_prob"
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(self.confounder_names):
            raise JaxdebiasError(f"{self.name}: on={self.on!r} holds an empty name")
        if self.of in ("", "length", "source_length", *self.confounder_names):
            raise JaxdebiasError(
                f"{self.name}: of names log_prob, score or a feature that is no confounder, "
                f"and not {self.of!r}"
            )
        _check_regressor(self.regressor, self.scope, len(self.confounder_names))
        check_count(f"{self.name}: seed", self.seed, 0, 2**31 - 1)

    @property
    def confounder_names(self) -> list[str]:
        return self.on.split("+")

    @property
    def needs(self) -> frozenset[str]:
        own = {"log_prob": None, "score": "earlier_score"}.get(self.of, need_for(self.of))
        return frozenset(filter(None, [own, *map(need_for, self.confounder_names)]))

    @property
    def role(self) -> Role:  # type: ignore[override]
        return Role.ADJUST if self.of == "score" else Role.SCORE

    @property
    def unused(self) -> frozenset[str]:
        return frozenset(() if REGRESSORS[self.regressor].random else {"seed"})

    def problems(self, candidates: Candidates) -> Problems:
        known = {"log_prob": candidates.log_prob, "score": candidates.earlier_score}
        scores = jnp.asarray(known[self.of] if self.of in known else column(candidates, self.of))
        confounders = jnp.stack([column(candidates, n) for n in self.confounder_names], axis=-1)
        is_known = ~(jnp.isnan(scores) | jnp.isnan(confounders).any(axis=-1))
        return _as_problems(scores, confounders, candidates.mask & is_known)

    def score(self, candidates: Candidates) -> Scores:
        confounders, scores, mask = self.problems(candidates)
        fit = partial(hsr, scope=self.scope, regressor=self.regressor, seed=self.seed)
        return fit(scores, confounders, mask, alpha=self.alpha)


class SentenceHSR(HSR):
    """One fit for each source sentence, on its own candidates."""

    name = "s-hsr"
    scope = "sentence"
    regressor: str = _DEFAULT_REGRESSORS[scope]

    def __post_init__(self) -> None:
        super().__post_init__()
        if "source_length" in self.confounder_names:
            raise JaxdebiasError(
                "s-hsr cannot regress on source_length: it fits each list on its own, and all "
                "candidates of a list have the same source. Leave it out, or use c-hsr"
            )


class CorpusHSR(HSR):
    """One fit to the candidates of all sentences. A line is a word reward that needs no tuning."""

    name = "c-hsr"
    scope = "corpus"
    needs_all_lists = True
    regressor: str = _DEFAULT_REGRESSORS[scope]

    def with_line(self, line: Sequence[float]) -> "FittedHSR":
        """Return this stage with a known line: an intercept, and a slope for each confounder."""
        return FittedHSR(alpha=self.alpha, on=self.on, of=self.of, line=tuple(line))


class FittedHSR(CorpusHSR):
    """Linear C-HSR once its line is known, so that it can rank any list on its own."""

    needs_all_lists = False
    line: tuple[float, ...] = dataclasses.field(default=(), metadata={"traced": True})

    @property
    def unused(self) -> frozenset[str]:
        return super().unused | {"line"}

    def score(self, candidates: Candidates) -> Scores:
        problems = self.problems(candidates)
        fitted = self.line[0] + (problems.x * jnp.array(self.line[1:])[None, None]).sum(axis=-1)
        return _residuals(fitted, self.alpha, problems)
