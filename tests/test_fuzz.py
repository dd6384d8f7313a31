"""Whatever our parsers are given, they return a result or raise our own error."""

import io
import os
import random
import tracemalloc
from contextlib import suppress

import pytest
import torch

import jaxdebias as jd
from jaxdebias.checkpoints.torch_pickle import read_state_dict
from jaxdebias.hub import reading
from jaxdebias.scoring.method import DEFAULT_METHOD, as_method

pytestmark = pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")

ROUNDS = 20_000 if os.environ.get("JAXDEBIAS_SLOW") else 300
SPLINTERS = [
    *'0-.e,:= \t\n\0|+[]{}"\\é²٣',
    *("|||", "nan", "inf", "1e999", "9" * 5000, "null", "true", "F0=", "Length= ", "\\ud800"),
]


def mutants(original):
    rng = random.Random(0)
    for _ in range(ROUNDS):
        data = original
        for _ in range(rng.randint(1, 3)):
            at, other = rng.randrange(len(data) + 1), rng.randrange(len(original))
            piece = rng.choice([rng.choice(SPLINTERS).encode(), original[other : other + 9], b""])
            data = data[:at] + piece + data[at + rng.choice([0, 1, 1, 4]) :]
        yield data


@pytest.mark.parametrize(
    "spec", [DEFAULT_METHOD, "cs:alpha=0.3,layer=-1,head=2 s-hsr:on=length+lm,seed=3"]
)
def test_a_spec_that_is_read_can_be_written_and_read_again(spec):
    read = []
    for mutant in mutants(spec.encode()):
        with suppress(jd.JaxdebiasError):
            read.append(str(as_method(mutant.decode(errors="replace"))))
    assert 0 < len(read) < ROUNDS
    assert [str(as_method(spec)) for spec in read] == read


@pytest.mark.parametrize(
    "text",
    [
        '{"id":0,"source":"a b","hypotheses":[{"text":"c","log_prob":-1.5,"length":2,'
        '"coverage":[0.5,0.1],"features":{"lm":-2}}]}\n',
        "0 ||| a b ||| F0= -1.5 Length= 3 ||| -0.5\n1 ||| c ||| WordScores= -1 -1 F0= -2 ||| -1\n",
        "0||| a b ||| d: 0 -1 lm: -4.1 ||| -2.5 ||| 0-0 1-1\n",
        "S-0\ta b\nH-0\t-0.5\tc d\nD-0\t-0.5\tc d\nP-0\t-0.5 -0.4 -0.6\n",
    ],
    ids=["native", "marian", "moses", "fairseq"],
)
def test_lists_that_are_read_can_be_saved_and_read_again(text, tmp_path):
    path, read = tmp_path / "lists", []
    for mutant in mutants(text.encode()):
        path.write_bytes(mutant)
        with suppress(jd.JaxdebiasError):
            read.append(jd.NBest.load(path))
    assert 0 < len(read) < ROUNDS
    for nbest in read:
        nbest.save(path)
        assert jd.NBest.load(path) == nbest


@pytest.mark.parametrize("as_zip", [True, False])
def test_a_damaged_bin_gives_tensors_or_names_the_file(as_zip, tmp_path):
    path, saved, sizes, errors = tmp_path / "pytorch_model.bin", io.BytesIO(), [], []
    torch.save({"w": torch.ones(2, 3).T}, saved, _use_new_zipfile_serialization=as_zip)
    for mutant in mutants(saved.getvalue()):
        path.write_bytes(mutant)
        try:
            with reading(path):
                sizes += [tensor.size for tensor in read_state_dict(path).values()]
        except jd.JaxdebiasError as error:
            errors.append(str(error))
    assert errors
    assert max(sizes, default=0) <= 6
    assert all(path.name in error for error in errors)


def test_a_huge_memo_index_takes_no_memory(tmp_path):
    (path := tmp_path / "weights.bin").write_bytes(
        b"\x80\x02Nr" + (10**7).to_bytes(4, "little") + b"."
    )
    tracemalloc.start()
    with pytest.raises(ValueError, match="not a PyTorch file"):
        read_state_dict(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10**7
