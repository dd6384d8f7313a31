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
"""The parts of a name that say only how the model was saved: with a head, by PEFT, and so on."""
_NO_WEIGHT = re.compile(
    r"(^|\.)(vision_tower|multi_modal_projector)\."  # Images are never given.
    r"|(\.version|\.inv_freq|\.position_ids|\._float_tensor)$"  # These are buffers.
    r"|^decoder\.block\.0\.layer\.1\.EncDecAttention\.relative_attention_bias"  # T5 never reads it.
)
_TABLE = re.compile(r"shared\.weight|lm_head\.weight|(\w+\.)?embed_tokens\.weight")
"""A table of tokens. Where tables are tied, a file may hold one under several of these names."""
_REDUNDANT = re.compile(rf"{_TABLE.pattern}|final_logits_bias|\w+\.embed_positions\.weights?")
"""What a model may leave unread: a tied copy, a bias of zeros, or sinusoids that it computes."""


@dataclasses.dataclass(frozen=True)
class Tensors:
    """A checkpoint's tensors by their short names. It notes which of them have been read."""

    origin: str
    by_name: dict[str, Loader]
    untied: bool = False
    """An adapter has changed a table of tokens, so the ties that the config claims may not hold."""
    _read: dict[str, bytes] = dataclasses.field(default_factory=dict)
    """A sample of the values of each."""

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
        """Tells the weights from any that training or an adapter has changed, at no cost."""
        return hashlib.sha256(b"".join(sorted(set(self._read.values())))).hexdigest()[:16]

    def check_all_read(self) -> None:
        """Refuse weights that the model has no place for: without them it is another model."""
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
    if not isinstance(folder, Adapter):
        tensors = _open(folder, "model.safetensors", "pytorch_model.bin")
        changes = {name: tensors.pop(name) for name in list(tensors) if lora.is_lora(name)}
    else:
        tensors = read_tensors(folder.base).by_name
        changes = _open(folder, "adapter_model.safetensors", "adapter_model.bin")
    if not changes:
        return Tensors(folder.name, tensors)
    changed = (_short_name(re.sub(r"\.lora_.*", ".weight", name)) for name in changes)
    if untied := any(map(_TABLE.fullmatch, changed)):
        tensors = _under_every_name(folder, tensors)
    return Tensors(folder.name, lora.merge(folder, tensors | changes, _short_name), untied)


def _under_every_name(folder: Folder, tensors: dict[str, Loader]) -> dict[str, Loader]:
    """List a tied table under each of its names, since PEFT adapts each use of it on its own."""
    if folder.setting("ensure_weight_tying", bool, False, file=ADAPTER_CONFIG):
        raise JaxdebiasError(f"{folder.name} sets ensure_weight_tying. Merge it with PEFT first")
    sides = ["encoder.", "decoder."] if any(n.startswith("decoder.") for n in tensors) else [""]
    inputs = [f"{side}embed_tokens.weight" for side in sides]
    # The output layer is tied to the decoder's table, which is the last of the inputs.
    stored = Tensors(folder.name, tensors).first_name(
        *inputs[::-1], "shared.weight", "lm_head.weight"
    )
    return dict.fromkeys([*inputs, "lm_head.weight"], tensors[stored]) | tensors


def _open(folder: Folder, *names: str) -> dict[str, Loader]:
    """The first of these files that is there, whole or in shards. LoRA tensors keep their names."""
    for name in names:
        if folder.has(name):
            files = [name]
        elif folder.has(index := f"{name}.index.json"):
            files = sorted(set(folder.setting("weight_map", dict[str, str], file=index).values()))
        else:
            continue
        tensors: dict[str, Loader] = {}
        for path in map(folder.file, files):
            with reading(path):
                tensors |= _open_pickle(path) if name.endswith(".bin") else _open_safetensors(path)
        return {
            key if lora.is_lora(key) else _short_name(key): load
            for key, load in tensors.items()
            if not _NO_WEIGHT.search(_short_name(key))
        }
    raise JaxdebiasError(f"{folder.name} has no weights: neither {' nor '.join(names)}")


def _short_name(name: str) -> str:
    return _WRAPPERS.sub("", name)


def _open_safetensors(path: Path) -> dict[str, Loader]:
    file = safetensors.safe_open(path, "numpy")
    return {name: partial(file.get_tensor, name) for name in file.keys()}  # noqa: SIM118


def _open_pickle(path: Path) -> dict[str, Loader]:
    return {name: mapped.copy for name, mapped in read_state_dict(path).items()}
