"""Random pages keep their structure, as markdown-it's renderer and html5lib see it."""

import random
import re

import html5lib
import pytest
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin

import jaxdebias as jd
from jaxdebias.documents import Translated
from tests.support.documents import MARKUP, opened, shout, texts_of, through

RENDERER = MarkdownIt().enable(["table", "strikethrough"])
RENDERER.use(footnote_plugin).use(front_matter_plugin).use(dollarmath_plugin, allow_space=False)
WORDS = ["last", "week", "café", "a_b", "2 < 3", "AT&amp;T", "it's", "(so)", "end."]
MARKDOWN = [
    "*{}*", "**{}**", "~~{}~~", "[{}](/a_b 'x')", "[{}][ref]", "<i>{}</i>", "{} `a  *b*`",
    "{} [ref][]", "{} [ref]", "{} <https://a.org/b>", "{} ![my cat](c.png)", "{}[^1]", "{} \\*x",
    "{} <kbd>Ctrl *c*</kbd>", "{} $x_1$", "{}<br>go",
]  # fmt: skip
HTML = [
    "<b>{}</b>", "<A HREF=x title='my link'>{}</A>", "{} <code>a <i>b</i></code>", "{}<br>go",
    '{} <img src=a alt="my &quot;cat&quot;"/>', "{}<!-- note -->", "{} <span translate=no>a</span>",
    "<span class=icon></span> {}", "{}&nbsp;x",
]  # fmt: skip
KEPT = ("code", "kbd", "pre", "script", "style", "textarea")


def prose(rng, inline, gaps):
    def phrase(choices):
        text = rng.choice(WORDS[:3]) + rng.choice(gaps) + rng.choice(WORDS) + " now"
        if choices and rng.random() < 0.6:
            frame = rng.choice(choices)
            inner = [c for c in choices if c[0] != frame[0] and not re.search(r"\[|<[hA]", c)]
            return frame.format(phrase(inner if rng.random() < 0.3 else ()))
        return text

    return " and ".join(phrase(inline) for _ in range(rng.randint(1, 3)))


def random_markdown(rng):
    def line():
        return prose(rng, MARKDOWN, [" "])

    def within(first, later):
        return first + blocks(rng.randint(1, 2)).replace("\n", f"\n{later}")

    def blocks(count):
        makers = [
            *[lambda: prose(rng, MARKDOWN, [" ", " ", "\n", "\n  ", "  \n", "\\\n"])] * 4,
            lambda: f"## {line()}{rng.choice(['', ' ##'])}",
            lambda: f"{line()}\n===",
            lambda: f"| {line()} | a \\| b |\n|---|--:|\n| `x \\| y` | {line()} |",
            lambda: f"name | use\n--- | ---\n{line()} | {line()}",
            lambda: "```sh\nleave this\n```",
            lambda: "---\n\n    leave this",
            lambda: f"<div>\n{prose(rng, HTML, [' ', chr(10)])}\n</div>",
            lambda: within("> ", "> "),
            lambda: within("- ", "  "),
            lambda: within("10. ", "    "),
        ]
        return "\n\n".join(rng.choice(makers)() for _ in range(count))

    return f"---\ntitle: leave this\n---\n{blocks(4)}\n\n[ref]: /r\n\n[^1]: {line()}\n"


def random_html(rng):
    frames = [
        "<p>{}", "<h1>\n  {}\n</h1>", "<ul><li>{}<li>more</ul>", "<table><tr><td>{}<td>1</table>",
        "<div>{}<p>inner</p>after</div>", "<pre>{}</pre>", "<p translate='no'>{}<p>next</p>",
        "<script>if (a<b) x = '<p>{}'</script>", "<div translate=no>{}<p translate=yes>yes</div>",
    ]  # fmt: skip
    body = "\n".join(rng.choice(frames).format(prose(rng, HTML, [" ", "\n  "])) for _ in range(5))
    return f'<!DOCTYPE html>\n<html lang="fr"><title>My page</title><body>{body}</body></html>\n'


def tree(page, change=str):
    """The elements in order, and the texts, of which those to translate are changed."""

    def walk(element, is_wanted):
        choice = element.get("translate")
        is_wanted = is_wanted if choice is None else choice == "yes"
        is_wanted = is_wanted and isinstance(element.tag, str) and element.tag not in KEPT
        own = change if is_wanted else str
        prose_names = ("alt", "title") if element.get("title") != "x" else ()
        yield element.tag, {k: own(v) if k in prose_names else v for k, v in element.items()}
        is_address = element.get("href") == element.text or "math" in element.get("class", "")
        yield " ".join((str if is_address else own)(element.text or "").split())
        for child in element:
            yield from walk(child, is_wanted)
            yield " ".join(own(child.tail or "").split())

    return list(walk(html5lib.parse(page, namespaceHTMLElements=False), True))


def elements(page):
    return [(each[0], sorted(each[1])) for each in tree(page) if isinstance(each, tuple)]


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize(
    ("name", "make", "render"),
    [("a.md", random_markdown, RENDERER.render), ("a.html", random_html, str)],
)
def test_only_the_prose_of_a_random_page_changes(tmp_path, name, make, render, seed):
    rng = random.Random(seed)
    page = make(rng).replace("\n", rng.choice(["\n", "\r\n"]))
    document = opened(tmp_path, name, page)
    assert through(document, str) == page
    for line, text in texts_of(document):
        if not text.startswith(("my ", "<")):  # An attribute's line is that of its tag.
            assert re.match(r"\w*", text)[0] in page.splitlines()[line - 1]
    assert tree(render(through(document, shout))) == tree(render(page), str.upper)

    for before, after in (rng.sample(MARKUP, 2) for _ in range(3)):
        new = render(through(document, lambda text, a=before, b=after: f"{a} {text} {b}"))
        assert elements(new) == elements(render(page))
        assert any(before in text for text in tree(new) if isinstance(text, str))


def test_markdown_as_github_and_site_generators_extend_it(tmp_path):
    page = (
        '+++\ntitle = "keep"\n+++\n# Usage {#usage}\n\n> [!NOTE]\n> Read the\n> [license][].\n\n'
        "- [x] See https://a.org/__init__.py\n\n:::tip\nBe quick\n:::\n\n"
        '<div translate="no">\n\nAcme Cloud\n\n</div>\n\n$$\nx = y\n$$\n\n[license]: /l\n'
    )
    document = opened(tmp_path, "a.md", page)
    assert texts_of(document) == [
        (4, "Usage"),
        (7, 'Read the <g id="1">license</g>.'),
        (10, "See https://a.org/__init__.py"),
        (13, "Be quick"),
    ]
    assert through(document, shout) == (
        page.replace("Usage", "USAGE")
        .replace("Read the\n> [license][]", "READ THE [LICENSE][license]")
        .replace("See", "SEE")
        .replace("Be quick", "BE QUICK")
    )


@pytest.mark.parametrize(
    ("translation", "expected"),
    [
        ('<x id="2"/> puis <g id="1">ceci</g>', "`x` puis _ceci_"),
        ('これ<g id="1">「を」</g>と<x id="2"/>', "これ<em>「を」</em>と`x`"),
        ('<g id="1">a <x id="2"/> <x id="2"/> <x id="9"/>b', "_a `x`  b_"),
        ("rien ", "rien<em></em>`x`"),
    ],
)
def test_each_code_comes_back_once_and_still_works(tmp_path, translation, expected):
    assert through(opened(tmp_path, "a.md", "Do _this_ to `x`"), lambda _: translation) == expected


def test_an_unclosed_fence_is_named(tmp_path):
    with pytest.warns(jd.JaxdebiasWarning, match="line 3: the code fence is never closed"):
        assert texts_of(opened(tmp_path, "a.md", "Run:\n\n```\nmake\n\nDone.\n")) == [(1, "Run:")]


def test_the_texts_of_a_page_and_its_language(tmp_path):
    page = (
        '<html><meta name="description" content="A shop">\n<body lang=en>\n'
        "<nav><a href=a>Home</a> <a href=b>About us</a></nav>\n"
        '<p>\nWe met last\nweek <img alt="A cat"> <i lang="la">in situ</i>.</p>\n'
        "{% if a < b %}Hi {{ a && b }}{% endif %}<input type=submit value=Send>"
    )
    document = opened(tmp_path, "a.html", page, ("en", "ar"))
    assert texts_of(document) == [
        (1, "A shop"),
        (3, "Home"),
        (3, "About us"),
        (5, 'We met last week <img id="1"/> <x id="2"/>.'),
        (6, "A cat"),
        (7, 'Hi <x id="1"/>'),
        (7, "Send"),
    ]
    new = through(document, lambda text: text.replace("Hi", "Hé"))
    assert new == (
        page.replace("<html>", '<html lang="ar" dir="rtl">')
        .replace("lang=en", 'lang="ar"')
        .replace("Hi", "H&#233;")  # The page declares no encoding.
    )


def test_a_line_break_after_a_heading_in_bold_ends_its_sentence(tmp_path):
    document = opened(tmp_path, "a.html", "<b>Taxis</b><br>Ride to<br>Zermatt")
    assert texts_of(document) == [(1, '<g id="1">Taxis</g><hr id="2"/>Ride to<br id="3"/>Zermatt')]


def test_a_page_keeps_its_encoding_if_that_can_hold_the_translation(tmp_path):
    document = opened(tmp_path, "a.htm", "<meta charset=latin1><p>café".encode("latin-1"))
    assert document.written([Translated("thé")]) == "<meta charset=latin1><p>thé".encode("latin-1")
    assert through(document, lambda _: "чай") == "<meta charset=UTF-8><p>чай"


@pytest.mark.parametrize("end", ["<!-- a", '<a href="x>b</a>', "<script>a", "<p"])
def test_what_is_never_closed_is_an_error(tmp_path, end):
    with pytest.raises(jd.JaxdebiasError, match=r"a\.html, line 2: .* is never closed"):
        opened(tmp_path, "a.html", f"<p>Hi</p>\n{end}")


@pytest.mark.parametrize(
    ("link", "headings", "expected"),
    [
        ("[go](#set-up)", "## Set up", '## <a id="set-up"></a>SET UP'),
        ("[go]: #set-up", "Set *up*\n---", '<a id="set-up"></a>SET *UP*\n---'),
        ('<a href="#caf%C3%A9">go</a>', "# Café", '# <a id="café"></a>CAFÉ'),
        (
            "[go](#the-run-call)",
            "# The [`run`](/x) call",
            '# <a id="the-run-call"></a>THE [`run`](/x) CALL',
        ),
        ("[go](#use-1)", "# Use\n# Use", '# USE\n# <a id="use-1"></a>USE'),
        ("[go](#use)", "# Use {#use}", "# USE {#use}"),
        ("[go](#use)", "# USE", "# USE"),
        ("[go](other.md#use)", "# Use", "# USE"),
    ],
)
def test_a_heading_keeps_the_anchor_to_which_the_page_links(tmp_path, link, headings, expected):
    output = through(opened(tmp_path, "page.md", f"{link}\n\n{headings}\n"), shout)
    assert output.partition("\n\n")[2] == f"{expected}\n"
