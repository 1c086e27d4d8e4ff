"""All of a page's text is read, and hidden letters split no word."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.extremes import HTML
from nbspam import tokenize
from nbspam.mail import html
from tests.support import words

HIDING_STYLES = """
    display:none | DISPLAY : NONE !important | visibility:hidden | opacity:0 | opacity:0.0
    font-size:0 | font-size: 1px | font-size:1.5pt | font-size:0.01em | color:transparent
    color:#fff; background:#fff | color:navy;background-color:navy | max-height:0;overflow:hidden
    position:absolute;left:-9999px | text-indent:-9999px | clip:rect(1px,1px,1px,1px)
    clip-path:inset(100%)
"""
HARMLESS_STYLES = """
    opacity:0.5 | font-size:10px | font-size:.8em | font-size:0.9em | color:#fff;background:#fff000
    background-color:transparent | line-height:0 | margin-left:-20px | overflow: hidden | border:0
    text-decoration:none | max-height:0.5in
"""


def styles(table):
    return [style.strip() for line in table.strip().splitlines() for style in line.split("|")]


HIDING = [
    *(f'pri<span style="{style}">x<b>yz</b></span>ze' for style in styles(HIDING_STYLES)),
    "<iframe><b>xyz<!--</iframe>prize",
    "pri<b hidden>xyz</b>ze",
    "pri<div hidden><div>xyz</div></div>ze",
    "<span>pri<span hidden>x<span>y</span>z</span>ze</span>",
    "<style>.a { display: none }</style>pri<i class='b a'>xyz</i>ze",
    "pri<i id=a>xyz</i>ze<style>#a{font-size:0}</style>",
    "<p style='font-size:0'>xyz <b style='font-size:14px'>prize</b>",
]
NOT_HIDING = [
    *(f'pr<span style="{style}">i</span>ze' for style in styles(HARMLESS_STYLES)),
    "<title>no</title><!-- <p>no --><script>if (a<b) no</script><style>no{}</style>prize",
    "<!doctype html><?xml no?><!--[if mso]>no<![endif]-->pr<!---->i<!-->ze",
    "<style>@media (max-width:600px){.a{display:none}}</style><p class=a>prize",
    "<div style='display:none'>&zwnj;&nbsp;&#847;</div>prize",
    "<title><!--</title><svg><style/></svg><XMP>prize</xmp>",
    "<img style='display:none'>prize",
    "<p title='a > no' aria-hidden=true>pri&#122;&#x65",
    "p</div>r<td>i<unknown>z\0e",  # browsers pass over all of these
    "&#" + "0" * 5000 + "112;rize",
]


@pytest.mark.parametrize("page", HIDING)
def test_hidden_text_is_read_apart_and_is_a_token(page):
    raw = HTML + page.encode()
    assert words(raw) == {"prize", "xyz"}
    assert {"hidden:line", "pair:prize+xyz"} <= set(tokenize(raw))


@pytest.mark.parametrize("page", NOT_HIDING, ids=lambda page: page[:50])
def test_other_markup_gives_no_token(page):
    assert tokenize(HTML + page.encode()) == tokenize(HTML + b"prize")


def test_much_hidden_text_is_another_token():
    assert "hidden:text" in tokenize(HTML + b"<p hidden>" + b"word " * 41)


def test_blocks_part_words_even_in_a_box_with_no_font():
    page = b"a<p>b</p>c<br>d<table><td>e<td>f</table>g<div style='font-size:0'></div>h"
    assert words(HTML + page) == set("abcdefgh")


def test_what_only_looks_like_a_comment_hides_nothing():
    assert words(HTML + b"<textarea>a<!--</textarea>prize<!-- -->") == {"a", "prize"}


def test_links_are_read_as_a_browser_reads_them():
    page = """<A class=x HREF = 'http://a.org/?b&amp;copy=1&reg=2'><img data-src=no src=//&#98;.org>
        <a name=no><p href=no><a hidden href="//c.org">"""
    assert html.read(page).links == ["http://a.org/?b&copy=1&reg=2", "//b.org", "//c.org"]


def test_what_lies_past_the_limit_on_tags_is_still_read():
    found = tokenize(HTML + b"<i>" * html.MAX_TAGS + b"<a href='http://a.example.org'>caf&eacute;")
    assert {"café", "url:a.example.org"} <= set(found)


def test_bytes_that_do_not_decode_are_still_evidence():
    assert "bytes:fdfc" in tokenize(HTML + b"<p>\xfd\xfc")


# Debian 12's own Python is 3.11.2, whose `re` module mishandles possessive repeats of groups.
@pytest.mark.parametrize("python", [sys.executable, "/usr/bin/python3"])
def test_no_text_is_lost_after_markup_on_any_python(python):
    if subprocess.run(f"'{python}' -c 'import tomllib'", shell=True).returncode:
        pytest.skip("the system has no Python 3.11 or later")
    sheet = "<style>@media print{.a{color:red}} .b{display:none}</style>"
    page = f"a<!---->>b<!-- c -->d<title>e</title>f{sheet}<i class=b>g</i><!-- h --!>i>"
    script = "import runpy, sys; print(*runpy.run_path(sys.argv[1])['read'](sys.argv[2])[:2])"
    done = subprocess.run([python, "-I", "-c", script, html.__file__, page], capture_output=True)
    assert done.stdout.split() == [b"a>bdfi>", b"g"], done.stderr


def test_no_pattern_repeats_a_group_possessively_without_an_empty_alternative():
    """The comment on `html._MARKUP` says why. This catches it on a Python without that fault."""
    for path in Path(html.__file__).parents[1].rglob("*.py"):
        assert not re.findall(r"[^|\\(]\)(?:[*+?]|\{[\d,]+\})\+", path.read_text()), path
