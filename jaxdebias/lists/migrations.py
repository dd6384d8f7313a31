"""Convert the files of earlier releases to the current format.

Each table maps a version to the function that turns its JSON object into the next version's.
The n-best file needs none: versions 2, 3 and 4 only added optional fields.
"""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

Migrations: TypeAlias = Mapping[int, Callable[[dict[str, Any]], dict[str, Any]]]

FIT: Migrations = {
    # Version 1 had no alpha, and was applied in full.
    1: lambda fit: fit | {"alpha": 1.0},
}
