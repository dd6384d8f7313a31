"""The public interface is a promise. `interface.txt` may gain names, but never lose one."""

import inspect
from pathlib import Path

import pytest
import typer

import jaxdebias as jd
from jaxdebias import plots
from jaxdebias.cli import app
from jaxdebias.scoring.method import STAGES
from jaxdebias.search.options import SearchOptions

PINNED = Path(__file__).with_name("interface.txt")


def call(name, function):
    signature = inspect.signature(function)
    bare = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else ...)
        for p in signature.parameters.values()
        if p.name != "self"
    ]
    return f"{name}{inspect.Signature(bare)}".replace("=Ellipsis", "=")


def of_class(name, cls):
    yield " ".join([f"{name}:", *(key for key in inspect.get_annotations(cls) if key[0] != "_")])
    for key, member in vars(cls).items():
        if key[0] != "_" and isinstance(member, property):
            yield f"{name}.{key}"
        elif key[0] != "_" and (inspect.isfunction(member) or isinstance(member, classmethod)):
            yield call(f"{name}.{key}", getattr(cls, key))


def interface():
    for prefix, module in (("jd", jd), ("plots", plots)):
        for name in module.__all__:
            thing, name = getattr(module, name), f"{prefix}.{name}"
            yield from of_class(name, thing) if inspect.isclass(thing) else [call(name, thing)]
    yield " ".join(["search keywords:", *inspect.get_annotations(SearchOptions)])
    for name, stage in STAGES.items():
        yield " ".join([f"stage {name}:", *(() if name == "add" else stage.fields())])
    for name, command in typer.main.get_command(app).commands.items():
        flags = (flag for p in command.params for flag in (*p.opts, *p.secondary_opts))
        yield " ".join([f"jaxdebias {name}:", *flags])


def test_the_interface_is_the_pinned_one():
    assert list(interface()) == PINNED.read_text("utf-8").splitlines()


def test_a_stage_is_made_from_a_whole_spec_too():
    made = jd.stage("ln+cs:shared=true,w=0.5")
    assert (made.name, made.shared, made.w) == ("ln+cs", True, 0.5)
    with pytest.raises(jd.JaxdebiasError, match="alpha is given twice"):
        jd.stage("gnmt:alpha=0.6", alpha=0.9)
