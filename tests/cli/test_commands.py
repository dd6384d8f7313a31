import json
import subprocess
import sys
from pathlib import Path

import pytest

import jaxdebias as jd
from jaxdebias.cli import main
from jaxdebias.scoring.method import as_method
from jaxdebias.translate.presets import PRESETS

QUICK = ["--beam", 4, "--max-length", 10, "--batch-size", 1]


def test_translate_then_rescore_gives_the_same_lines(run, model):
    text = "Good morning. Gate 12 is closed.\r\n\r\n  \nOK"
    first = run("translate", *model, *QUICK, "--nbest-out", "n.jsonl.gz", "--signature", stdin=text)
    assert first.status == 0
    assert [bool(line) for line in first.out.split("\n")] == [True, False, False, True, False]
    assert (
        f"|method:{as_method(PRESETS['default'].without_coverage)}|split:True|protect:True|beam_size:4|"
        in first.err
    )
    places = [(segment.id, segment.part) for segment in jd.NBest.load("n.jsonl.gz")]
    assert places == [(0, 0), (0, 1), (1, None), (2, None), (3, None)]
    assert run("rescore", "n.jsonl.gz").out == first.out


def test_an_empty_input_gives_an_empty_output(run, model):
    assert run("translate", *model) == (0, "", "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--beam", 100_000], "1 to 1,024"),
        (["--method", "lenght-norm"], "Did you mean length-norm"),
        (["--to", "frr"], "Did you mean fr"),
        (["--n-best", 2], "no effect without --nbest-out"),
        (["-i", "absent"], "cannot read absent"),
        (["--nbest-out", "nowhere/n"], "cannot write nowhere/n"),
        (["--nbest-out", "out"], "different places"),
        (["--ban", "Good morning"], "only single tokens"),
        (["--dtype", "bfloat8"], "bfloat16"),
    ],
)
def test_an_error_is_one_line_with_status_2_and_spares_the_output(run, model, arguments, message):
    Path("out").write_text("kept")
    result = run("translate", *model, "-o", "out", *arguments, stdin="OK")
    assert (result.status, result.err.count("\n"), Path("out").read_text()) == (2, 1, "kept")
    assert message in result.err


def test_score_lets_coverage_rerank_another_decoders_lists(run, model, tiny):
    Path("lists").write_text("0 ||| La maison ||| -1\n0 ||| La mai@@ son est ||| -2\n")
    Path("source").write_text("The house\n")
    assert "jaxdebias score" in run("rescore", "lists", "--method", "cp").err
    run(
        "score", *model, "--nbest", "lists", "--source", "source", "--join-subwords", "-o", "scored"
    )
    assert run("rescore", "scored", "--method", "cp").out == "La maison\n"
    second = jd.NBest.load("scored")[0].hypotheses[1]
    assert second.log_prob == pytest.approx(tiny.score("The house", "La maison est")[0].log_prob)
    assert second.features == {"original_log_prob": -2}

    pairs = run("score", *model, "--source", "source", "--target", "-", stdin="La maison est\n")
    assert json.loads(pairs.out)["hypotheses"][0]["log_prob"] == pytest.approx(second.log_prob)


@pytest.mark.parametrize(
    "command",
    [
        "score {model} --source short --target long",
        "fit-length {model} --source short --target long -o out",
        "train --source short --target long --valid-source short --valid-target short -o out",
        "rescore short --source long -o out",
        "evaluate short long -r short",
    ],
)
def test_a_blank_last_line_in_one_of_two_files_is_named_as_a_cause(run, model, command):
    Path("short").write_text("0 ||| a ||| -1\n")
    Path("long").write_text("a\n\n")
    result = run(*command.format(model=" ".join(map(str, model))).split())
    assert result.status == 2
    assert "has 1, long has 2. Only LF ends a line, and blank lines count" in result.err
    assert not Path("out").exists()


def test_markup_stays_text_and_a_newline_stays_on_its_line(run):
    text = "[red]<script>$x^$ =1+1\nmore"
    jd.NBest.from_lists([[text]], [[-1]], [[2]]).save("lists")
    assert run("rescore", "lists", "--method", "raw").out == text.replace("\n", " ") + "\n"


def test_a_saved_fit_and_the_moses_format(run):
    Path("lists").write_text("0 ||| a ||| -2\n0 ||| a b ||| -2.5\n1 ||| c d e f ||| -9\n")
    first = run(
        "rescore", "lists", "--save-fit", "fit", "--nbest-out", "m", "--nbest-format", "moses"
    )
    assert first.out == "a b\nc d e f\n"
    assert Path("m").read_text().startswith("0 ||| a b ||| F0= -2.5 Length= 3 ||| ")
    assert (
        run("rescore", "-", "--fit", "fit", stdin="0 ||| x ||| -1\n0 ||| x y ||| -3\n").out
        == "x y\n"
    )


def test_tune_prints_a_spec_that_rescore_takes(run):
    Path("lists").write_text("0 ||| a b ||| -3\n0 ||| a b c d e ||| -4.4\n")
    Path("reference").write_text("a b c d e\n")
    spec = run("tune", "lists", "--method", "gnmt", "-r", "reference").out.strip()
    assert run("rescore", "lists", "--method", spec).out == "a b c d e\n"
    assert "| lists (oracle) | 100.00" in run("evaluate", "--nbest", "lists", "-r", "reference").out


@pytest.mark.parametrize(
    ("method", "bleu_4", "bleu_200", "empty", "copied"),
    [
        ("raw", 32.82, 19.02, 36, 18),
        ("length-norm", 33.60, 31.93, 0, 13),
        ("c-hsr:regressor=linear,alpha=1", 33.49, 30.29, 7, 16),
        ("s-hsr:regressor=linear,alpha=1", 33.24, 32.38, 0, 12),
    ],
)
def test_figures_found_independently_on_ctranslate2s_lists(
    data, run, method, bleu_4, bleu_200, empty, copied
):
    stem = data / "nbest" / "t5-small.newstest2014.en-fr"
    for beam, bleu in ((4, bleu_4), (200, bleu_200)):
        best = run("rescore", f"{stem}.b{beam}.jsonl.gz", "--method", method).out
        report = run(
            "evaluate", "-r", f"{stem}.ref", "--source", f"{stem}.src", "--json", stdin=best
        )
        (system,) = json.loads(report.out)["systems"]
        assert system["bleu"]["value"] == pytest.approx(bleu, abs=0.05)
    assert (system["empty"], system["copied"]) == (empty, copied)


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [
        (["--help"], {"jax"}),
        (
            ["rescore", "-", "--method", "raw"],
            {"flax", "sacrebleu", "jaxdebias.display.page", "jaxdebias.lists.formats.moses"},
        ),
    ],
)
def test_a_command_imports_only_what_it_needs(arguments, absent):
    command = [sys.executable, "-X", "importtime", "-m", "jaxdebias", *arguments]
    record = '{"id": 0, "hypotheses": [{"text": "a", "log_prob": -1, "length": 2}]}'
    done = subprocess.run(command, input=record, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not absent & imported


def test_the_help_of_translate_has_every_option_in_a_section_and_the_common_ones_first(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["translate", "--help"])
    text = capsys.readouterr().out
    assert text.index("Common options:") < text.index("--dtype") < text.index("Sampling:")
    assert text.index("Sampling:") < text.index("--top-k") < text.index("Devices and hosts:")
    assert "Other options" not in text
