"""Searches that are kept in a folder, so that none runs twice and a stopped one resumes."""

import hashlib
import json
import math
import re
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxdebias.errors import JaxdebiasWarning
from jaxdebias.lists.nbest import NBest
from jaxdebias.lists.records import Segment
from jaxdebias.lists.reranking import rerank
from jaxdebias.scoring.coverage import CoveragePenalty
from jaxdebias.scoring.method import Method
from jaxdebias.scoring.weighted import Add

if TYPE_CHECKING:
    from jaxdebias.translate.translator import Translator

_FEWEST_LINES, _MOST_FILES = 100, 20


def search_for(method: Method) -> Method:
    """Return the search whose lists a method ranks. The rerankers' weights do not change it.

    Stages with a weight of 0 make it record the attention map and the match, if those are read.
    """
    stages = [*method.in_search.stages]
    if (chosen := method.rerankers[0].attention_map) and not method.search_score.attention_map:
        stages.append(CoveragePenalty(lam=0, layer=chosen[0], head=chosen[1]))
    if any("feature:match" in stage.needs for stage in method.rerankers):
        stages.append(Add().with_weights({"match": 0}))
    return Method(tuple(stages))


def winners(lists_for: Callable[[Method], NBest], method: Method) -> list[str]:
    """Return a method's output for each line, given a function that finds the lists of a search."""
    return NBest(rerank(lists_for(search_for(method)), method, None, keep=1)).best_texts()


def saved_search(
    translator: "Translator", sources: Sequence[str], folder: Path, **options: Any
) -> NBest:
    """Run `translator.search`, or load its lists from `folder`. They are saved in pieces."""
    stem, segments = search_file(translator, sources, folder, **options), list[Segment]()
    size = max(_FEWEST_LINES, math.ceil(len(sources) / _MOST_FILES))
    report = options.pop("progress", None)

    def progress(done: int, of: int) -> None:
        report(start + min(size, len(sources) - start) * done // of, len(sources))

    for start in range(0, len(sources), size):
        own, path = range(start, start + size), stem.with_suffix(f".{start}.jsonl.gz")
        if not path.exists():
            folder.mkdir(parents=True, exist_ok=True)
            # The other lines are left blank, so that these keep their numbers and their options.
            lines = [text if line in own else "" for line, text in enumerate(sources)]
            with warnings.catch_warnings():  # The faults are what is being measured.
                warnings.filterwarnings("ignore", "check the translation", JaxdebiasWarning)
                translator.search(lines, progress=report and progress, **options).save(path)
        segments += (segment for segment in NBest.load(path) if segment.id in own)
    return NBest(segments)


def search_file(
    translator: "Translator", sources: Sequence[str], folder: Path, **options: Any
) -> Path:
    """Return the stem of a search's files, which is a hash of the sources, model and options."""
    signature = re.sub(r"\|kernels:\w+", "", signature_of(translator, **options))
    identity = json.dumps([signature, list(sources)])  # Kernels change only the last digits.
    return folder / hashlib.sha256(identity.encode()).hexdigest()[:20]


def signature_of(translator: "Translator", **options: Any) -> str:
    """Call `translator.signature` with the defaults of `search`."""
    return translator.signature(**{"split": False, "protect": False, "method": "raw", **options})
