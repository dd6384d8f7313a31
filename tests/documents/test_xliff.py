"""Targets are written into XLIFF, and all else keeps its bytes."""

from xml.etree import ElementTree

import pytest

import jaxdebias as jd
from tests.support.documents import MARKUP, opened, shout, texts_of, through

REVIEW = 'state="needs-review-translation" state-qualifier="mt-suggestion"'
CODES = 'é <g id="7">b</g> <bpt id="1">&lt;i></bpt>c<ept id="1">&lt;/i></ept> <x id="2" a=">"/> d'
SHOUTED = CODES.replace("é", "É").replace(">b<", ">B<").replace(">c<", ">C<").replace(" d", " D")


def version_1(*units, target=' target-language="fr-CA"'):
    body = "".join(f"\n<trans-unit id='{at}'{unit}</trans-unit>" for at, unit in enumerate(units))
    return f'<xliff><file source-language="en"{target}><body>{body}</body></file></xliff>'


def marks(*texts):
    return " ".join(f'<mrk mtype="seg" mid="{n}">{text}</mrk>' for n, text in enumerate(texts))


KEPT = [
    ' translate="no"><source>a</source>',
    ' approved="yes"><source>a</source><target/>',
    ' xmlns:mq="m" mq:locked="locked"><source>a</source>',
    '><source>a</source><target state="final">a</target>',
    '><source>a</source><target state="new">someone\'s draft</target>',
    "><source>b</source><target>c</target>",
    "><source>d</source><target>e</target>",
    "><source>OK</source><target>OK</target>",
]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            f">\n  <source>{CODES}</source><note>n</note>",
            f">\n  <source>{CODES}</source>\n  <target {REVIEW}>{SHOUTED}</target><note>n</note>",
        ),
        ("><source>a</source><target />", f"><source>a</source><target {REVIEW}>A</target>"),
        (
            '><source>a</source><target state="new">a</target>',
            f"><source>a</source><target {REVIEW}>A</target>",
        ),
        (
            f"><source>a b</source><seg-source>{marks('a', 'b')}</seg-source>",
            f"><source>a b</source><seg-source>{marks('a', 'b')}</seg-source>"
            f"<target {REVIEW}>{marks('A', 'B')}</target>",
        ),
        (
            f"><source/><seg-source>{marks('a', 'b')}</seg-source>"
            f"<target>{marks('z', '')}</target>",
            f"><source/><seg-source>{marks('a', 'b')}</seg-source>"
            f"<target {REVIEW}>{marks('z', 'B')}</target>",
        ),
    ],
)
def test_version_1(tmp_path, old, new):
    document = opened(tmp_path, "a.xlf", version_1(*KEPT, old))
    assert through(document, shout) == version_1(*KEPT, new)


def test_a_file_whose_targets_are_copies_and_that_names_no_target_language(tmp_path):
    content = version_1("><source>a</source><target>a</target>", target="")
    assert through(opened(tmp_path, "a.xlf", content), shout) == version_1(
        f"><source>a</source><target {REVIEW}>A</target>", target=' target-language="fr"'
    )


VERSION_2 = """<x:xliff xmlns:x="urn:oasis:names:tc:xliff:document:2.0" srcLang="en"><x:file>
<x:group translate="no"><x:unit><x:segment><x:source>a</x:source></x:segment></x:unit></x:group>
<x:unit name="title"><x:segment
><x:source>Go <x:pc id="1">home</x:pc> <![CDATA[<now>]]><x:ph id="2"/>
    <x:mrk id="3" translate="no">Acme</x:mrk></x:source></x:segment>
<x:segment state="final"><x:source>Stop</x:source><x:target>Halte</x:target></x:segment></x:unit>
</x:file></x:xliff>"""


@pytest.mark.parametrize("sign", MARKUP)
def test_version_2_with_whatever_the_model_writes(tmp_path, sign):
    document = opened(tmp_path, "a.xliff", VERSION_2)
    assert texts_of(document) == [(4, 'Go <g id="1">home</g> <now><x id="2"/> <x id="3"/>')]
    assert [record[:3] for record in document.records] == [("Stop", "Halte", "title")]
    new = through(document, lambda text: f"{sign}\x01{text}")
    root = ElementTree.fromstring(new)
    segment = root.find(".//{*}unit[@name]/{*}segment")
    source, target = segment
    assert (root.get("trgLang"), segment.get("state")) == ("fr", "initial")
    assert "".join(target.itertext()) == f"{sign}Go home <now> Acme"
    assert [(e.tag, e.attrib) for e in target] == [(e.tag, e.attrib) for e in source]
    again = opened(tmp_path, "again.xliff", new)
    assert (again.texts, [each.target for each in again.records]) == ([], ["Halte"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (version_1("><source>a</target>"), "line 2: not valid XML"),
        (version_1("><source>a</source>", target=' target-language="de"'), "from en into de, but"),
        ("<html/>", "not XLIFF"),
        ('<!DOCTYPE a [<!ENTITY a "b">]><xliff/>', "declares an XML entity"),
        ("<xliff>" + "<g>" * 999, "nested deeper"),
    ],
)
def test_a_broken_file_is_refused_with_its_place(tmp_path, content, message):
    with pytest.raises(jd.JaxdebiasError, match=message):
        opened(tmp_path, "a.xlf", content)


def test_the_files_of_real_tools_get_targets_with_the_codes_of_their_sources(data, tmp_path):
    def codes(element):
        return sorted(repr((e.tag, e.attrib)) for e in element.iter() if e is not element)

    count = 0
    for path in (data / "documents/xliff").iterdir():
        new = through(opened(tmp_path, path.name, path.read_bytes(), (None, None)), shout)
        for holder in ElementTree.fromstring(new).iterfind(".//{*}target/.."):
            source, target = holder.find("{*}seg-source"), holder.find("{*}target")
            if "needs-review" in holder.get("subState", target.get("state", "")):
                assert codes(target) == codes(
                    holder.find("{*}source") if source is None else source
                )
                count += 1
    assert count > 200
