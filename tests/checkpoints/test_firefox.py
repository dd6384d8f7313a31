"""Firefox's models, from a registry that these tests serve on the loopback address."""

import gzip
import hashlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import jaxdebias as jd
from jaxdebias.checkpoints import firefox
from jaxdebias.cli import main
from jaxdebias.training import origins
from tests.support import marian
from tests.support.checkpoints import CORPUS

LANGUAGES = ["de", "fr", "pt", "nb", "nn", "zh", "zh_hant"]


class Mirror(ThreadingHTTPServer):
    """The layout is that which `db/updater.py` of mozilla/translations writes."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.registry = {"generated": "2026-01-01T00:00:00Z", "baseUrl": self.url, "models": {}}
        self.files, self.asked, self.cut = {}, [], None

    def add(self, pair, status="Release", architecture="tiny", suffix="", **contents):
        contents = contents or {
            "model": f"{pair} {architecture}".encode(),
            "lexicalShortlist": b"shortlist",
            "vocab": b"pieces",
        }
        files = {role: {"path": f"models/{pair}/{architecture}/{role}.gz"} for role in contents}
        files["model"]["path"] = files["model"]["path"].replace(".gz", f"{suffix}.gz")
        self.files |= {f"/{files[r]['path']}": gzip.compress(c, 1) for r, c in contents.items()}
        files["model"]["uncompressedHash"] = hashlib.sha256(contents["model"]).hexdigest()
        entry = {"architecture": architecture, "releaseStatus": status, "files": files}
        self.registry["models"].setdefault(pair, []).append(entry)

    def add_folder(self, pair, folder):
        roles = {"mod": "model", "lex": "lexicalShortlist", "voc": "vocab"}
        roles |= {"src": "srcVocab", "trg": "trgVocab"}
        paths = [path for path in folder.iterdir() if path.suffix in (".bin", ".npz", ".spm")]
        contents = {roles[path.name[:3]]: path.read_bytes() for path in paths}
        self.add(pair, "Release", "base", ".npz" if any(folder.glob("*.npz")) else "", **contents)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        mirror = self.server
        mirror.asked.append(self.path)
        files = {"/db/models.json": json.dumps(mirror.registry).encode()} | mirror.files
        if self.path not in files:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(files[self.path])))
        self.end_headers()
        return self.wfile.write(files[self.path][: 9 if self.path == mirror.cut else None])

    def log_message(self, *arguments):
        pass


@contextmanager
def serving():
    with Mirror() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def mirror(tmp_path, monkeypatch):
    with serving() as server:
        monkeypatch.setenv("JAXDEBIAS_FIREFOX_REGISTRY", f"{server.url}/db/models.json")
        monkeypatch.setenv("JAXDEBIAS_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for language in LANGUAGES:
            server.add(f"{language}-en")
            server.add(f"en-{language}")
        server.add("hbs-en")
        server.add("hr-en", "Nightly")
        server.add("en-is", None)
        yield server


def model_of(source, target):
    return (firefox.fetch(source, target)[1] / "model.bin").read_text()


@pytest.mark.parametrize(("form", "separate"), [("intgemm8", False), ("npz", True)])
def test_a_served_model_is_the_one_in_its_folder(form, separate, mirror, tmp_path):
    marian.save(tmp_path / "own", form, separate=separate)
    mirror.add_folder("en-fr", tmp_path / "own")
    served, own = (
        jd.Translator.from_pretrained(name, source_lang="en", target_lang="fr-CA")
        for name in ("firefox", tmp_path / "own")
    )
    (ours,), (theirs,) = (each.score(CORPUS[0], CORPUS[1]) for each in (served, own))
    assert ours.log_prob == theirs.log_prob
    assert served.score(CORPUS[0], CORPUS[1], target_lang="fra_Latn")[0].log_prob == ours.log_prob
    for other in ({"target_lang": "de"}, {"source_lang": "fr", "target_lang": "en"}):
        with pytest.raises(jd.JaxdebiasError, match=r"model from en to fr. For .* load another"):
            served.translate(CORPUS[0], **other)
    assert origins.Pretrained("firefox", ("en", "fr")).folder.shortlist.name.startswith("lex")


def test_the_command_translates_with_a_real_student_and_then_offline(
    students, mirror, tmp_path, monkeypatch
):
    def translated():
        arguments = "--model firefox --from pt-BR --to en --dtype int8 --method raw -i in -o out"
        with pytest.raises(SystemExit) as ending:
            main(["translate", *arguments.split()])
        assert ending.value.code == 0
        return (tmp_path / "out").read_text()

    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").write_text("A casa é pequena.\n", "utf-8")
    mirror.add_folder("pt-en", students / "pten")
    assert translated() == "The house is small.\n"
    mirror.asked.clear()
    assert (translated(), mirror.asked) == ("The house is small.\n", [])


@pytest.mark.parametrize(
    ("source", "target", "pair"),
    [
        ("deu_Latn", "en-US", "de-en"),
        ("en", "pt-BR", "en-pt"),
        ("en", "zh-Hans", "en-zh"),
        ("en", "zh-TW", "en-zh_hant"),
        ("zh-Hant", "en", "zh_hant-en"),
        ("en", "no", "en-nb"),
        ("nn", "en", "nn-en"),
        ("hr", "en", "hbs-en"),
    ],
)
def test_a_code_finds_its_pair_and_then_needs_no_network(source, target, pair, mirror):
    assert model_of(source, target) == f"{pair} tiny"
    mirror.asked.clear()
    assert model_of(source, target) == model_of(*pair.split("-")) == f"{pair} tiny"
    assert mirror.asked == []


@pytest.mark.parametrize(("kept", "wanted"), [("zh_hant", "zh"), ("zh", "zh_hant"), ("nn", "no")])
def test_a_relative_in_the_cache_does_not_take_a_pairs_place(kept, wanted):
    model_of("en", kept)
    assert model_of("en", wanted) == f"en-{wanted.replace('no', 'nb')} tiny"


def test_the_desktops_released_model_is_chosen_and_then_kept(mirror):
    assert model_of("fr", "en") == "fr-en tiny"
    for pair in ("de-en", "fr-en"):
        mirror.add(pair, "Release Android", "base-memory")
        mirror.add(pair, "Release Desktop", "base")
    mirror.add("en-de", "Nightly", "base")
    found = model_of("de", "en"), model_of("en", "de"), model_of("fr", "en")
    assert found == ("de-en base", "en-de tiny", "fr-en tiny")


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        ("de", "fr", r"through English.*--from de --to en .*\|.* --from en --to fr"),
        ("en", "is", "no released model from en to is. From English.*: de, fr, nb"),
        ("de", "is", "From English, it translates into"),
        ("Klingon", "fr", "Into English, it translates from: de, fr, hbs"),
        ("de", None, "--from and --to"),
    ],
)
def test_a_missing_pair_says_what_there_is(source, target, message):
    with pytest.raises(jd.JaxdebiasError, match=message):
        jd.Translator.from_pretrained("firefox", source_lang=source, target_lang=target)


def test_the_way_through_english_is_shown_without_the_registry_too(mirror):
    mirror.cut = "/db/models.json"
    with pytest.raises(jd.JaxdebiasError, match="Go through English"):
        firefox.fetch("de", "fr")
    with pytest.raises(jd.JaxdebiasError, match=r"cannot download.*needs the network once"):
        firefox.fetch("de", "en")


@pytest.mark.parametrize(
    ("role", "served", "message"),
    [
        ("model", gzip.compress(b"another model", mtime=0), "SHA-256"),
        ("model", "a broken connection", "cannot download"),
        ("vocab", "a broken connection", "cannot download"),
        ("vocab", gzip.compress(b"pieces", mtime=0)[:-6], "damaged or truncated"),
        ("vocab", b"<html>Log in to this network</html>", "damaged or truncated"),
        ("lexicalShortlist", b"", "is empty"),
    ],
)
def test_a_bad_download_keeps_nothing_and_the_next_one_works(
    role, served, message, mirror, tmp_path
):
    path, whole = f"/models/de-en/tiny/{role}.gz", dict(mirror.files)
    if isinstance(served, bytes):
        mirror.files[path] = served
    else:
        mirror.cut = path
    with pytest.raises(jd.JaxdebiasError, match=message):
        firefox.fetch("de", "en")
    assert not list(tmp_path.rglob("de-en"))
    mirror.files, mirror.cut = whole, None
    assert model_of("de", "en") == "de-en tiny"


@pytest.mark.parametrize("name", ["model.bin", "vocab.spm", "SHA256SUMS"])
@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_text("x")])
def test_a_damaged_or_unfinished_folder_is_fetched_again(name, damage):
    _, folder = firefox.fetch("de", "en")
    whole = {path.name: path.read_bytes() for path in folder.iterdir()}
    damage(folder / name)
    firefox.fetch("de", "en")
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == whole


def test_several_may_download_at_once():
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(model_of, ["de"] * 4, ["en"] * 4)) == {"de-en tiny"}


def test_the_licence_is_named_once(capsys):
    model_of("de", "en"), model_of("de", "en")
    assert capsys.readouterr().err.count("Mozilla Public License 2.0") == 1


def test_a_mirror_may_be_a_folder(mirror, tmp_path, monkeypatch):
    for path, content in mirror.files.items():
        (file := tmp_path / "a mirror" / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    registry = tmp_path / "a mirror" / "models.json"
    registry.write_text(json.dumps(mirror.registry | {"baseUrl": "."}), "utf-8-sig")
    monkeypatch.setenv("JAXDEBIAS_FIREFOX_REGISTRY", str(registry))
    assert (model_of("de", "en"), mirror.asked) == ("de-en tiny", [])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda r: r.pop("models"), "is not a registry.*models"),
        (lambda r: r["models"]["de-en"][0]["files"]["model"].popitem(), "no model with a hash"),
        (lambda r: r["models"]["de-en"][0]["files"].pop("vocab"), "no vocabulary"),
        (lambda r: r.update(baseUrl="elsewhere"), "cannot download.*elsewhere.*Not Found"),
    ],
)
def test_a_faulty_registry_is_named(change, message, mirror):
    change(mirror.registry)
    with pytest.raises(jd.JaxdebiasError, match=message):
        firefox.fetch("de", "en")


def test_a_folder_named_firefox_counts_only_if_it_holds_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "firefox").mkdir()
    assert firefox.means_firefox("firefox")
    (tmp_path / "firefox" / "config.json").write_text("{}")
    assert not firefox.means_firefox("firefox")
