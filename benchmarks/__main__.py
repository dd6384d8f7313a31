"""List every benchmark, with its command and what it measures."""

import ast
from collections.abc import Iterator
from pathlib import Path

_ROOT = Path(__file__).parent


def benchmarks() -> Iterator[tuple[str, str]]:
    """Each runnable module's name, and the first line of its docstring. None is imported."""
    for path in sorted(_ROOT.rglob("*.py"), key=lambda path: (path.parent, path)):
        source = path.read_text("utf-8")
        if path != Path(__file__) and 'if __name__ == "__main__":' in source:
            name = ".".join(path.relative_to(_ROOT.parent).with_suffix("").parts)
            summary = (ast.get_docstring(ast.parse(source)) or "").partition("\n")[0]
            yield name.removesuffix(".__main__"), summary


if __name__ == "__main__":
    for name, summary in benchmarks():
        print(f"python -m {name}\n    {summary}")
    print("\nRun them from the repository's root. Each takes --help, and writes to results/.")
