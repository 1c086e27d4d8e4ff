"""In every page here, a reader sees the word `seen` and no other."""

import pytest
from nbspam.mail.page.render import render
from selectolax.lexbor import LexborHTMLParser

from nbspam import tokenize
from nbspam.mail.budget import Budget
from nbspam.mail.page import css, defuse, looks, selectors
from nbspam.tokenizers.v2 import body
from tests.support import words

HTML = b"Content-Type: text/html\n\n"
# Pages past these sizes are rewritten before they are parsed, and the second also renames tags.
SIZES = {
    "small": "",
    "large": "<i></i>" * 500,
    "costly": "".join(f"<u id=u{number}></u>" for number in range(600)),
}

HIDING_STYLES = """
    display:none | DISPLAY : NONE !important | display:/* */none | d\\69splay:none
    display&#58;none | display:none!important;display:block | display:none;display:nonsense
    background:url(a;b);display:none | visibility:hidden | visibility:collapse
    content-visibility:hidden | opacity:0 | opacity:.01 | opacity:0%
    filter:opacity(0) | filter:alpha(opacity=0) | font-size:0 | font-size:1px | font-size:1.5pt
    font-size:0.01em | font-size:5% | font-size:0rem | font:0/0 a | font:bold 1px Arial
    color:white | color:#FFF | color:#fefefe | color:rgb(255, 255, 255) | color:hsl(0 0% 100%)
    color:transparent | color:rgba(0,0,0,0) | color:#0000 | -webkit-text-fill-color:transparent
    color:navy;background:#000080 none repeat 0 0
    background-color:black | color:red;background:currentcolor
    position:absolute;left:-9999px | position:fixed;top:-100em | position:absolute;right:9999px
    position:absolute;left:-100% | position:absolute;left:200vw | margin-left:-9999px
    margin:0 0 0 -5000px | text-indent:-9999px | text-indent:100%;white-space:nowrap;overflow:hidden
    transform:translateX(-9999px) | transform:scale(0) | position:absolute;clip:rect(0 0 0 0)
    position:absolute;clip:rect(1px,1px,1px,1px) | clip-path:inset(50%) | clip-path:circle(0)
    clip-path:polygon(0 0,0 0,0 0) | height:0;overflow:hidden | max-height:0px;overflow-y:hidden
    width:0;overflow:hidden | width:1px;height:1px;overflow:hidden;padding:0
    line-height:0;overflow:hidden | max-height:0;overflow:hidden;padding:10px
    --gone:none;display:var(--gone) | display:var(--unset, none)
"""
HARMLESS_STYLES = """
    display:none;display:block | opacity:0.5 | font-size:9px | font-size:.8em | font-size:x-small
    font-size:calc(1px + 1em) | font:700 14px/0 Arial | color:#999 | color:var(--ink)
    color:white;background:navy | color:white;background:url(a.png)
    color:white;background:var(--a)
    color:white;background-image:linear-gradient(red,blue) | color:#fff;background:rgba(0,0,0,.6)
    color:white;text-shadow:0 0 2px black | color:transparent;background:red;background-clip:text
    height:0 | overflow:hidden | line-height:0 | line-height:1;overflow:hidden | left:-9999px
    height:0;padding-bottom:56%;overflow:hidden | margin-left:-20px | text-indent:-2em
    position:absolute;left:50%;transform:translate(-50%,-50%) | clip-path:inset(10%)
    position:absolute;top:4000px | position:absolute;left:50%;margin-left:-500px
    margin-top:-600px | mso-hide:all
    color:white;background:windowtext | color:white;position:absolute
    clip:rect(0,100px,50px,0) | border-color:white | background-size:0
    font-family:'a;display:none'
"""


def styles(table):
    return [style.strip() for line in table.strip().splitlines() for style in line.split("|")]


HIDING = [
    *(f'seen<div style="{style}"><p>not <b>this</b></p></div>' for style in styles(HIDING_STYLES)),
    "seen<p hidden>no",
    "seen<dialog>no</dialog>",
    "seen <font color=white>no</font>",
    "seen <font color=FFFFFF>no</font>",
    "seen <font color='#ffffffff'>no</font>",
    "<body bgcolor=fff><font color=white>seen</font> no",
    "seen<svg><g><desc>no</desc></g></svg>",
    "seen<span style='position:absolute;height:0;overflow:hidden'>no</span>",
    "<body bgcolor=black text=white>seen <font color='#000000'>no</font>",
    "<table bgcolor=red><td>seen <font color=#ff0000>no</table>",
    "se<span style='display:none'>no</span>en",
    "se<span style='font-size:0'>no</span><span style='font-size:0'> </span>en",
    "<p style='visibility:hidden'>no <b style='visibility:visible'>seen</b>",
    "<p style='font-size:0'>no <b style='font-size:14px'>seen</b> <b style='font-size:2em'>no",
    "<p style='color:white'>no <a href=#>seen</a>",
    "seen<p style='display:none'><b style='display:block;visibility:visible'>no",
    "seen<p style='opacity:0.2'><b style='opacity:0.2'>no",
    "<style>.a{display:none}</style>seen<p class='b a'>no",
    "seen<p id=a>no</p><style><!-- h1, #a { font-size: 0 } --></style>",
    "<style>p{display:none} p.a{display:block}</style><p class=a>seen<p>no",
    "<style>#a{color:red} p.b{color:white}</style><p id=a class=b>seen<p class=b>no",
    "<style>p{display:none!important}</style>seen<p style='display:block'>no",
    "<style>div p{display:none}</style><p>seen<div><ul><li><p>no",
    "<style>div>p{display:none}</style><div><p>no</p><ul><li><p>seen",
    "<style>h1+p{display:none}</style><h1></h1> <p>no<p>seen",
    "<style>h1~p{display:none}</style><p>seen<h1></h1><hr><p>no",
    "<style>h1~p b{display:none}</style><h1></h1><h1></h1><p><b>no</b></p><b>seen",
    "<style>div div{display:none}</style><div>seen<div>no<div>no",
    "<style>.a{height:0} .b{overflow:hidden}</style>seen<p class='a b'>no",
    "<style>.a{line-height:0}</style>seen<p class=a style='overflow:hidden'>no",
    "<style>.a{left:-999px} p{position:absolute}</style>seen<div><p class=a>no",
    "<style>p{margin:0 0 0 -999px}</style>seen<p>no",
    "<style>p{--a:0} .a{width:var(--a)} p{overflow:hidden}</style>seen<p class=a>no",
    "<style>p{background:url(a/*b);content:'/*';display:none}/**/</style>seen<p>no",
    "<style>[data-a='b c']{display:none}</style>seen<p data-a='b c'>no",
    "<style>p:nth-child(2n + 2),p:not(.a){display:none}</style><p class=a>seen<p class=a>no<p>no",
    "<style>body{background:#123} b{color:#123} p{color:white}</style><p>seen <b>no",
    "<style>@import 'a';@font-face{a:b}/* } */p{content:'}';display:none</style>seen<p>no",
    "<style>:root{--ink:#fff} p{color:var(--ink)}</style>seen<p>no",
    "<style>@media screen{p{display:none}}</style>seen<p>no",
    "<style>@media (min-width:1px){p{display:none}}</style>seen<p>no",
    "<style>p{display:none}@media print{p{display:block}}</style>seen<p>no",
    "<style>@media(max-width:600px){p{opacity:0}}@media(width>600px){p{color:#fff}}</style>seen<p>no",
]
NOT_HIDING = [
    *(f'<div style="{style}"><p>seen</p></div>' for style in styles(HARMLESS_STYLES)),
    "<title>no</title><!-- no --><template>no</template><script>no</script>seen",
    "<div style='display:none'>&zwnj;&nbsp;&#847;</div>seen",
    "<p hidden style='display:block'>seen",
    "<font size=1>seen</font>",
    "<font color=fff>seen</font>",
    "<font color='#ffff'>seen</font>",
    "<font color=transparent>seen</font>",
    "<font color='rgb(255,255,255)'>seen</font>",
    "<desc>seen</desc>",
    "<span style='height:0;overflow:hidden'>seen</span>",
    "<span style='transform:scale(0)'>seen</span>",
    "<table><td style='height:0;overflow:hidden'>seen",
    "<td style='font-size:0'><font size=2>seen</font>",
    "<table bgcolor=navy><td><font color=white>seen</table>",
    "<table background=a.png><td><font color=white>seen</table>",
    "<details><summary></summary>seen</details>",
    "<noscript>seen</noscript>",
    "<!--[if mso]>no<![endif]--><p style='mso-hide:all'>seen",
    "<style>p{display:none}</style><p style='display:block'>seen",
    "<style>p{display:var(--a,none)}</style><p style='display:block'>seen",
    "<style>p{height:0;overflow:hidden} .open{height:auto}</style><p class=open>seen",
    "<style>p{padding-bottom:56%}</style><p style='height:0;overflow:hidden'>seen",
    "<style>p:hover,p::before,q p,p..a{display:none}</style><p>seen",
    "<style>@keyframes p{p{opacity:0}}</style><p>seen",
    "<style>p{opacity:0;animation:appear 1s forwards}</style><p>seen",
    "<style media=print>p{display:none}</style><p>seen",
    "<style>@media (max-width:600px){p{display:none}}</style><p>seen",
    "<style>@media only screen and (max-width:480px){p{display:block!important}}</style>"
    "<p style='display:none'>seen",
]


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(("pages", "evidence"), [(HIDING, True), (NOT_HIDING, False)])
def test_only_what_is_seen_gives_words(pages, evidence, size):
    wrong = []
    for page in pages:
        raw = HTML + (page + SIZES[size]).encode()
        found = body.read(body.parse(raw), with_others=False)[0]
        if (found.text.split(), b" hidden:" in found.tokens) != (["seen"], evidence):
            wrong.append(page)
    assert wrong == []


@pytest.mark.parametrize("size", ["small", "large"])
def test_misnested_tags_end_where_a_browser_ends_them(size):
    assert words(HTML + f"<font color=white><p>no</font>seen{SIZES[size]}".encode()) == {"seen"}


@pytest.mark.parametrize("page", HIDING + NOT_HIDING)
def test_what_other_pages_left_in_memory_changes_neither_the_reading_nor_its_steps(
    page, monkeypatch
):
    def read():
        budget = Budget()
        return list(render([page], budget)), budget._used

    read()
    remembered = read()
    monkeypatch.setattr(css, "LONGEST_REMEMBERED", -1)
    monkeypatch.setattr(css, "_screens", css._screens_of)
    monkeypatch.setattr(looks, "_shared_look", looks.Look)
    assert read() == remembered


@pytest.mark.parametrize("style", styles(HIDING_STYLES) + styles(HARMLESS_STYLES))
def test_a_style_reads_the_same_when_it_has_to_be_searched_for_quotation_marks(style):
    quick, slow = css.block(style), css.block("content:';';" + style)
    assert (quick.normal, quick.important) == (slow.normal, slow.important)


def test_a_page_whose_rules_cannot_hide_text_is_not_matched_against_them():
    sheet = "<style>p{font-family:serif;border:0} .absent{display:none}%s</style><p>"
    for rule, matched in (("", 0), ("p{color:red}", 1)):
        tree = LexborHTMLParser(sheet.replace("%s", rule))
        assert len(selectors.Cascade(tree, 3, False, Budget()).on(css.DESKTOP)) == matched


FILLER = b"<p>some words</p>" * 1000


def test_a_few_odd_tags_leave_a_large_page_as_it_is():
    page = b'<td align=center data-wrapper><img src="a" / alt="<">' + FILLER
    assert defuse.defused(page, 2000) == (page, False)


@pytest.mark.parametrize("tag", [b"<p" + b" a" * 5000 + b">", b"<p a b c>" * 1000, b"<b a b c>"])
def test_odd_tags_that_are_long_or_many_or_copied_lose_their_attributes(tag):
    assert b" a" not in defuse.defused(tag + FILLER, 3000)[0]


@pytest.mark.parametrize("opening", [b"<b", b'<b title="><"', b'<!-- <i title=" --><b'])
def test_a_long_element_is_not_copied_whatever_stands_before_its_value(opening):
    page = b"<p>" + opening + b" class='" + b"x" * 20_000 + b"'>\">" + FILLER
    safe, is_renamed = defuse.defused(page, 2000)
    assert is_renamed
    assert not LexborHTMLParser(safe).css("b")


def test_elements_are_counted_though_they_seem_to_stand_in_a_value():
    many = b"".join(b"<b a=%d>" % number for number in range(300))
    assert defuse.defused(b'<p><!-- <a title=" -->' + many + b'">' + FILLER, 2300)[1]


def test_a_long_page_with_variables_stays_within_the_budget():
    variables = "".join(f"--v{number}:red;" for number in range(css.MAX_VARIABLES))
    page = f"<body style='{variables}'>" + "<div style='color:red'>" * 4000 + "seen<p hidden>no"
    assert words(HTML + page.encode()) == {"seen"}


def test_text_that_takes_room_parts_words():
    assert words(HTML + b"buy<font color=white>x</font>now") == {"buy", "now"}
    menu = b"<b style='font-size:9pt'>home</b> <b style='font-size:9pt'>shop</b>"
    assert words(HTML + b"<div style='font-size:0'>" + menu) == {"home", "shop"}


def test_hidden_text_adds_one_token_whatever_it_holds():
    page = HTML + b"<p>seen</p>"
    padding = b"word 12! \xfd\xfc http://a.example.org/b <a href='//c.org'><img src='//d.org'></a>"
    for copies, token in ((1, "hidden:line"), (50, "hidden:text")):
        padded = page + b"<div hidden>" + padding * copies
        assert set(tokenize(padded)) == {*tokenize(page), token}


def test_a_link_counts_if_there_is_something_to_click():
    page = (
        b"<a href=//empty.org></a><a href=//tiny.org style='font-size:0'>no</a>"
        b"<p style='font-size:0'><a href=//image.org><img src=cid:1></a></p><a href=//text.org><b>a"
    )
    assert body.read(body.parse(HTML + page), with_others=False)[0].link_hosts == {
        b"image.org",
        b"text.org",
    }


def test_bytes_that_do_not_decode_are_still_evidence():
    assert "bytes:fdfc" in tokenize(HTML + b"<p>\xfd\xfc")


def test_work_on_selectors_is_bounded_and_what_is_left_hides_nothing():
    # Left to backtrack, the first selector would take years on a page this deep.
    slow = "q div div div div div div div{display:none}"
    filler = "".join(f".a{number}{{color:red}}" for number in range(selectors.MAX_SELECTORS))
    assert words(HTML + f"<style>{slow}</style>{'<div>' * 3000}seen".encode()) == {"seen"}
    assert words(HTML + f"<style>{filler}p{{display:none}}</style><p>seen".encode()) == {"seen"}
