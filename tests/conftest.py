# ruff: noqa: E402  # The settings and the hook must come before the imports that they affect.
import os
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

# JAX reads these when it loads.
os.environ.setdefault("JAX_NUMPY_RANK_PROMOTION", "raise")
if not os.environ.get("JAXDEBIAS_SLOW"):  # Most tests spend their time compiling tiny programs.
    # The older emitters compile them in under half the time. XLA aborts on a flag that it lacks.
    older = " --xla_cpu_use_fusion_emitters=false" * version("jaxlib").startswith("0.10.")
    os.environ.setdefault("XLA_FLAGS", f"--xla_backend_optimization_level=0{older}")
os.environ.setdefault("JAXDEBIAS_CACHE", str(Path(tempfile.gettempdir()) / "jaxdebias-tests"))

from jaxtyping import install_import_hook

SHAPE_CHECKED = (
    "regression models.attention models.encoder_decoder kernels models.layers "
    "models.products models.transformer models.tree_cache "
    "search.strategies.beam search.proposing search.step search.token_scores"
)
if sys.version_info < (3, 15):  # There, the hook of jaxtyping 0.3.11 cannot import anything.
    install_import_hook([f"jaxdebias.{n}" for n in SHAPE_CHECKED.split()], "beartype.beartype")

import pytest

import jaxdebias as jd
from jaxdebias.runtime.caches import keep_compiled_programs
from tests.support import checkpoints

keep_compiled_programs()


@pytest.fixture(scope="session")
def data():
    """A folder of third-party test sets and lists, which the repository cannot hold."""
    folder = Path(os.environ.get("JAXDEBIAS_DATA", "data")).resolve()
    if not folder.is_dir():
        pytest.skip("JAXDEBIAS_DATA names no folder of third-party data")
    return folder


@pytest.fixture(scope="session")
def students():
    """A folder with two of Firefox's models, in `enpt/` and `pten/`."""
    folder = Path(os.environ.get("JAXDEBIAS_STUDENTS", "students")).resolve()
    if not folder.is_dir():
        pytest.skip("JAXDEBIAS_STUDENTS names no folder of Firefox's models")
    return folder


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """`saved(family)` is a small checkpoint that `transformers` has created and saved."""
    made = {}

    def make(family):
        if family not in made:
            made[family] = checkpoints.save(family, tmp_path_factory.mktemp(family))
        return made[family]

    return make


@pytest.fixture(scope="session")
def tiny(saved):
    return jd.Translator.from_pretrained(saved("t5").folder, source_lang="en", target_lang="fr")


@pytest.fixture(scope="session")
def t5_small():
    return jd.Translator.from_pretrained("google-t5/t5-small", source_lang="en", target_lang="fr")
