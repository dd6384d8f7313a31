"""The table of methods against beam sizes, as Shi et al. give it."""

import dataclasses
import functools
import itertools
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxdebias.display.escaping import printable
from jaxdebias.errors import JaxdebiasError, check_count
from jaxdebias.evaluation.metrics import Metrics, References
from jaxdebias.evaluation.objective import Objective, OwnMetric, resolved
from jaxdebias.evaluation.report import Report, Rows, evaluate, marked
from jaxdebias.evaluation.searches import saved_search, search_for, signature_of, winners
from jaxdebias.evaluation.tuning import tune_on
from jaxdebias.files.reading import FilePath
from jaxdebias.lists.nbest import NBest
from jaxdebias.runtime.progress import waiting
from jaxdebias.scoring.method import Method, MethodLike, as_method
from jaxdebias.text.lines import clean_lines

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from jaxdebias.translate.translator import Translator

_METHODS = ("raw", "length-norm", "gnmt", "bp-norm", "c-hsr", "s-hsr")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Comparison(Report):
    """What `compare` found: a `Report` with one system for each method at each beam.

    Attributes:
        specs: The spec with its weights, as `specs[method][beam]`.
        outputs: The output lines, as `outputs[method][beam]`.
        dev_lines: How many lines the weights were tuned on, or 0.
    """

    specs: dict[str, dict[int, str]]
    outputs: dict[str, dict[int, list[str]]] = dataclasses.field(repr=False)
    dev_lines: int

    def records(self) -> list[dict[str, Any]]:
        """Flatten the table, as for `pandas.DataFrame(comparison.records())`.

        Returns:
            One dict for each cell, with its `method`, `beam` and `spec`, and a report's figures.
        """
        cells = [(m, beam, spec) for m, own in self.specs.items() for beam, spec in own.items()]
        return [
            {"method": method, "beam": beam, "spec": spec} | figures
            for (method, beam, spec), figures in zip(cells, super().records(), strict=True)
        ]

    def _grid(self) -> dict[str, dict[int, dict[str, Any]]]:
        records = iter(self.records())
        return {name: {beam: next(records) for beam in own} for name, own in self.specs.items()}

    def _draw(self, measure: str, title: str, ax: "Axes | None") -> "Axes":
        from jaxdebias.display.charts import curves_by_beam, labelled_axes

        series = {m: {b: r[measure] for b, r in own.items()} for m, own in self._grid().items()}
        return curves_by_beam(labelled_axes(ax, "Beam size", title), series)

    def _for_paper(self, measures: Sequence[str] | None) -> Rows:
        grid, scores = self._grid(), ["bleu", "chrf", *(["metric"] if self.metric else [])]
        rows = [["Method", *(f"b = {beam}" for beam in next(iter(grid.values())))]]
        for key, title in self._titles(measures or scores).items():
            rows.append([title])
            rows += ([m, *(marked(r, key) for r in own.values())] for m, own in grid.items())
        return rows

    def _tables(self) -> list[Rows]:
        header, title, *bleu = self._for_paper(["bleu"])
        (rows,), specs = super()._tables(), ["Spec", *(r["spec"] for r in self.records())]
        details = [[*row, spec] for row, spec in zip(rows, specs, strict=True)]
        return [[title + header[1:], *bleu], details]

    def _caption(self) -> str:
        tuning = f" Open weights were tuned for each b, on {self.dev_lines:,} development lines."
        return f"{super()._caption()} b is the beam size.{tuning if self.dev_lines else ''}"

    def _notes(self) -> list[str]:
        return [self._caption(), *self._signatures()]


def compare(
    translator: "Translator",
    sources: Sequence[str],
    references: References,
    *,
    methods: Sequence[MethodLike] | Mapping[str, MethodLike] = _METHODS,
    beams: Sequence[int] = (4, 200),
    dev: tuple[Sequence[str], References] | None = None,
    metric: FilePath | OwnMetric | None = None,
    target_lang: str | None = None,
    tokenize: str | None = None,
    lowercase: bool = False,
    resamples: int = 1000,
    work_dir: FilePath | None = None,
    **search_options: Any,
) -> Comparison:
    """Score each method at each beam size, and test each cell against the first.

    It uses `Translator.search`. Methods that only rerank share one search for each beam.

    Args:
        translator: The model.
        sources: The test set's lines.
        references: One text for each line, or several such lists.
        methods: Specs or stages, or a dict of them by name. By default, the set of Shi et al.
        beams: The beam sizes.
        dev: Other sources and their references. The weights that a method leaves open are tuned
            on them for BLEU, at each beam. A stage that steers needs a search for each setting.
        metric: A further measure, as in `evaluate`.
        target_lang: If not the translator's own. It also chooses BLEU's tokenizer.
        tokenize: One of sacreBLEU's tokenizers, in place of that choice.
        lowercase: Ignore case in BLEU.
        resamples: For the bootstrap.
        work_dir: Keeps the lists, so that a stopped run resumes, and a later one reuses them.
        search_options: For `Translator.search`, such as `max_length`.

    Returns:
        The table, which prints as one.

    Raises:
        JaxdebiasError: For a bad method or beam, or line counts that differ, before any search.
    """
    if taken := sorted(search_options.keys() & {"method", "beam_size", "preset", "samples"}):
        raise JaxdebiasError(f"compare takes `methods` and `beams`, and no {taken[0]}")
    check_count("resamples", resamples, 1, 1_000_000)
    named = _named(methods, for_tuning=dev is not None)
    if not isinstance(beams, Iterable) or not 0 < len(beams := list(beams)) == len(set(beams)):
        raise JaxdebiasError("beams is a list of one size or more, each given once")
    options = search_options | {"target_lang": target_lang}
    cells = list(itertools.product(beams, named))
    for beam, name in cells:  # This checks each cell's options before any search.
        signature = signature_of(translator, method=named[name], beam_size=beam, **options)
    chosen, texts = None if metric is None else resolved(metric), {"test": clean_lines(sources)}
    scoring: dict = {"target_lang": target_lang, "tokenize": tokenize, "lowercase": lowercase}
    Metrics(references, lines=len(texts["test"]), **scoring)  # It checks the references.
    if dev is not None:
        if len(dev) != 2 or isinstance(dev[0], str):
            raise JaxdebiasError("dev is a pair: a list of sources, and their references")
        texts["dev"] = clean_lines(dev[0])
        objective = Objective("bleu", Metrics(dev[1], lines=len(texts["dev"]), **scoring), None)

    specs: dict[str, dict[int, str]] = {name: {} for name in named}
    outputs: dict[str, dict[int, list[str]]] = {name: {} for name in named}
    with tempfile.TemporaryDirectory() as scratch:

        @functools.lru_cache(maxsize=2)
        def lists(split: str, beam: int, search: Method) -> NBest:
            given = {"method": search, "beam_size": beam, "progress": wait.report} | options
            return saved_search(translator, texts[split], Path(work_dir or scratch), **given)

        for number, (size, name) in enumerate(cells, 1):
            beam, method = int(size), named[name]
            with waiting(f"{number} of {len(cells)}: {printable(name)}, beam {beam}") as wait:
                if dev is not None:
                    tuned = tune_on(functools.partial(lists, "dev", beam), method, objective)
                    method = Method(tuned.method)
                specs[name][beam] = method.spec
                outputs[name][beam] = winners(functools.partial(lists, "test", beam), method)

    systems = {f"{m} (b = {b})": lines for m, own in outputs.items() for b, lines in own.items()}
    report = evaluate(
        systems, references, sources=texts["test"], metric=chosen, resamples=resamples, **scoring
    )
    # Leave out the model's local folder, what varies between cells, and the model's profile.
    unneeded = r"(?<=^model:)/[^|@]*/|\|(method|beam_size|split|profile):[^|]*"
    report.signatures["Search"] = re.sub(unneeded, "", signature)
    dev_lines = len(texts.get("dev", ()))
    return Comparison(**vars(report), specs=specs, outputs=outputs, dev_lines=dev_lines)


def _named(
    methods: Sequence[MethodLike] | Mapping[str, MethodLike], *, for_tuning: bool
) -> dict[str, Method]:
    given, named = [methods] if isinstance(methods, str) else methods, {}
    for name, each in given.items() if isinstance(given, Mapping) else (("", m) for m in given):
        method = as_method(each, for_tuning=for_tuning)
        named[str(name or (each if isinstance(each, str) else method))] = method
        search_for(method)  # It refuses two scores that steer.
        if method.awaits_metric or any("feature:metric" in s.needs for s in method.stages):
            raise JaxdebiasError("compare scores by a metric, but cannot rank by one")
    if not 0 < len(named) == len(given):
        raise JaxdebiasError("give one method or more, and each once")
    return named
