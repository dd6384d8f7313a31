"""Small models in Marian's own files, and Marian's arithmetic written out in NumPy."""

import gzip
import struct

import numpy as np
import sentencepiece
import yaml

from tests.support.checkpoints import train_pieces

WIDTH, HIDDEN, HEADS, LAYERS = 32, 48, 2, 2
STUDENT = {"transformer-decoder-autoreg": "rnn", "dec-cell": "ssru"}
PRE_NORM = {
    "transformer-preprocess": "n",
    "transformer-postprocess": "da",
    "transformer-postprocess-top": "n",
}


def save(folder, form="npz", *, settings=STUDENT, separate=False, zipped=False, shortlist=True):
    """Write a model as `npz`, `float32` or `intgemm8`. Returns its settings and its arrays."""
    folder.mkdir(parents=True, exist_ok=True)
    sizes = {"srcvocab.enfr.spm": 70, "trgvocab.enfr.spm": 66} if separate else {"vocab.spm": 70}
    for name, size in sizes.items():
        train_pieces(folder / name, size=size, eos_id=0, unk_id=1, bos_id=-1)
    sources, targets = max(sizes.values()), min(sizes.values())
    settings = {
        "type": "transformer",
        "dim-emb": WIDTH,
        "dim-vocabs": [sources, targets],
        "enc-depth": LAYERS,
        "dec-depth": LAYERS,
        "transformer-heads": HEADS,
        "transformer-dim-ffn": HIDDEN,
        "transformer-ffn-activation": "relu",
        "transformer-decoder-autoreg": "self-attention",
        "transformer-preprocess": "",
        "transformer-postprocess": "dan",
        "tied-embeddings-all": not separate,
        "tied-embeddings": True,
        **settings,
    }
    arrays = _random_arrays(settings)
    text = np.frombuffer(yaml.safe_dump(settings).encode() + b"\0", np.int8)
    if form == "npz":
        np.savez(folder / "model.npz", **arrays, **{"special:model.yml": text})
    else:
        content = _binary(arrays | {"special:model.yml": text}, form == "intgemm8")
        (folder / "model.enfr.intgemm.alphas.bin").write_bytes(content)
    if shortlist:
        (folder / "lex.8.3.enfr.s2t.bin").write_bytes(_shortlist(sources, targets))
    for path in list(folder.iterdir()) if zipped else ():
        path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    return settings, arrays


def translations_of(token, targets):
    """What the generated shortlist gives for a source token, beside the first 8 tokens."""
    return [(7 * token + 11 * n) % targets for n in range(3)] if token % 5 else []


def pieces(folder, name="vocab.spm"):
    return sentencepiece.SentencePieceProcessor(str(folder / name))


def _random_arrays(settings):
    """Matrices are whole multiples of 1/256, so that 8 bits hold them exactly."""
    rng, shapes, (sources, targets) = np.random.default_rng(0), {}, settings["dim-vocabs"]
    is_pre_norm = settings["transformer-preprocess"] == "n"

    def norm(name, suffix=""):
        shapes.update({f"{name}_ln_{part}{suffix}": (1, WIDTH) for part in ("scale", "bias")})

    def sublayer(name, products, before, after):
        for letter, (inputs, outputs) in products.items():
            shapes[f"{name}_W{letter}"] = inputs, outputs
            shapes.update({f"{name}_b{letter}": (1, outputs)} if letter else {})
        norm(name + before, "_pre") if is_pre_norm else norm(name + after)

    square = WIDTH, WIDTH
    for side in ("encoder", "decoder"):
        for layer in (f"{side}_l{n + 1}" for n in range(LAYERS)):
            if side == "decoder" and settings["transformer-decoder-autoreg"] == "rnn":
                sublayer(f"{layer}_rnn", {"": square, "f": square}, "", "_ffn")
            else:
                sublayer(f"{layer}_self", dict.fromkeys("qkvo", square), "_Wo", "_Wo")
            if side == "decoder":
                sublayer(f"{layer}_context", dict.fromkeys("qkvo", square), "_Wo", "_Wo")
            sublayer(f"{layer}_ffn", {"1": (WIDTH, HIDDEN), "2": (HIDDEN, WIDTH)}, "_ffn", "_ffn")
        if is_pre_norm:
            norm(f"{side}_top")
    if settings["tied-embeddings-all"]:
        shapes["Wemb"] = sources, WIDTH
    else:
        shapes |= {"encoder_Wemb": (sources, WIDTH), "decoder_Wemb": (targets, WIDTH)}
        shapes |= (
            {} if settings["tied-embeddings"] else {"decoder_ff_logit_out_Wt": (targets, WIDTH)}
        )
    shapes["decoder_ff_logit_out_b"] = 1, targets
    arrays = {
        name: (rng.integers(-100, 101, shape) / 256 + ("scale" in name)).astype(np.float32)
        for name, shape in shapes.items()
    }
    arrays["decoder_ff_logit_out_b"][0, 1] = -30  # No unknown token is written.
    return arrays


def _binary(arrays, in_8_bits):
    items = []
    for name, array in arrays.items():
        kind, data = 0x101 if array.dtype == np.int8 else 0x404, array.tobytes()
        if in_8_bits and array.ndim == 2 and len(array) > 1:
            integers = np.rint(256 * (array if "Wemb" in name else array.T)).astype(np.int8)
            kind, data = 0x4101, integers.tobytes() + struct.pack("<f", 256)
            items.append((f"{name}_QuantMultA\0".encode(), 0x404, (1, 1), bytes(256)))
        items.append((f"{name}\0".encode(), kind, array.shape, data + bytes(-len(data) % 256)))
    start = struct.pack("<2Q", 1, len(items))
    start += b"".join(struct.pack("<4Q", len(n), k, len(s), len(d)) for n, k, s, d in items)
    start += b"".join(name for name, *_ in items)
    start += b"".join(struct.pack(f"<{len(shape)}i", *shape) for _, _, shape, _ in items)
    padding = -(len(start) + 8) % 256
    return start + struct.pack("<Q", padding) + bytes(padding) + b"".join(d for *_, d in items)


def _shortlist(sources, targets):
    lists = [translations_of(token, targets) for token in range(sources)]
    offsets, tokens = np.cumsum([0, *map(len, lists)]), np.concatenate(lists)
    start = struct.pack("<6Q", 0xF11A48D5013417F5, 0, 8, 3, len(offsets), len(tokens))
    return start + offsets.astype("<u8").tobytes() + tokens.astype("<u4").tobytes()


def log_probs(settings, arrays, source, target):
    """Each step's log-probabilities for all tokens, in float64, when `target` is forced."""
    w, pre = {k: v.astype(float) for k, v in arrays.items()}, settings["transformer-preprocess"]

    def softmax(x):
        return np.exp(x) / np.exp(x).sum(axis=-1, keepdims=True)

    def norm(x, name, suffix=""):
        x = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-6)
        return x * w[f"{name}_ln_scale{suffix}"] + w[f"{name}_ln_bias{suffix}"]

    def affine(x, name, letter):
        return x @ w[f"{name}_W{letter}"] + w[f"{name}_b{letter}"]

    def attention(x, name, memory=None):
        seen = x if memory is None else memory
        q, k, v = (
            affine(each, name, letter).reshape(len(each), HEADS, -1).swapaxes(0, 1)
            for each, letter in zip((x, seen, seen), "qkv", strict=True)
        )
        scores = q @ k.swapaxes(1, 2) / np.sqrt(WIDTH / HEADS)
        if name.startswith("decoder") and memory is None:
            scores = np.where(np.tri(len(x)), scores, -np.inf)
        return affine((softmax(scores) @ v).swapaxes(0, 1).reshape(x.shape), name, "o")

    def ssru(x, name):
        cell, outputs = 0, []
        for gate, new in zip(affine(x, name, "f"), x @ w[f"{name}_W"], strict=True):
            forget = 1 / (1 + np.exp(-gate))
            cell = forget * cell + (1 - forget) * new
            outputs.append(np.maximum(cell, 0))
        return np.array(outputs)

    def feed_forward(x, name):
        y, kind = affine(x, name, "1"), settings["transformer-ffn-activation"]
        gate = y > 0 if kind == "relu" else 1 / (1 + np.exp(-y * {"swish": 1, "gelu": 1.702}[kind]))
        return affine(y * gate, name, "2")

    def sublayer(x, function, name, *more):
        before, after = {ssru: ("", "_ffn"), feed_forward: ("_ffn",) * 2}.get(function, ["_Wo"] * 2)
        if pre:
            return x + function(norm(x, name + before, "_pre"), name, *more)
        return norm(x + function(x, name, *more), name + after)

    def positioned(embedded):
        angles = np.outer(range(len(embedded)), 1e4 ** -(np.arange(WIDTH // 2) / (WIDTH / 2 - 1)))
        return embedded * np.sqrt(WIDTH) + np.hstack([np.sin(angles), np.cos(angles)])

    x, layers = positioned(w.get("Wemb", w.get("encoder_Wemb"))[source]), range(1, LAYERS + 1)
    for n in layers:
        x = sublayer(x, attention, f"encoder_l{n}_self")
        x = sublayer(x, feed_forward, f"encoder_l{n}_ffn")
    memory, table = norm(x, "encoder_top") if pre else x, w.get("Wemb", w.get("decoder_Wemb"))
    x = positioned(np.vstack([np.zeros(WIDTH), table[target[:-1]]]))
    for n in layers:
        if settings["transformer-decoder-autoreg"] == "rnn":
            x = sublayer(x, ssru, f"decoder_l{n}_rnn")
        else:
            x = sublayer(x, attention, f"decoder_l{n}_self")
        x = sublayer(x, attention, f"decoder_l{n}_context", memory)
        x = sublayer(x, feed_forward, f"decoder_l{n}_ffn")
    x, table = norm(x, "decoder_top") if pre else x, w.get("decoder_ff_logit_out_Wt", table)
    return np.log(softmax(x @ table.T + w["decoder_ff_logit_out_b"]))
