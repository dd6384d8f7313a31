"""How the `run.json` of an earlier release becomes today's."""

from jaxdebias.lists.migrations import Migrations

RUN: Migrations = {
    # Version 1 could not fine-tune, so every run began from random weights.
    1: lambda run: run | {"init": None},
}
