"""Find a checkpoint's files, and read its settings."""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import msgspec

from jaxdebias.errors import JaxdebiasError

_REQUIRED: Any = object()
_SMALL_FILES = ["*.json", "*.model", "*.spm", "merges.txt", "*.jinja"]
_WEIGHT_FILES = ["model*.safetensors", "pytorch_model*.bin"]


class Folder:
    """A checkpoint on disk. One from the hub is downloaded once a file is found missing."""

    def __init__(self, path: Path, repository: str | None = None) -> None:
        self.path, self._repository = path, repository
        self._complete = repository is None
        self._unreachable: JaxdebiasError | None = None
        self._documents: dict[str, dict[str, Any]] = {}

    @property
    def name(self) -> str:
        return f"{self._repository}@{self.path.name[:10]}" if self._repository else str(self.path)

    def identity(self) -> str:
        """Changes with the content, and not with the place. For a folder, it reads all files."""
        if self._repository:
            return self.name
        hasher = hashlib.sha256()
        for pattern in (*_SMALL_FILES, *_WEIGHT_FILES):
            for path in sorted(self.path.glob(pattern)):
                with path.open("rb") as file:
                    hasher.update(hashlib.file_digest(file, "sha256").digest())
        return hasher.hexdigest()[:16]

    def small_files(self) -> dict[str, bytes]:
        """All but the weights and their index, with `config.json` last."""
        paths = {path for pattern in _SMALL_FILES for path in self.path.glob(pattern)}
        ordered = sorted(paths, key=lambda path: (path.name == "config.json", path.name))
        return {p.name: p.read_bytes() for p in ordered if not p.name.endswith(".index.json")}

    def has(self, file: str) -> bool:
        if not (self._complete or (self.path / file).is_file()):
            try:
                self._download()
            except JaxdebiasError as error:
                if not any(any(self.path.glob(weights)) for weights in _WEIGHT_FILES):
                    raise
                self._unreachable = error  # The files in the cache may be all that is needed.
        return (self.path / file).is_file()

    def file(self, file: str) -> Path:
        if not self.has(file):
            raise self._unreachable or JaxdebiasError(f"{self.name} has no {file}")
        return self.path / file

    def json(self, file: str) -> dict[str, Any]:
        if file not in self._documents:
            path = self.file(file)
            with reading(path):
                self._documents[file] = msgspec.json.decode(path.read_text("utf-8-sig"), type=dict)
        return self._documents[file]

    def setting(
        self, key: str, kind: Any, default: Any = _REQUIRED, *, file: str = "config.json"
    ) -> Any:
        """A typed value from a JSON file. Absent and null both give the default."""
        value = self.json(file).get(key) if self.has(file) else None
        return self._typed(value, key, kind, default, file)

    def text_settings(self, defaults: Mapping[str, Any]) -> Callable[..., Any]:
        """`setting` for a text model, which a multimodal config nests. Null undoes a default."""
        values = {**defaults, **self.setting("text_config", dict, self.json("config.json"))}

        def setting(key: str, kind: Any, default: Any = _REQUIRED) -> Any:
            return self._typed(values.get(key), key, kind, default, "config.json")

        return setting

    def _typed(self, value: Any, key: str, kind: Any, default: Any, file: str) -> Any:
        if value is None and default is _REQUIRED:
            raise JaxdebiasError(f"{self.path / file} does not set {key}")
        try:
            return default if value is None else msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            raise JaxdebiasError(f"{self.path / file}: {key}: {error}") from None

    def generation(self, key: str, kind: Any, default: Any = _REQUIRED) -> Any:
        value = self.setting(key, kind, None, file="generation_config.json")
        return self.setting(key, kind, default) if value is None else value

    def tokenizer_setting(self, key: str, kind: Any, default: Any) -> Any:
        value = self.setting(key, kind, None, file="tokenizer_config.json")
        return self.setting(key, kind, default) if value is None else value

    def _download(self) -> None:
        """Fetch the tokenizer and one form of the weights."""
        assert self._repository is not None
        self._complete = True
        from huggingface_hub import snapshot_download
        from huggingface_hub.utils import disable_progress_bars

        for weights in _WEIGHT_FILES:
            # The hub's client shows a progress bar even when it has nothing to fetch.
            cached = any(self.path.glob("*.safetensors")) or any(self.path.glob("*.bin"))
            with (
                _hub_errors(self._repository),
                disable_progress_bars() if cached else nullcontext(),
            ):
                snapshot_download(
                    self._repository,
                    revision=self.path.name,
                    allow_patterns=[*_SMALL_FILES, weights],
                    ignore_patterns=["*/*"],
                )
            if any(self.path.glob(weights)):
                return


def model_files(folder: str | os.PathLike[str]) -> list[tuple[str, Path]]:
    """For `check_no_overwrite`. A name on the hub has none."""
    patterns = (
        "config.json",
        "*_config.json",
        "tokenizer.json",
        "*vocab.json",
        *_SMALL_FILES[1:],
        *_WEIGHT_FILES,
    )
    return [("a file of the model", path) for each in patterns for path in Path(folder).glob(each)]


def locate(name: str | os.PathLike[str], revision: str | None) -> Folder:
    path = Path(name).expanduser()
    if path.is_dir():
        if revision is not None:
            raise JaxdebiasError(f"{name} is a folder, so it has no revision {revision!r}")
        folder = Folder(path)
        folder.file("config.json")
        return folder
    if path.exists():
        raise JaxdebiasError(f"{name} is a file. Give the folder that holds config.json")
    from huggingface_hub import hf_hub_download  # Slow to import, and a folder does not need it.

    with _hub_errors(str(name)):
        config = hf_hub_download(str(name), "config.json", revision=revision)
    return Folder(Path(config).parent, str(name))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in whatever a parser raises. Several raise a bare `Exception`."""
    try:
        yield
    except JaxdebiasError:
        raise
    except Exception as error:
        raise JaxdebiasError(f"{path} is damaged or truncated: {error}") from error


@contextmanager
def _hub_errors(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub's, its HTTP client's and the system's share no base.
        from huggingface_hub.errors import GatedRepoError

        if any(isinstance(each, GatedRepoError) for each in (error, error.__cause__)):
            raise JaxdebiasError(
                f"{name} is gated. Accept its terms at https://huggingface.co/{name}, and log in "
                "with `hf auth login`, or set HF_TOKEN"
            ) from error
        reason = next((line for line in str(error).splitlines() if line.strip()), repr(error))
        raise JaxdebiasError(
            f"cannot load {name!r}: there is no such folder, and the Hugging Face hub did not "
            f"supply it ({reason}). Check the name, such as google-t5/t5-small. With no network, "
            "give a local folder that holds config.json, the weights and the tokenizer"
        ) from error
