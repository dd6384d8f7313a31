"""Where compiled programs are kept between runs."""

import os
from pathlib import Path

import jax
import platformdirs
from jax.experimental.compilation_cache import compilation_cache


def cache_folder() -> Path:
    return Path(os.environ.get("JAXDEBIAS_CACHE") or platformdirs.user_cache_dir("jaxdebias"))


def programs_folder() -> Path | None:
    """The folder of JAX's persistent compilation cache, if that is on and local."""
    options = jax.config.values
    folder = options["jax_enable_compilation_cache"] and options["jax_compilation_cache_dir"]
    return Path(folder) if folder and "://" not in str(folder) else None


def keep_compiled_programs() -> None:
    """Turn on JAX's persistent compilation cache, unless the user has chosen a place for it."""
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    folder = cache_folder() / "compiled"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return  # A read-only home costs compile time, and nothing else.
    compilation_cache.set_cache_dir(str(folder))
    # JAX skips programs that compile within a second, but a short run is made of those.
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
    # JAX looks at these settings only once, and may have compiled something already.
    compilation_cache.reset_cache()
