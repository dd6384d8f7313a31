import http.server
import json
import os
import shutil
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path

import huggingface_hub
import jax
import numpy as np
import pytest
import safetensors.torch
import torch

import jaxdebias as jd
from jaxdebias.checkpoints.load import load_checkpoint
from jaxdebias.checkpoints.tensors import read_tensors
from jaxdebias.checkpoints.torch_pickle import read_state_dict
from jaxdebias.hub import Folder, locate

ZIP_OR_LEGACY = pytest.mark.parametrize("as_zip", [True, False])


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved("marian").folder, tmp_path / "copy")


def save_bin(folder, state, as_zip=True):
    (folder / "model.safetensors").unlink(missing_ok=True)
    torch.save(state, folder / "pytorch_model.bin", _use_new_zipfile_serialization=as_zip)
    return folder / "pytorch_model.bin"


def assert_same_weights(folder, original, tolerance=0):
    ours, theirs = (jax.tree.leaves(load_checkpoint(path).model) for path in (folder, original))
    for left, right in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(left, right, rtol=tolerance, atol=tolerance * 1e-3)


@ZIP_OR_LEGACY
def test_pytorch_bin(saved, folder, as_zip):
    save_bin(folder, saved("marian").model.state_dict(), as_zip)
    assert_same_weights(folder, saved("marian").folder)


def test_shards(saved, folder):
    (folder / "model.safetensors").unlink()
    saved("marian").model.save_pretrained(folder, max_shard_size="8KB")
    assert len(list(folder.glob("model-*.safetensors"))) > 2
    assert_same_weights(folder, saved("marian").folder)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_files(saved, folder, dtype):
    tensors = safetensors.torch.load_file(folder / "model.safetensors")
    halved = {name: tensor.to(dtype) for name, tensor in tensors.items()}
    safetensors.torch.save_file(halved, folder / "model.safetensors")
    assert_same_weights(folder, saved("marian").folder, tolerance=0.01)
    save_bin(folder, halved)
    assert_same_weights(folder, saved("marian").folder, tolerance=0.01)


@pytest.mark.parametrize("kept", ["model.shared", "model.decoder.embed_tokens", "lm_head"])
def test_a_tied_tensor_under_any_of_its_names(saved, folder, kept):
    state = saved("marian").model.state_dict()
    tied = [name for name in state if any(n in name for n in ("shared", "embed_tokens", "lm_head"))]
    save_bin(folder, {k: v for k, v in state.items() if k not in tied or k == f"{kept}.weight"})
    assert_same_weights(folder, saved("marian").folder)


@ZIP_OR_LEGACY
def test_views_of_one_storage(tmp_path, as_zip):
    whole = torch.arange(24.0).reshape(4, 6)
    state = {"turned": whole.T, "corner": whole[1:, 2:], "parameter": torch.nn.Parameter(whole[2])}
    read = read_state_dict(save_bin(tmp_path, state, as_zip))
    for name, tensor in state.items():
        np.testing.assert_array_equal(read[name], tensor.detach())


@ZIP_OR_LEGACY
def test_a_bin_file_is_not_read_whole(tmp_path, as_zip):
    path = save_bin(tmp_path, {str(n): torch.full((2**18,), n) for n in range(8)}, as_zip)
    tracemalloc.start()
    last = read_tensors(Folder(tmp_path)).get("7", (2**18,))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (last == 7).all()
    assert peak < path.stat().st_size / 4


def test_the_next_run_finishes_an_interrupted_download(saved, tmp_path, monkeypatch):
    remote, snapshot, fetched = tmp_path / "remote", tmp_path / ("a" * 40), []
    shutil.copytree(saved("marian").folder, remote, ignore=shutil.ignore_patterns("model.*"))
    saved("marian").model.save_pretrained(remote, max_shard_size="20KB")
    shards = sorted(path.name for path in remote.glob("model-*"))
    snapshot.mkdir()

    def fetch(repository, file, revision):
        if file in shards:
            fetched.append(file)
            if len(fetched) == 2:
                raise ConnectionError("the line went dead")
        return shutil.copy(remote / file, snapshot)

    def fetch_small_files(repository, allow_patterns, **_):
        for path in (path for each in allow_patterns for path in remote.glob(each)):
            shutil.copy(path, snapshot)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fetch)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", fetch_small_files)
    with pytest.raises(jd.JaxdebiasError, match="the line went dead"):
        load_checkpoint("someone/tiny")
    assert_same_weights("someone/tiny", saved("marian").folder)
    assert fetched == [*shards[:2], *shards[1:]]


@pytest.mark.parametrize(
    ("revision", "minutes_ago", "offline", "expected"),
    [
        (None, 1, False, "old"),
        (None, 11, False, "new"),
        (None, 11, True, "old"),
        ("main", 1, False, "new"),
        ("a" * 40, 11, False, "old"),
        ("b" * 40, 1, False, "new"),
    ],
)
def test_when_the_hub_is_asked_for_a_cached_model(
    revision, minutes_ago, offline, expected, tmp_path, monkeypatch
):
    home, commits, asked = tmp_path / "models--a--b", {"old": "a" * 40, "new": "b" * 40}, []

    def download(repository, file, revision, commit=commits["new"]):
        asked.append(revision)
        for name in (f"snapshots/{commit}/{file}", f"snapshots/{commit}/model.safetensors"):
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).touch()
        return home / "snapshots" / commit / file

    download("a/b", "config.json", None, commits["old"])
    asked.clear()
    (ref := home / "refs" / "main").parent.mkdir()
    ref.write_text(commits["old"])
    os.utime(ref, (ref.stat().st_mtime - 60 * minutes_ago,) * 2)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", offline)
    assert locate("a/b", revision).path.name == commits[expected]
    assert asked == ([revision] if expected == "new" else [])
    if revision is None:
        locate("a/b", None)
        assert len(asked) <= 1


@ZIP_OR_LEGACY
def test_a_pickle_cannot_run_code(folder, as_zip):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(folder / "made"),)

    save_bin(folder, {"weight": MakesFolder()}, as_zip)
    with pytest.raises(jd.JaxdebiasError, match=r"refers to \w+\.mkdir"):
        load_checkpoint(folder)
    assert not (folder / "made").exists()


@pytest.mark.parametrize(
    "name", ["model.safetensors", "zip", "legacy", "config.json", "source.spm"]
)
def test_a_truncated_file_is_named(saved, folder, name):
    path = folder / name
    if not path.exists():
        path = save_bin(folder, saved("marian").model.state_dict(), name == "zip")
    path.write_bytes(path.read_bytes()[:-101])
    with pytest.raises(jd.JaxdebiasError, match=f"{path.name} is damaged or truncated"):
        load_checkpoint(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "gpt2"}, "unsupported architecture 'gpt2'"),
        ({"decoder_layers": 3}, r"lacks the tensor decoder\.layers\.2"),
        ({"encoder_ffn_dim": 25}, r"encoder\.layers\.0\.fc\d\.\w+ has shape .*24.* implies .*25"),
        ({"d_model": None}, "does not set d_model"),
        ({"d_model": "wide"}, "d_model: Expected `int`"),
        ({"activation_function": "mish"}, "unknown activation"),
    ],
)
def test_a_config_that_does_not_fit(folder, change, message):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(jd.JaxdebiasError, match=message):
        load_checkpoint(folder)


def test_offline_use_of_the_hubs_cache(saved, tmp_path):
    commit, repository = "a" * 40, tmp_path / "models--someone--tiny"
    shutil.copytree(saved("marian").folder, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "v1").write_text(commit)
    script = (
        "import sys, jaxdebias as jd; load = jd.Translator.from_pretrained\n"
        "print(load('someone/tiny', revision='v1').signature())\n"
        "assert not {'torch', 'transformers'} & set(sys.modules)\n"
        "load('someone/tyni')"
    )
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", script], env=offline, capture_output=True, text=True
    )
    assert done.stdout.startswith("model:someone/tiny@aaaaaaaaaa|")
    assert "cannot load 'someone/tyni'" in done.stderr
    assert "give a local folder" in done.stderr


def change_config(folder, file="config.json", **changes):
    (folder / file).write_text(json.dumps(json.loads((folder / file).read_text()) | changes))


def test_a_language_models_own_head_outweighs_the_tie_in_its_config(saved, tmp_path):
    folder = shutil.copytree(saved("mistral").folder, tmp_path / "tied")
    change_config(folder, tie_word_embeddings=True)
    assert_same_weights(folder, saved("mistral").folder)


def test_a_stale_head_gives_way_to_the_embedding_that_it_is_tied_to(saved, folder):
    state = dict(saved("marian").model.state_dict())
    save_bin(folder, state | {"lm_head.weight": torch.randn_like(state["lm_head.weight"])})
    with pytest.warns(jd.JaxdebiasWarning, match="ties the output layer"):
        assert_same_weights(folder, saved("marian").folder)


@pytest.mark.parametrize(
    ("family", "file", "changes", "message"),
    [
        ("marian", "config.json", {"decoder_layers": 1}, "gives the decoder 1 layer"),
        ("t5", "config.json", {"num_decoder_layers": 1}, "gives the decoder 1 layer"),
        ("marian", "generation_config.json", {"eos_token_id": 9999}, "EOS or start token"),
        ("t5", "generation_config.json", {"decoder_start_token_id": 9999}, "EOS or start token"),
    ],
)
def test_a_config_that_does_not_fit_its_weights(saved, tmp_path, family, file, changes, message):
    folder = shutil.copytree(saved(family).folder, tmp_path / "changed")
    change_config(folder, file, **changes)
    with pytest.raises(jd.JaxdebiasError, match=message):
        load_checkpoint(folder)


def load_in_a_new_process(name, **environment):
    script = f"import jaxdebias as jd; jd.Translator.from_pretrained({name!r})"
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_a_gated_repository_gives_the_advice_to_log_in(tmp_path):
    class Gate(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(401)
            self.send_header("X-Error-Code", "GatedRepo")
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Gate) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        ended = load_in_a_new_process(
            "a/b", HF_ENDPOINT=address, HF_HOME=str(tmp_path), NO_PROXY="127.0.0.1"
        )
        server.shutdown()
    assert "a/b is gated. Accept its terms" in ended.stderr


@pytest.mark.usefixtures("t5_small")
def test_offline_a_file_that_is_not_needed_may_be_missing(tmp_path):
    cached = Path(huggingface_hub.constants.HF_HUB_CACHE, "models--google-t5--t5-small")
    unneeded = shutil.ignore_patterns("spiece.model", "generation_config.json", "blobs")
    shutil.copytree(
        cached,
        tmp_path / cached.name,
        ignore=unneeded,
        copy_function=lambda old, new: Path(new).symlink_to(Path(old).resolve()),
    )
    ended = load_in_a_new_process(
        "google-t5/t5-small", HF_HUB_CACHE=str(tmp_path), HF_HUB_OFFLINE="1"
    )
    assert ended.returncode == 0, ended.stderr
