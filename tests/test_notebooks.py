"""The notebooks run at a reduced size, in one process so that they share compiled programs."""

import json
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import jaxdebias as jd

FOLDER = Path(__file__).parent.parent / "notebooks"


@pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")
@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_and_draws_the_pictures_that_it_holds(path, t5_small, monkeypatch):
    monkeypatch.setenv("JAXDEBIAS_REDUCED", "1")
    monkeypatch.syspath_prepend(FOLDER)
    monkeypatch.setattr(jd.Translator, "from_pretrained", lambda *_, **__: t5_small)
    plt.switch_backend("agg")
    cells = [c for c in json.loads(path.read_bytes())["cells"] if c["cell_type"] == "code"]
    names = {}
    for cell in cells:
        exec("".join(cell["source"]), names)
    drawn = len(plt.get_fignums())
    plt.close("all")

    outputs = [output for cell in cells for output in cell["outputs"]]
    assert sum("image/png" in output.get("data", ()) for output in outputs) == drawn > 0
    assert all(output.get("name") != "stderr" for output in outputs)
