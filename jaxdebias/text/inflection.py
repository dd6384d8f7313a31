"""The regular endings of nouns, so that a glossary's entry also serves its other forms."""

import regex

from jaxdebias.text.words import is_spaced_letter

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
    "en": [("(?<=[^aeiou])y$", "ies"), ("(?<=[sxz]|[cs]h)$", "es"), ("$", "s")],
    "fr": [("(?<=[sxz])$", ""), ("(?<=[ae]u)$", "x"), ("al$", "aux"), ("$", "s")],
    "es": [("(?<=s)$", ""), ("z$", "ces"), ("ón$", "ones"), ("(?<=[lnrd])$", "es"), ("$", "s")],
    "pt": [
        ("(?<=s)$", ""),
        ("ão$", "ões"),
        ("al$", "ais"),
        ("m$", "ns"),
        ("(?<=[rz])$", "es"),
        ("$", "s"),
    ],
}
_PREPOSITION = regex.compile(
    r"(?:de|du|des|del|d[oa]s?|à|aux?|a|en|em|par|pour|para|por|sur|sans|con|com)$|d['’]"
)
_SHORTEST_LEMMA = 3


def lemmas(word: str, language: str | None) -> list[str]:
    """The words of which this could be a regular form.

    >>> lemmas("maps", "en"), lemmas("women", "en")
    (['map'], ['woman'])
    """
    rules = _RULES.get(language or "", ())
    found = (word.removesuffix(new) + old for old, new in rules if word.endswith(new))
    return [lemma for lemma in found if len(lemma) >= _SHORTEST_LEMMA]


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
            rule, ending = next(r for r in _PLURALS[language] if regex.search(r[0], words[index]))
            words[index] = regex.sub(rule, ending, words[index], count=1)
    return " ".join(words)


def any_form(phrase: str, language: str | None) -> str:
    """A pattern for a phrase in any regular form, and in a compound if the language has those."""

    def forms(word: str) -> str:
        rules = _RULES.get(language or "", ()) if len(word) >= _SHORTEST_LEMMA else ()
        own = {word, *(word.removesuffix(old) + new for old, new in rules if word.endswith(old))}
        pattern = "|".join(map(regex.escape, sorted(own, key=lambda form: (-len(form), form))))
        return regex.sub("['’]", "['’]", f"(?:{pattern})")

    body = r"\s+".join(map(forms, phrase.split()))
    left, right = is_spaced_letter(phrase[0]), is_spaced_letter(phrase[-1])
    # In a language whose endings are not listed, any short one counts.
    ending = r"\p{L}{0,4}" * (right and language not in _RULES and len(phrase) > _SHORTEST_LEMMA)
    if language in _COMPOUNDING and len(phrase) > 4:
        return rf"\b\p{{L}}*?{body}\p{{L}}*+"
    return r"(?<![^\W_])" * left + body + ending + r"(?![^\W_])" * right
