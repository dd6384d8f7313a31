"""Tell which of a folder's files are Marian's model, its vocabularies and its shortlist."""

import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from jaxdebias.checkpoints.native_marian.model_file import CONFIG, npz_of, read_arrays
from jaxdebias.checkpoints.tensors import Tensors
from jaxdebias.errors import JaxdebiasError
from jaxdebias.hub import ADAPTER_CONFIG, Folder, digest_of, reading
from jaxdebias.text.languages import language_of

_MODEL = re.compile(r"(?!.*\.optimizer\.npz)(model.*\.bin|.*\.npz)(\.gz)?")
_PIECES = re.compile(r".*\.spm(\.gz)?")
_TABLE = re.compile(r".*vocab\.yml(\.gz)?")
_SHORTLIST = re.compile(r"lex.*\.bin(\.gz)?")
_PAIR = re.compile(r"\.(?=en|..en)([a-z]{2})([a-z]{2})\.")
_SIDES = re.compile(r"srcvocab|source"), re.compile(r"trgvocab|target")
_YAML = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class MarianFolder(Folder):
    """A Marian model. Its files are found by their usual names, or by a decoder's YAML file."""

    def __init__(self, path: Path, model: Path | None = None) -> None:
        super().__init__(path)
        self.model = model or self._only("model", self._named("models") or self._like(_MODEL))

    @classmethod
    def find(cls, name: str | os.PathLike[str]) -> "MarianFolder | None":
        """The folder, if `name` is one of Marian's model files or a folder that holds one."""
        path = Path(name).expanduser()
        if path.is_file():
            return cls(path.parent, path) if _MODEL.fullmatch(path.name) else None
        if not path.is_dir() or (path / "config.json").exists() or (path / ADAPTER_CONFIG).exists():
            return None
        return cls(path) if any(_MODEL.fullmatch(each.name) for each in path.iterdir()) else None

    @cached_property
    def tensors(self) -> Tensors:
        return Tensors(str(self.model), read_arrays(self.model), [self.model])

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The settings that Marian saved with the weights."""
        if CONFIG not in self.tensors.by_name:
            raise JaxdebiasError(f"{self.model} is no Marian model: it lacks its {CONFIG}")
        text = self.tensors.get(CONFIG, self.tensors.by_name[CONFIG]().shape).tobytes()
        with reading(self.model):
            return dict(yaml.load(text.rstrip(b"\0"), _YAML))

    @cached_property
    def pieces(self) -> tuple[Path, Path]:
        """The SentencePiece models of the source and the target, which may be the same file."""
        named = [path for path in self._named("vocabs") if _PIECES.fullmatch(path.name)]
        if len(named) == 2:
            return named[0], named[1]
        found = self._like(_PIECES)
        source, target = ([path for path in found if side.match(path.name)] for side in _SIDES)
        if source or target:
            return self._only("source vocabulary", source), self._only("target vocabulary", target)
        return (self._only("SentencePiece vocabulary", found),) * 2

    @cached_property
    def tables(self) -> tuple[Path, Path] | None:
        """The YAML files that number the pieces, if SentencePiece does not, as in OPUS-MT."""
        named = [path for path in self._named("vocabs") if not _PIECES.fullmatch(path.name)]
        found = named or self._like(_TABLE)
        if len(named) == 2:
            return named[0], named[1]
        return (self._only("vocab.yml", found),) * 2 if found else None

    @cached_property
    def shortlist(self) -> Path | None:
        """The lexical shortlist. A file whose name gives other languages is passed over."""
        named = [path for path in self._named("shortlist") if _SHORTLIST.fullmatch(path.name)]
        own = _pair_in(self.model)
        found = [
            path
            for path in named or self._like(_SHORTLIST)
            if None in own or _pair_in(path) in (own, (None, None))
        ]
        return self._only("shortlist", found) if found else None

    @property
    def vocabulary_files(self) -> list[Path]:
        return list(dict.fromkeys([*self.pieces, *(self.tables or ())]))

    def files(self) -> list[tuple[str, Path]]:
        paths = [self.model, *self.vocabulary_files, self.shortlist]
        return [("a file of the model", path) for path in paths if path]

    def identity(self) -> str:
        return digest_of(path for _, path in self.files())

    @property
    def languages(self) -> tuple[str | None, str | None]:
        return _pair_in(self.model)

    def with_arrays(self, changed: dict[str, np.ndarray]) -> dict[str, bytes]:
        """The files of this model with other weights, by name, with the model's own last.

        The shortlist is left out, since it would keep the model from writing its new words.
        """
        arrays = {name: load() for name, load in self.tensors.by_name.items()} | changed
        pair = "".join(filter(None, self.languages))
        name = f"model.{pair}.npz" if pair else "model.npz"
        vocabs = [path.name for path in self.tables or self.pieces]
        settings = {"relative-paths": True, "models": [name], "vocabs": vocabs}
        files = {path.name: path.read_bytes() for path in self.vocabulary_files}
        return files | {"decoder.yml": yaml.safe_dump(settings).encode(), name: npz_of(arrays)}

    def _like(self, pattern: re.Pattern[str]) -> list[Path]:
        """The files whose names match. A gzipped copy of another match is left out."""
        names = {path.name for path in self.path.iterdir() if pattern.fullmatch(path.name)}
        return [self.path / n for n in sorted(names) if not (n.endswith(".gz") and n[:-3] in names)]

    def _named(self, key: str) -> list[Path]:
        """The files here that the decoder's settings name. They may since have been gzipped."""
        names = [Path(str(entry)).name for entry in self._decoder_settings.get(key) or ()]
        forms = ([self.path / name, self.path / f"{name}.gz"] for name in names)
        return [path for both in forms if (path := next(filter(Path.is_file, both), None))]

    @cached_property
    def _decoder_settings(self) -> dict[str, Any]:
        """The decoder's YAML file. If there are several, as training leaves, none is used."""
        paths = [*self.path.glob("config*.yml"), *self.path.glob("*decoder.yml")]
        if len(paths) != 1:
            return {}
        with reading(paths[0]):
            return dict(yaml.load(paths[0].read_bytes(), _YAML))

    def _only(self, role: str, paths: list[Path]) -> Path:
        if not paths:
            raise JaxdebiasError(f"{self.path} holds a Marian model, but no {role}")
        if len(paths) > 1:
            advice = "Give one of them by its path" if role == "model" else "Remove all but one"
            names = ", ".join(path.name for path in paths)
            raise JaxdebiasError(f"{self.path} holds more than one {role}: {names}. {advice}")
        return paths[0]


def _pair_in(path: Path) -> tuple[str | None, str | None]:
    """The two languages in a file name such as `model.enpt.intgemm.bin`, if it has them."""
    pair = _PAIR.search(path.name)
    if pair is None or "und" in (language_of(pair[1]), language_of(pair[2])):
        return None, None
    return pair[1], pair[2]
