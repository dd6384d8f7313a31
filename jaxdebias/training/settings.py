"""The settings of a training run, and their presets."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from jaxdebias.errors import JaxdebiasError, unknown_name

_Size = Annotated[int, Meta(ge=1, le=65_536)]
_Count = Annotated[int, Meta(ge=1, le=2**31 - 1)]
_Share = Annotated[float, Meta(ge=0, lt=1)]
_Positive = Annotated[float, Meta(gt=0, le=1e38)]


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """The defaults are the `base` preset, after Vaswani et al. (2017)."""

    vocab_size: Annotated[int, Meta(ge=8, le=1_000_000)] = 32_000
    width: _Size = 512
    hidden_width: _Size = 2048
    heads: _Size = 8
    encoder_layers: Annotated[int, Meta(ge=1, le=256)] = 6
    decoder_layers: Annotated[int, Meta(ge=1, le=256)] = 6

    max_length: Annotated[int, Meta(ge=2, le=4096)] = 128
    batch_tokens: _Count = 8192
    accumulate: _Size = 4
    learning_rate: _Positive = 7e-4
    warmup_steps: _Count = 4000
    clip_norm: _Positive = 1.0
    dropout: _Share = 0.1
    label_smoothing: _Share = 0.1
    dtype: Literal["float32", "tensorfloat32", "bfloat16"] = "float32"
    seed: Annotated[int, Meta(ge=0, le=2**31 - 1)] = 0

    max_steps: _Count = 100_000
    validate_every: _Count = 1000
    patience: _Count = 10
    average: _Size = 5

    def __post_init__(self) -> None:
        if self.width % self.heads or self.width % 4:
            raise ValueError(f"width {self.width} must be a multiple of 4 and of heads")
        if self.batch_tokens < self.max_length:
            raise ValueError(f"batch_tokens must be at least max_length, {self.max_length}")


PRESETS = {
    "tiny": Settings(
        vocab_size=6000,
        width=128,
        hidden_width=256,
        heads=4,
        encoder_layers=4,
        decoder_layers=4,
        max_length=64,
        batch_tokens=512,
        accumulate=4,
        learning_rate=2.5e-3,
        warmup_steps=1000,
        dropout=0.15,
        max_steps=6000,
        validate_every=250,
    ),
    "base": Settings(),
    "big": Settings(
        width=1024, hidden_width=4096, heads=16, dropout=0.3, learning_rate=5e-4, max_steps=300_000
    ),
}

FINE_TUNING = Settings(
    batch_tokens=1024,
    accumulate=1,
    learning_rate=5e-5,
    warmup_steps=50,
    max_steps=5000,
    validate_every=250,
    patience=3,
    average=1,
)
_T5_LEARNING_RATE = 5e-4
"""T5's weights are about ten times as large as other models', so its steps must be too."""
SHAPE = ("vocab_size", "width", "hidden_width", "heads", "encoder_layers", "decoder_layers")

MAY_CHANGE_ON_RESUME = ("max_steps", "patience")
"""These settings decide only where a run ends, so a finished run can be taken further."""


def choose_settings(preset: str, changes: Mapping[str, Any]) -> Settings:
    """A preset with some settings changed. Values may be strings, as from the command line."""
    if preset not in PRESETS:
        raise unknown_name("preset", preset, PRESETS)
    return _changed(PRESETS[preset], changes)


def fine_tuning_settings(preset: str | None, changes: Mapping[str, Any], is_t5: bool) -> Settings:
    key = "a preset" if preset is not None else next((k for k in SHAPE if k in changes), None)
    if key:
        raise JaxdebiasError(f"the checkpoint sets the model's shape, so {key} cannot go with init")
    defaults = {"learning_rate": _T5_LEARNING_RATE} if is_t5 else {}
    return _changed(FINE_TUNING, {**defaults, **changes})


def _changed(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    values = msgspec.structs.asdict(settings)
    for key in changes:
        if key not in values:
            raise unknown_name("setting", key, values)
    try:
        return msgspec.convert({**values, **changes}, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise JaxdebiasError(f"bad setting: {str(error).replace('`$.', '`')}") from None
