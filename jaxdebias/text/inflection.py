"""The forms of words, so that a glossary's entry also serves its other forms."""

from functools import lru_cache

import regex

from jaxdebias.text.patterns import lazy_regex
from jaxdebias.text.words import is_spaced_letter, ngrams, words_of

_SLAVIC = "а я у ю ы и е о ом ем ам ям ах ях ов ев ей ой ою ами ями і ів"
_NORDIC = "en et er ar or na ne ene erne arna erna orna s"
_ENDINGS = {
    "en": "s es y>ies f>ves fe>ves is>es man>men child>children person>people mouse>mice foot>feet "
    "tooth>teeth",
    "fr": "s x al>aux ail>aux",
    "es": "s es z>ces ón>ones",
    "pt": "s es ão>ões ão>ães al>ais el>éis m>ns",
    "it": "o>i a>e e>i a>i io>i co>chi ca>che go>ghi",
    "de": "e en n s es er ern nen",
    "nl": "s en",
    "ro": "ul ului a i ii ilor le lor uri urile urilor ă>a ă>e ă>ei ă>ele ă>i e>ea e>i",
    "pl": "a u y i e em om ów ami ach owi a>y a>i a>ę a>ą o>a",
    **dict.fromkeys(("sv", "da", "no", "nb"), _NORDIC),
    **dict.fromkeys(
        ("ru", "uk"),
        " ".join(f"{own}>{other}" for own in ("", *"аяоеьй") for other in _SLAVIC.split()),
    ),
}
"""`y>ies` means that `ies` replaces a final `y`."""
_RULES = {
    language: [tuple(ending.rpartition(">")[::2]) for ending in endings.split()]
    for language, endings in _ENDINGS.items()
}
_COMPOUNDING = ("de", "nl", "sv", "da", "no", "nb")
_PLURALS = {
    "en": "(?<=[^aeiou])y>ies (?<=[sxz]|[cs]h)>es s",
    "fr": "(?<=[sxz])> (?<=[ae]u)>x al>aux s",
    "es": "(?<=s)> z>ces ón>ones (?<=[lnrd])>es s",
    "pt": "(?<=s)> ão>ões al>ais m>ns (?<=[rz])>es s",
}
"""Rules in the notation of `_ENDINGS`, with a pattern on the left. The first that fits applies."""
_PREPOSITION = lazy_regex(
    r"(?:de|du|des|del|d[oa]s?|à|aux?|a|en|em|par|pour|para|por|sur|sans|con|com)$|d['’]"
)
_SHORTEST_LEMMA, _LONGEST_PREFIX, _LONGEST_SUFFIX = 3, 3, 6
_HANGUL, _TAKES_PREFIXES = lazy_regex(r"\p{Hangul}"), lazy_regex(r"[\p{Arabic}\p{Hebrew}]")


def has_known_endings(language: str | None) -> bool:
    return language in _RULES


def stems(word: str, language: str | None) -> list[str]:
    """The words of which this one could be a form, judging by its spelling alone.

    If the language's endings are not listed, any start of the word may be its stem. In Arabic and
    Hebrew, so may what follows an article or a preposition.

    >>> stems("maps", "en"), stems("women", "en"), stems("집은", "ko")
    (['map'], ['woman'], ['집'])
    """
    if language in _RULES:
        rules = _RULES[language]
        found = (word.removesuffix(new) + old for old, new in rules if word.endswith(new))
        return [stem for stem in found if len(stem) >= _SHORTEST_LEMMA]
    is_caseless = word.lower() == word.upper()
    if not word[0].isalpha() or not (language or is_caseless):
        return []
    shortest = _SHORTEST_LEMMA
    if is_caseless:
        shortest = 1 if _HANGUL.match(word) else 2
    starts = range(_LONGEST_PREFIX + 1 if _TAKES_PREFIXES.match(word) else 1)
    stops = range(max(len(word) - _LONGEST_SUFFIX, 1), len(word) + 1)
    return [word[a:b] for a in starts for b in stops if shortest <= b - a < len(word)]


def is_form_of(word: str, stem: str, language: str | None) -> bool:
    """Whether the dictionary confirms that a word is a form of this stem, or lacks the word.

    >>> is_form_of("plans", "plan", "en"), is_form_of("planes", "plan", "en")
    (True, False)
    """
    is_its_lemma = _lemma(word, language) in (stem.lower(), _lemma(stem, language))
    return is_its_lemma or is_unknown(word, language)


def is_unknown(word: str, language: str | None) -> bool:
    """Whether the language has a dictionary, and that lacks the word."""
    import simplemma

    try:
        return not simplemma.is_known(word, _dictionary(language), low_memory=True)
    except ValueError:
        return False


def is_non_word(word: str, language: str | None) -> bool:
    """Whether the dictionary lacks the word, and it is no compound that ends in a known word.

    >>> is_non_word("escancareta", "pt"), is_non_word("Prüfsummendatei", "de")
    (True, False)
    """
    starts = range(_SHORTEST_LEMMA, len(word) - _SHORTEST_LEMMA) if language in _COMPOUNDING else ()
    return all(is_unknown(word[start:], language) for start in (0, *starts))


def _dictionary(language: str | None) -> str:
    return "nb" if language == "no" else language or ""


def _lemma(word: str, language: str | None) -> str:
    import simplemma

    try:
        return simplemma.lemmatize(word, _dictionary(language), low_memory=True).lower()
    except ValueError:  # It has no dictionary of this language.
        return word.lower()


def holds_any_form(text: str, phrase: str, language: str | None) -> bool:
    """Whether a text has the phrase, in a regular form or in one that the dictionary knows.

    >>> holds_any_form("Supprimez-le.", "supprimer", "fr"), holds_any_form("Ôtez-le.", "os", "fr")
    (True, False)
    """
    if regex.search(any_form(phrase, language), text, regex.IGNORECASE):
        return True
    wanted, found = ([_lemma(w, language) for w in words_of(each)] for each in (phrase, text))
    return tuple(wanted) in ngrams(found, len(wanted))


def plural(phrase: str, language: str | None) -> str:
    """The regular plural in the few languages that have one, and otherwise the phrase itself.

    >>> plural("tableau de bord", "fr"), plural("carte bancaire", "fr"), plural("Haus", "de")
    ('tableaux de bord', 'cartes bancaires', 'Haus')
    """
    words = phrase.split()
    for index in range(len(words)) if language != "en" else [len(words) - 1]:
        if language not in _PLURALS or (index and _PREPOSITION.match(words[index])):
            break
        if words[index].isalpha() and words[index].islower():
            for rule in _PLURALS[language].split():
                old, _, new = rule.rpartition(">")
                if found := regex.search(f"{old}$", words[index]):
                    words[index] = words[index][: found.start()] + new
                    break
    return " ".join(words)


@lru_cache(4096)
def any_form(phrase: str, language: str | None) -> str:
    """A pattern for a phrase in any regular form, and in a compound if the language has those."""

    def forms(word: str) -> str:
        rules = _RULES.get(language or "", ()) if len(word) >= _SHORTEST_LEMMA else ()
        own = {word, *(word.removesuffix(old) + new for old, new in rules if word.endswith(old))}
        pattern = "|".join(map(regex.escape, sorted(own, key=lambda form: (-len(form), form))))
        return regex.sub("['’]", "['’]", f"(?:{pattern})")

    body = r"\s+".join(map(forms, phrase.split()))
    left = r"(?<![^\W_])" if is_spaced_letter(phrase[0]) else ""
    right = r"(?![^\W_])" if is_spaced_letter(phrase[-1]) else ""
    # In a language whose endings are not listed, any short one counts.
    is_long = len(phrase) > _SHORTEST_LEMMA or phrase.lower() == phrase.upper()
    ending = r"[\p{L}\p{M}]{0,4}" if right and is_long and language not in _RULES else ""
    if _TAKES_PREFIXES.match(phrase):
        body = rf"\p{{L}}{{0,{_LONGEST_PREFIX}}}?{body}"
    if language in _COMPOUNDING and len(phrase) > 4:
        return rf"\b\p{{L}}*?{body}\p{{L}}*+"
    return left + body + ending + right
