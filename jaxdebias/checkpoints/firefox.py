"""Firefox's models, which are downloaded once from Mozilla's registry and then work offline."""

import dataclasses
import gzip
import hashlib
import os
import re
import zlib
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urljoin

import msgspec

from jaxdebias.errors import JaxdebiasError
from jaxdebias.files.writing import open_output
from jaxdebias.hub import model_files
from jaxdebias.models.interface import Checkpoint
from jaxdebias.runtime.caches import cache_folder
from jaxdebias.runtime.progress import say, waiting
from jaxdebias.text.languages import language_of, resolve_language, script_of
from jaxdebias.tokenization.tokenizer import Framing

_REGISTRY = (
    "https://storage.googleapis.com/moz-fx-translations-data--303e-prod-translations-data"
    "/db/models.json"
)
_TIMEOUT = 30
"""Seconds of silence after which a server counts as unreachable."""
_FILE_NAMES = {
    "model": "model.bin",
    "lexicalShortlist": "lex.firefox.s2t.bin",
    "vocab": "vocab.spm",
    "srcVocab": "srcvocab.spm",
    "trgVocab": "trgvocab.spm",
}
"""Each file's name in the cache, by its role. No local path is taken from the registry."""
_MODEL_AS_NPZ = "model.npz"
"""A mirror may offer a model that has been fine-tuned."""
_ALL_NAMES = {*_FILE_NAMES.values(), _MODEL_AS_NPZ}
_CHECKSUMS = "SHA256SUMS"
"""Written last, so a pair's folder counts only once it is complete."""
_PAIRS = "pairs.txt"
"""Lists the registry's pairs, so that a language code selects the same pair offline as online."""
_ARCHITECTURES = {"base": 3, "base-memory": 2, "tiny": 1}
_CODE = r"([a-z]{2,3}(?:[-_][A-Za-z]{4}|[-_][A-Z]{2})?)"
_SERBO_CROATIAN = ("bs", "hr", "sr")
"""One model, `hbs`, reads all of these."""


class Pair(NamedTuple):
    """Two languages, in the registry's own codes."""

    source: str
    target: str

    def __str__(self) -> str:
        return f"{self.source}-{self.target}"


class _File(msgspec.Struct, rename="camel"):
    path: str
    uncompressed_hash: str | None = None


class _Entry(msgspec.Struct, rename="camel"):
    files: dict[str, _File]
    architecture: str | None = None
    release_status: str | None = None


class _Registry(msgspec.Struct, rename="camel"):
    base_url: str
    models: dict[str, list[_Entry]]


def means_firefox(name: str | os.PathLike[str]) -> bool:
    """Whether the name is `firefox`, and no folder of that name holds a model."""
    return name == "firefox" and not model_files(name)


def load_firefox(
    source: str | None, target: str | None, load: Callable[[Path], Checkpoint]
) -> Checkpoint:
    """Load the model for these languages. Its tokenizer refuses any other pair."""
    pair, folder = fetch(source, target)
    checkpoint = load(folder)

    def framing(other_source: str | None, other_target: str | None) -> Framing:
        wanted = Pair(other_source or pair.source, other_target or pair.target)
        if _best_pair(*wanted, [pair]) is None:
            raise JaxdebiasError(
                f"this translator holds Firefox's model from {pair.source} to {pair.target}. For "
                f"{wanted.source} to {wanted.target}, load another with from_pretrained('firefox', "
                f"source_lang={wanted.source!r}, target_lang={wanted.target!r})"
            )
        return checkpoint.tokenizer.framing(*wanted)

    tokenizer = dataclasses.replace(checkpoint.tokenizer, framing=framing)
    return checkpoint._replace(name=f"firefox/{pair}", tokenizer=tokenizer)


def fetch(source: str | None, target: str | None) -> tuple[Pair, Path]:
    """The pair that serves these languages, and the folder of its files.

    The registry is asked only if the cache lacks the pair, or its files have been damaged.
    """
    if not (source and target):
        raise JaxdebiasError(
            "Firefox has one model for each direction: give source_lang and target_lang, or "
            "--from and --to"
        )
    home = cache_folder() / "firefox"
    names = [path.parent.name for path in home.glob(f"*/{_CHECKSUMS}")]
    with suppress(FileNotFoundError):
        names += (home / _PAIRS).read_text("ascii", "replace").split()
    pair = _best_pair(source, target, sorted(filter(None, map(_parse_pair, names))))
    if pair and _is_intact(home / str(pair)):
        return pair, home / str(pair)

    try:
        base_url, released = _read_registry()
    except JaxdebiasError as error:
        if "en" in (language_of(source), language_of(target)):
            raise
        raise _through_english(source, target) from error
    if (pair := _best_pair(source, target, released)) is None:
        raise _missing_pair(source, target, released)
    folder = home / str(pair)
    if not _is_intact(folder):
        say(f"Downloading Firefox's {pair} model (Mozilla Public License 2.0) to {folder}")
        with waiting("Downloading"):
            _store(folder, _download(base_url, pair, released[pair]))
    with open_output(home / _PAIRS) as file:
        file.write("".join(f"{each}\n" for each in released).encode())
    return pair, folder


def _parse_pair(name: str) -> Pair | None:
    """Split the registry's name for a pair.

    >>> [tuple(_parse_pair(name)) for name in ("de-en", "en-zh_hant", "zh-Hans-en")]
    [('de', 'en'), ('en', 'zh_hant'), ('zh-Hans', 'en')]
    """
    return Pair(*found.groups()) if (found := re.fullmatch(f"{_CODE}-{_CODE}", name)) else None


def _best_pair(source: str, target: str, pairs: Collection[Pair]) -> Pair | None:
    own_target = _own_code(target, [pair.target for pair in pairs], "target")
    sources = [pair.source for pair in pairs if pair.target == own_target]
    own_source = _own_code(source, sources, "source")
    return Pair(own_source, own_target) if own_source and own_target else None


def _own_code(code: str, known: Collection[str], side: str) -> str | None:
    """The registry's code for a language in the same script: `zh` never gets `zh_hant`."""
    with suppress(JaxdebiasError):
        in_script = [own for own in known if script_of(own) == script_of(code)]
        return resolve_language(code, in_script, side)
    if side == "source" and "hbs" in known and language_of(code) in _SERBO_CROATIAN:
        return "hbs"
    return None


def _missing_pair(source: str, target: str, pairs: Collection[Pair]) -> JaxdebiasError:
    message = f"Firefox has no released model from {source} to {target}."
    if language_of(source) != "en" and not _best_pair(source, "en", pairs):
        codes = sorted(pair.source for pair in pairs if pair.target == "en")
        return JaxdebiasError(f"{message} Into English, it translates from: {', '.join(codes)}")
    if language_of(source) == "en" or not _best_pair("en", target, pairs):
        codes = sorted(pair.target for pair in pairs if pair.source == "en")
        return JaxdebiasError(f"{message} From English, it translates into: {', '.join(codes)}")
    return _through_english(source, target)


def _through_english(source: str, target: str) -> JaxdebiasError:
    command = "jaxdebias translate --model firefox"
    return JaxdebiasError(
        f"Firefox has no model from {source} to {target}. Go through English, with two translators "
        "or two commands: "
        f"{command} --from {source} --to en -i INPUT | {command} --from en --to {target}"
    )


def _read_registry() -> tuple[str, dict[Pair, _Entry]]:
    """The base URL of the files, and each pair's best released model."""
    url = os.environ.get("JAXDEBIAS_FIREFOX_REGISTRY") or _REGISTRY
    if "://" not in url:
        url = Path(url).expanduser().resolve().as_uri()
    try:
        registry = msgspec.json.decode(_get(url).decode("utf-8-sig"), type=_Registry)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise JaxdebiasError(f"{url} is not a registry of Firefox's models: {error}") from None
    base_url = urljoin(url, (registry.base_url or ".").rstrip("/") + "/")
    if not (base_url.startswith(("https://", "http://")) or url.startswith("file:")):
        raise JaxdebiasError(f"the baseUrl of {url} is not a web address: {base_url}")
    best = {}
    for name, entries in registry.models.items():
        released = [each for each in entries if (each.release_status or "").startswith("Release")]
        if released and (pair := _parse_pair(name)):
            best[pair] = max(released, key=_preference)
    return base_url, best


def _preference(entry: _Entry) -> tuple[bool, int]:
    """A sort key that prefers the model of Firefox for desktops, and then the largest."""
    on_desktop = entry.release_status in ("Release", "Release Desktop")
    return on_desktop, _ARCHITECTURES.get(entry.architecture or "", 0)


def _download(base_url: str, pair: Pair, entry: _Entry) -> dict[str, bytes]:
    """Download and unpack the files. The model's hash is checked, and gzip checks the others."""
    files = entry.files
    if "model" not in files or not (expected := files["model"].uncompressed_hash):
        raise JaxdebiasError(f"the registry gives no model with a hash for {pair}")
    if "vocab" not in files and not {"srcVocab", "trgVocab"} <= files.keys():
        raise JaxdebiasError(f"the registry gives no vocabulary for {pair}")
    contents = {
        name: _get_unpacked(base_url + files[role].path.lstrip("/"))
        for role, name in _FILE_NAMES.items()
        if role in files
    }
    if (found := hashlib.sha256(contents[_FILE_NAMES["model"]]).hexdigest()) != expected.lower():
        raise JaxdebiasError(
            f"the {pair} model has the SHA-256 hash {found}, but the registry gives {expected}. "
            "Nothing was kept"
        )
    if files["model"].path.removesuffix(".gz").endswith(".npz"):
        contents[_MODEL_AS_NPZ] = contents.pop(_FILE_NAMES["model"])
    return contents


def _get_unpacked(url: str) -> bytes:
    content = _get(url)
    try:
        return gzip.decompress(content) if url.endswith(".gz") else content
    except (OSError, EOFError, zlib.error) as error:
        raise JaxdebiasError(f"{url} is damaged or truncated: {error}. Nothing was kept") from None


def _get(url: str) -> bytes:
    from http.client import HTTPException  # These are slow to import, and seldom needed.
    from urllib.request import urlopen

    try:
        with urlopen(url, timeout=_TIMEOUT) as response:
            if not (content := response.read()):
                raise ValueError("the file is empty")
    except (OSError, HTTPException, ValueError) as error:
        raise JaxdebiasError(
            f"cannot download {url}: {getattr(error, 'reason', error)}. Each of Firefox's models "
            "needs the network once. Try again, or set JAXDEBIAS_FIREFOX_REGISTRY to a mirror's "
            "models.json"
        ) from error
    return content


def _store(folder: Path, contents: Mapping[str, bytes]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise JaxdebiasError(
            f"cannot create {folder}: {error.strerror}. Set JAXDEBIAS_CACHE to another folder"
        ) from error
    for name in _ALL_NAMES - contents.keys():  # An earlier release may have had it.
        (folder / name).unlink(missing_ok=True)
    for name, content in {**contents, _CHECKSUMS: _checksums(contents)}.items():
        with open_output(folder / name) as file:
            file.write(content)


def _is_intact(folder: Path) -> bool:
    if not (folder / _CHECKSUMS).is_file():
        return False
    paths = [folder / name for name in _ALL_NAMES]
    contents = {path.name: path.read_bytes() for path in paths if path.is_file()}
    return bool(contents) and (folder / _CHECKSUMS).read_bytes() == _checksums(contents)


def _checksums(contents: Mapping[str, bytes]) -> bytes:
    """The files' digests, in the format of `sha256sum`."""
    digests = {name: hashlib.sha256(contents[name]).hexdigest() for name in sorted(contents)}
    return "".join(f"{digest}  {name}\n" for name, digest in digests.items()).encode()
