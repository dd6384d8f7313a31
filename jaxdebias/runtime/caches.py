"""Where compiled programs are kept between runs."""

import importlib
import os
import secrets
import sys
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
import platformdirs
from jax.experimental.compilation_cache import compilation_cache

from jaxdebias.errors import warn

_MOST_BYTES = 2**30
"""Of compiled programs. The programs of a search take a few megabytes."""


def cache_folder() -> Path:
    return Path(os.environ.get("JAXDEBIAS_CACHE") or platformdirs.user_cache_dir("jaxdebias"))


def programs_folder() -> Path | None:
    """The folder of JAX's persistent compilation cache, if that is on, local and private."""
    options = jax.config.values
    folder = options["jax_enable_compilation_cache"] and options["jax_compilation_cache_dir"]
    return Path(folder) if folder and is_private(Path(folder)) else None


def is_private(path: Path) -> bool:
    """Whether this file or folder exists, and no other user can have written it."""
    if not path.exists():
        return False
    status = path.stat()
    return os.name == "nt" or (status.st_uid == os.geteuid() and not status.st_mode & 0o022)


def keep_compiled_programs() -> None:
    """Turn on JAX's persistent compilation cache, unless the user has chosen a place for it."""
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    folder = cache_folder() / "compiled"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not is_private(folder):  # Its entries would run as this user's code.
            warn(f"others can write to {folder}, so compiled programs are not kept there")
            return
        trim(folder, _MOST_BYTES)
        _remove_truncated(folder)
    except OSError:
        return  # A read-only home costs compile time, and nothing else.
    compilation_cache.set_cache_dir(str(folder))
    # JAX skips programs that compile within a second, but a short run is made of those.
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
    # JAX looks at these settings only once, and may have compiled something already.
    compilation_cache.reset_cache()


def options_that_miss_the_cache() -> dict[str, Any]:
    """Compiler options that a CPU ignores, and that no entry of JAX's cache was made with."""
    return {"xla_gpu_autotune_level": secrets.randbits(31)}


def trim(folder: Path, most_bytes: int) -> None:
    """Remove the oldest files, until the others fit in `most_bytes`.

    On a GPU, XLA keeps the results of its autotuning in a folder within this one.
    """
    entries = []
    for path in (Path(parent, name) for parent, _, names in os.walk(folder) for name in names):
        with suppress(FileNotFoundError):  # Another process may be doing the same.
            status = path.stat()
            entries.append((status.st_mtime, status.st_size, path))
    held = 0
    for _, size, path in sorted(entries, reverse=True):
        held += size
        if held > most_bytes:
            path.unlink(missing_ok=True)


def _remove_truncated(folder: Path) -> None:
    """JAX never replaces an entry that a full disk has cut short. Each is checked once."""
    marker = folder / "checked"
    since = marker.stat().st_mtime if marker.exists() else 0
    marker.touch()
    for entry in folder.glob("*-cache"):
        with suppress(FileNotFoundError):  # Another process may be doing the same.
            if entry.stat().st_mtime >= since and not _is_whole(entry):
                entry.unlink()


def _is_whole(entry: Path) -> bool:
    """JAX compresses with zlib, or with Zstandard if that is at hand."""
    content = entry.read_bytes()
    try:
        if content.startswith(b"\x28\xb5"):
            name = "compression.zstd" if sys.version_info >= (3, 14) else "zstandard"
            importlib.import_module(name).decompress(content)
        else:
            zlib.decompress(content)
    except Exception:  # Each has an error class of its own.
        return False
    return True
