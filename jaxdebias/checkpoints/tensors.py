"""Read a checkpoint's tensors, in whichever form they were saved."""

import dataclasses
import hashlib
import re
from functools import partial
from itertools import filterfalse
from pathlib import Path

import numpy as np
import safetensors

from jaxdebias.checkpoints import lora
from jaxdebias.checkpoints.lora import Loader
from jaxdebias.checkpoints.torch_pickle import read_state_dict
from jaxdebias.errors import JaxdebiasError
from jaxdebias.hub import ADAPTER_CONFIG, Adapter, Folder, reading

_WRAPPERS = re.compile(r"^((base_model|model|language_model|bert|roberta)\.)+|\.base_layer(?=\.)")
"""What wrappers such as a task's head or PEFT add to a tensor's name. A short name omits it."""
_NO_WEIGHT = re.compile(
    r"(^|\.)(vision_tower|multi_modal_projector)\."  # Images are never given.
    r"|(\.version|\.inv_freq|\.position_ids|\._float_tensor)$"  # These are buffers.
    r"|^decoder\.block\.0\.layer\.1\.EncDecAttention\.relative_attention_bias"  # T5 never reads it.
)
_TABLE = re.compile(r"shared\.weight|lm_head\.weight|(\w+\.)?embed_tokens\.weight")
"""An embedding or the output layer. If these are tied, a file may hold one under several names."""
_REDUNDANT = re.compile(rf"{_TABLE.pattern}|final_logits_bias|\w+\.embed_positions\.weights?")
"""What a model may leave unread: a tied copy, a bias of zeros, or sinusoids that it computes."""


@dataclasses.dataclass(frozen=True)
class Tensors:
    """A checkpoint's tensors by their short names. It notes which of them have been read."""

    origin: str
    by_name: dict[str, Loader]
    paths: list[Path] = dataclasses.field(default_factory=list)
    """The files that hold them."""
    untied: bool = False
    """Whether an adapter has changed an embedding or the output layer, which breaks their ties."""
    warnings: list[str] = dataclasses.field(default_factory=list)
    """Messages for the user about tensors that were ignored."""
    _read: dict[str, bytes] = dataclasses.field(default_factory=dict)
    """A sample of the values of each tensor that has been read."""

    def first_name(self, *names: str) -> str:
        """The first name that is stored, since a tied tensor is saved under any one of its own."""
        for name in names:
            if name in self.by_name:
                return name
        raise JaxdebiasError(f"{self.origin} lacks the tensor {names[0]}")

    def get(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        tensor = self.by_name[self.first_name(name)]()
        if tensor.shape != shape:
            raise JaxdebiasError(
                f"{self.origin}: the tensor {name} has shape {tensor.shape}, "
                f"but its config implies {shape}"
            )
        self._read[name] = tensor.flat[:: tensor.size // 127 | 1].astype(np.float32).tobytes()
        return tensor

    def same(self, first: str, second: str) -> bool:
        return first == second or np.array_equal(self.by_name[first](), self.by_name[second]())

    def fingerprint(self) -> str:
        """A cheap digest of the tensors read so far. Training or an adapter changes it."""
        return hashlib.sha256(b"".join(sorted(set(self._read.values())))).hexdigest()[:16]

    def check_all_read(self) -> None:
        """Refuse tensors that the model has not used, since ignoring them changes its output."""
        unread = self.by_name.keys() - self._read.keys()
        if left := sorted(filterfalse(_REDUNDANT.fullmatch, unread)):
            advice = ""
            if any(re.search(r"_lora_A\.\d", name) for name in left):
                advice = ". For X-ALMA, load one group, such as haoranxu/X-ALMA-13B-Group1"
            raise JaxdebiasError(
                f"{self.origin} holds {len(left):,} tensor(s) that the model in its config "
                f"does not use, such as {left[0]}{advice}"
            )


def read_tensors(folder: Folder) -> Tensors:
    """The tensors of a model, with its LoRA adapter merged in if it has one."""
    if isinstance(folder, Adapter):
        base = read_tensors(folder.base)
        changes, paths = _open(folder, "adapter_model.safetensors", "adapter_model.bin")
        tensors, paths = base.by_name, base.paths + paths
    else:
        tensors, paths = _open(folder, "model.safetensors", "pytorch_model.bin")
        changes = {name: tensors.pop(name) for name in list(tensors) if lora.is_lora(name)}
    if not changes:
        return Tensors(folder.name, tensors, paths)
    changed = (_short_name(re.sub(r"\.lora_.*", ".weight", name)) for name in changes)
    if untied := any(map(_TABLE.fullmatch, changed)):
        tensors = _under_every_name(folder, tensors)
    return Tensors(folder.name, lora.merge(folder, tensors | changes, _short_name), paths, untied)


def _under_every_name(folder: Folder, tensors: dict[str, Loader]) -> dict[str, Loader]:
    """List a tied embedding under each of its names, since PEFT adapts each use separately."""
    if folder.setting("ensure_weight_tying", bool, False, file=ADAPTER_CONFIG):
        raise JaxdebiasError(f"{folder.name} sets ensure_weight_tying. Merge it with PEFT first")
    sides = ["encoder.", "decoder."] if any(n.startswith("decoder.") for n in tensors) else [""]
    inputs = [f"{side}embed_tokens.weight" for side in sides]
    # The output layer is tied to the decoder's table, which is the last of the inputs.
    stored = Tensors(folder.name, tensors).first_name(
        *inputs[::-1], "shared.weight", "lm_head.weight"
    )
    return dict.fromkeys([*inputs, "lm_head.weight"], tensors[stored]) | tensors


def _open(folder: Folder, *names: str) -> tuple[dict[str, Loader], list[Path]]:
    """The tensors and the paths of the first of these files. LoRA tensors keep their full names."""
    tensors: dict[str, Loader] = {}
    for path in (paths := _weight_files(folder, names)):
        with reading(path):
            found = _open_safetensors(path) if path.suffix == ".safetensors" else _open_pickle(path)
        for name, load in found.items():
            if not _NO_WEIGHT.search(short := _short_name(name)):
                tensors[name if lora.is_lora(name) else short] = load
    return tensors, paths


def _weight_files(folder: Folder, names: tuple[str, ...]) -> list[Path]:
    """The first of these files that the folder has, or its shards."""
    for name in names:
        if folder.has(name):
            return [folder.file(name)]
        if folder.has(index := f"{name}.index.json"):
            shards = folder.setting("weight_map", dict[str, str], file=index).values()
            return [folder.file(shard) for shard in sorted(set(shards))]
    raise JaxdebiasError(f"{folder.name} has no weights: neither {' nor '.join(names)}")


def _short_name(name: str) -> str:
    return _WRAPPERS.sub("", name)


def _open_safetensors(path: Path) -> dict[str, Loader]:
    file = safetensors.safe_open(path, "numpy")
    return {name: partial(file.get_tensor, name) for name in file.keys()}  # noqa: SIM118


def _open_pickle(path: Path) -> dict[str, Loader]:
    return {name: mapped.copy for name, mapped in read_state_dict(path).items()}
