"""The prompt that makes a language model translate, and the tokens that end its reply."""

import functools
from collections.abc import Sequence

import tokenizers

from jaxdebias.errors import JaxdebiasError, warn
from jaxdebias.hub import Folder
from jaxdebias.runtime.shapes import shared_length
from jaxdebias.tokenization.chat import ChatTemplate, special_token
from jaxdebias.tokenization.reply_vocabulary import ReplyVocabulary, read_tokenizer
from jaxdebias.tokenization.requests import TEXT, own_wording, request_for
from jaxdebias.tokenization.tokenizer import Framing, Tokenizer, eos_tokens
from jaxdebias.tokenization.vocabulary import TokenizersVocabulary

_REPLY = "{reply}"
_PROBES = ("a", "The", "1", ".", '"', "(", "é", "中")
"""Sample beginnings of texts, which show how much of a prompt is always tokenised alike."""


def tokenizer(folder: Folder, prompt: str | None = None) -> Tokenizer:
    if prompt is not None and (not isinstance(prompt, str) or prompt.count(TEXT) != 1):
        raise JaxdebiasError(
            f"a prompt must hold {TEXT} once, where each sentence goes: {prompt!r:.80}"
        )
    whole, wording = read_tokenizer(folder), own_wording(folder)
    in_chat = prompt is None and (wording is None or wording.in_chat)
    description, chat = whole.to_str(), ChatTemplate.read(folder) if in_chat else None
    source = TokenizersVocabulary(description)
    bos = source.specials.get(special_token(folder, "bos_token") or "")
    named_eos = source.specials.get(special_token(folder, "eos_token") or "")
    eos = [*eos_tokens(folder, []), *([] if named_eos is None else [named_eos])]

    # The first of the tokens that end a reply is the one that the model is expected to write.
    if chat:
        spaced, closing = _around_a_reply(chat)
        ids = whole.encode(closing, add_special_tokens=False).ids
        eos = [*[token for token in ids if token in source.specials.values()][:1], *eos]
        target = ReplyVocabulary(description, spaced, one_line=False)
    else:
        last = (prompt or ":")[-1]
        target = ReplyVocabulary(description, last.isascii() and not last.isspace(), one_line=True)
        eos = [*eos, *target.line_ends()] if wording else [*target.line_ends(), *eos]
    if not eos:
        raise JaxdebiasError(f"{folder.name} names no token that ends a text")

    @functools.cache
    def framing(source_lang: str | None, target_lang: str | None) -> Framing:
        if prompt is None and target_lang is None and (source_lang or not chat):
            raise JaxdebiasError(
                "a language model needs a target language: give target_lang or --to, or a prompt"
            )
        text = prompt or request_for(wording, chat, source_lang, target_lang)
        if not (prompt or wording or chat):
            warn(
                f"{folder.name} has no chat template, and we know no prompt of its own, so it is "
                f"given {text!r}. If it was trained on another, give that as the prompt"
            )
        head, found, tail = (chat.render(text) if chat else text).partition(TEXT)
        if not found:
            raise JaxdebiasError(f"the chat template of {folder.name} drops the user's message")
        adds_bos = not chat and (wording is None or wording.adds_bos)
        framer = _Framer(whole, source, head, tail, adds_bos=adds_bos)
        empty, span = framer("")
        return Framing(
            shared=framer.shared,
            before=empty[: span.start],
            after=empty[span.start :],
            start=0,  # The prompt's last token takes its place.
            frame=framer,
            prompt=head + TEXT + tail,
            source_lang=source_lang,
            target_lang=target_lang,
            translates=target_lang is not None or prompt is not None,
        )

    first = next(token for token in (bos, named_eos, eos[-1]) if token is not None)
    ends = tuple(dict.fromkeys(eos))
    endings = None if chat or wording else functools.partial(_endings, target, ends)
    return Tokenizer(source, target, ends, framing, document_start=first, endings=endings)


def _endings(vocabulary: ReplyVocabulary, ends: tuple[int, ...], text: str) -> list[list[int]]:
    """The text's tokens with each ending: EOS, or a line break, which may merge with a mark."""
    plain, *broken = vocabulary.encode_all([text, f"{text}\n", f"{text}\n\n"])
    whole = [row for row in broken if row and row[-1] in ends and set(row[:-1]).isdisjoint(ends)]
    specials = vocabulary.specials.values()
    apart = [[*plain, token] for token in ends if token == ends[0] or token in specials]
    return [list(row) for row in dict.fromkeys(map(tuple, whole + apart))]


def _around_a_reply(chat: ChatTemplate) -> tuple[bool, str]:
    """Whether a reply begins with a space, and the text that closes the model's turn."""
    language = next(iter(chat.languages), "en")
    request = request_for(None, chat, language, language)
    before, _, after = chat.render(request, _REPLY).partition(_REPLY)
    # Space after a prompt that already ends in some is only the template's own indentation.
    return before.endswith(" ") and not chat.render(request)[-1:].isspace(), after


class _Framer:
    """Tokenises each whole prompt as one text, since that is how the model has learnt to see it."""

    def __init__(
        self,
        whole: tokenizers.Tokenizer,
        plain: TokenizersVocabulary,
        head: str,
        tail: str,
        *,
        adds_bos: bool,
    ) -> None:
        self._whole, self._plain, self._head, self._tail = whole, plain, head, tail
        framed = whole.encode("a", add_special_tokens=adds_bos)
        bos = framed.ids[: framed.sequence_ids.index(0)]
        self._bos = [] if self._ids(head)[: len(bos)] == bos else bos
        starts = [[*self._bos, *self._ids(head + probe)] for probe in _PROBES]
        common = min(shared_length(starts[0], other) for other in starts)
        self.shared = tuple(starts[0][: max(common - 1, 0)])

    def __call__(self, text: str) -> tuple[tuple[int, ...], range]:
        """The tokens after the shared ones, and where the text lies among them."""
        encoded = self._whole.encode(self._head + text + self._tail, add_special_tokens=False)
        start, stop, skipped = len(self._head), len(self._head) + len(text), len(self.shared)
        first = len(self._bos) + sum(end <= start for _, end in encoded.offsets)
        last = max(first, len(self._bos) + sum(begin < stop for begin, _ in encoded.offsets))
        tokens: Sequence[int] = (*self._bos, *encoded.ids)
        has_special = not set(self._plain.specials.values()).isdisjoint(tokens[first:last])
        if has_special or tokens[:skipped] != self.shared:  # A typed special token stays text.
            head, own = [*self._bos, *self._ids(self._head)], self._plain.encode(text)
            tokens, first, last = (*head, *own, *self._ids(self._tail)), len(head), len(head + own)
        return tuple(tokens[skipped:]), range(first - skipped, last - skipped)

    def _ids(self, text: str) -> list[int]:
        return self._whole.encode(text, add_special_tokens=False).ids
