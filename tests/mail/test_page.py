"""In every page here, a reader sees the word `seen` and no other."""

import pytest

from nbspam import tokenize
from nbspam.mail.page import selectors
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
