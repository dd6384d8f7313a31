"""Groups of flags that several commands share. A command takes each group as one argument."""

import dataclasses
import functools
import inspect
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from jaxdebias.cli import options
from jaxdebias.errors import JaxdebiasError
from jaxdebias.lists.formats.conventions import Conventions

if TYPE_CHECKING:
    from jaxdebias.features.neural_metric import NeuralMetric
    from jaxdebias.lists.nbest import NBest
    from jaxdebias.translate.translator import Translator


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each argument that is a dataclass, as flags in its place."""
    flags, groups = list[inspect.Parameter](), {}
    for name, parameter in inspect.signature(command).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = inspect.signature(parameter.annotation).parameters  # type: ignore[arg-type]
        flags += groups[name].values() if name in groups else [parameter]

    @functools.wraps(command)
    def run(**values: Any) -> None:
        for name, fields in groups.items():
            values[name] = command.__annotations__[name](**{f: values.pop(f) for f in fields})
        command(**values)

    keywords = [flag.replace(kind=flag.KEYWORD_ONLY) for flag in flags]
    vars(run)["__signature__"] = inspect.Signature(keywords)
    return run


@dataclasses.dataclass
class Loading:
    """How to load a model."""

    source_lang: options.SourceLang = None
    target_lang: options.TargetLang = None
    dtype: options.Dtype = "float32"
    revision: Annotated[str | None, Option(help="The hub's branch, tag or commit.")] = None
    devices: options.Devices = None
    shard: Annotated[bool, Option("--shard", help="Split the model over the devices.")] = False
    ensemble: Annotated[
        list[str] | None, Option(metavar="NAME_OR_DIR", help="A model to average with. Repeatable.")
    ] = None
    ensemble_weights: Annotated[
        str | None, Option(metavar="W,W", help="One for each model, that of --model first.")
    ] = None
    prompt: Annotated[
        str | None, Option(metavar="TEXT", help="For a language model, with {text} for the line.")
    ] = None
    profile: Annotated[
        str | None, Option(metavar="JSON", help="Fields of the model's profile, to set by hand.")
    ] = None

    @property
    def device_numbers(self) -> list[int] | None:
        return numbers(self.devices, int, "--devices")

    def load_metric(self, name: str) -> "NeuralMetric":
        from jaxdebias.features.neural_metric import NeuralMetric

        return NeuralMetric.from_pretrained(name, dtype=self.dtype, devices=self.device_numbers)

    def load(self, name: str, **more: Any) -> "Translator":
        from jaxdebias.translate.translator import Translator

        weights = numbers(self.ensemble_weights, float, "--ensemble-weights")
        more |= {"devices": self.device_numbers, "ensemble_weights": weights}
        more |= {"ensemble": self.ensemble or ()}
        try:
            more["profile"] = None if self.profile is None else json.loads(self.profile)
        except ValueError as error:
            example = """'{"coverage_weight": 0.3}'"""
            raise JaxdebiasError(f"--profile takes JSON, such as {example}: {error}") from None
        return Translator.from_pretrained(name, **vars(self) | more)


@dataclasses.dataclass
class OtherLists:
    """How to read another decoder's lists."""

    normalized_costs: Annotated[
        bool, Option("--normalized-costs", help="Scores are positive costs a token, as in Nematus.")
    ] = False
    length_penalty: Annotated[
        float | None, Option(help="That CTranslate2, Sockeye or OpenNMT-py ran with.")
    ] = None
    list_size: Annotated[int | None, Option(help="CTranslate2's num_hypotheses.")] = None
    log_base: Annotated[str | None, Option(help="Of fairseq's: e before 2020, and 2 since.")] = None
    length_offset: Annotated[
        float | None, Option(help="Sockeye's beta, or 5 for the wu penalty of OpenNMT-py and Eole.")
    ] = None
    join_subwords: Annotated[
        bool, Option("--join-subwords", help="Undo '@@ ' and '▁' in the lists.")
    ] = False

    @property
    def conventions(self) -> Conventions:
        return Conventions(*(getattr(self, name) for name in Conventions._fields))

    def refuse(self) -> None:
        """For a command that has been given no lists."""
        if self != OtherLists():
            raise JaxdebiasError("the options for other decoders' lists apply only to saved lists")

    def load(self, path: str, source: str | None, encoding: str) -> "NBest":
        from jaxdebias.files.reading import read_text
        from jaxdebias.lists.nbest import NBest
        from jaxdebias.runtime.caches import keep_compiled_programs

        keep_compiled_programs()
        nbest = NBest.load(path, encoding=encoding, **self.conventions._asdict())
        if source is not None:
            nbest = nbest.with_sources(read_text(source, encoding))
        return nbest.join_subwords() if self.join_subwords else nbest


def numbers(text: str | None, kind: type, flag: str) -> Any:
    try:
        return None if text is None else [kind(number) for number in text.split(",")]
    except ValueError:
        raise JaxdebiasError(f"{flag} takes numbers such as 2,1, not {text!r}") from None
