"""Read the reviews that earlier releases saved."""

from jaxdebias.lists.migrations import Migrations

MIGRATIONS: Migrations = {
    1: lambda record: record,  # Version 2 only added kinds of findings, and fields with a default.
}
