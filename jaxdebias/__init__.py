"""Machine translation in JAX, with a beam search that you can afford to widen.

The names below are the public interface. They load on first use, so that rescoring never imports
the model, and `jaxdebias --help` not even JAX.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

if TYPE_CHECKING:
    from jaxdebias.errors import JaxdebiasError as JaxdebiasError
    from jaxdebias.errors import JaxdebiasWarning as JaxdebiasWarning
    from jaxdebias.evaluation.report import Report as Report
    from jaxdebias.evaluation.report import evaluate as evaluate
    from jaxdebias.evaluation.tuning import Tuned as Tuned
    from jaxdebias.evaluation.tuning import tune as tune
    from jaxdebias.lists.fit import LinearFit as LinearFit
    from jaxdebias.lists.nbest import NBest as NBest
    from jaxdebias.lists.records import Hypothesis as Hypothesis
    from jaxdebias.lists.records import Segment as Segment
    from jaxdebias.scoring.candidates import Candidates as Candidates
    from jaxdebias.scoring.hsr import hsr as hsr
    from jaxdebias.scoring.method import stage as stage
    from jaxdebias.search.plain import PlainModel as PlainModel
    from jaxdebias.search.protocol import SearchModel as SearchModel
    from jaxdebias.search.protocol import StepOutput as StepOutput
    from jaxdebias.search.terms.controls import StepContext as StepContext
    from jaxdebias.search.terms.own import SearchStep as SearchStep
    from jaxdebias.search.terms.own import SearchTerm as SearchTerm
    from jaxdebias.training.train import Trained as Trained
    from jaxdebias.training.train import train as train
    from jaxdebias.translate.length_predictor import LengthPredictor as LengthPredictor
    from jaxdebias.translate.match import Match as Match
    from jaxdebias.translate.own_model import beam_search as beam_search
    from jaxdebias.translate.translation import Scored as Scored
    from jaxdebias.translate.translation import Translation as Translation
    from jaxdebias.translate.translator import Translator as Translator

_HOMES = {
    "Candidates": "scoring.candidates",
    "Hypothesis": "lists.records",
    "JaxdebiasError": "errors",
    "JaxdebiasWarning": "errors",
    "LengthPredictor": "translate.length_predictor",
    "LinearFit": "lists.fit",
    "Match": "translate.match",
    "NBest": "lists.nbest",
    "PlainModel": "search.plain",
    "Report": "evaluation.report",
    "Scored": "translate.translation",
    "SearchModel": "search.protocol",
    "SearchStep": "search.terms.own",
    "SearchTerm": "search.terms.own",
    "Segment": "lists.records",
    "StepContext": "search.terms.controls",
    "StepOutput": "search.protocol",
    "Trained": "training.train",
    "Translation": "translate.translation",
    "Translator": "translate.translator",
    "Tuned": "evaluation.tuning",
    "beam_search": "translate.own_model",
    "evaluate": "evaluation.report",
    "hsr": "scoring.hsr",
    "stage": "scoring.method",
    "train": "training.train",
    "tune": "evaluation.tuning",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
