import base64
from urllib.parse import quote

import pytest

from nbspam import tokenize
from nbspam.tokenizer import Tokenizer, body
from nbspam.tokenizer.words import split
from tests.support import words

TARGET = "https://prize-shop.example.com/win"
ESCAPED = quote(TARGET, safe="")
BASE64 = base64.urlsafe_b64encode(TARGET.encode()).decode().rstrip("=")
SAFE_LINK = f"https://eur01.safelinks.protection.outlook.com/?url={ESCAPED}&data=05%7C&reserved=0"
HOSTS = {"url:com", "url:example.com", "url:prize-shop.example.com"}


def kind(prefix, message):
    return {token for token in tokenize(message) if token.startswith(prefix)}


def linked(url):
    return f'Content-Type: text/html\n\n<a href="{url.replace("&", "&amp;")}">see</a>'.encode()


WRAPPED = [
    SAFE_LINK,
    f"https://www.google.com/url?sa=t&q={TARGET}&usg=A",
    f"https://www.google.com/url?q={quote(SAFE_LINK, safe='')}",
    f"https://l.facebook.com/l.php?u={ESCAPED}&h=AT0",
    f"https://out.example.net/go?ref=https://blog.example.org/&next={quote(ESCAPED)}",
    f"https://href.example.net/?{TARGET}",
    f"https://out.example.net/#{TARGET}",
    f"https://out.example.net/go;to={ESCAPED}",
    "https://out.example.net/go?url=prize-shop.example.com/win",
    "https://urldefense.proofpoint.com/v2/url?u=https-3A__prize-2Dshop.example.com_win&d=Dw",
    f"https://urldefense.com/v3/__{TARGET}__;!!AbC$",
    "https://urldefense.com/v3/__https:/prize-shop.example.com/win__;!!AbC$",
    f"https://linkprotect.cudasvc.com/url?a={ESCAPED}&c=E,1",
    f"https://secure-web.cisco.com/1AbC/{ESCAPED}",
    "https://protect-eu.mimecast.com/s/AbC?domain=prize-shop.example.com",
    f"https://eu.protection.sophos.com?d=example.com&u={BASE64}",
    f"https://www.bing.com/ck/a?!&&p=1f&u=a1{BASE64}&ntb=1",
    f"https://click.example.net/t/{BASE64}/1",
    "https://a.r.awstrack.me/L0/https:%2F%2Fprize-shop.example.com%2Fwin/1/0100",
    f"http://rd.yahoo.com/mail/*{TARGET}",
    f"https://r.search.yahoo.com/_ylt=A/RU={ESCAPED}/RK=2",
    "https://www.google.com/amp/s/prize-shop.example.com/win",
    "https://x.cdn.ampproject.org/c/s/prize-shop.example.com/win",
    "https://prize--shop-example-com.translate.goog/win",
]


@pytest.mark.parametrize("url", WRAPPED)
def test_a_wrapped_link_gives_the_hosts_of_its_target(url):
    for message in (linked(url), f"see {url}"):
        assert kind("url:", message) == HOSTS
        assert len(kind("via:", message)) == 1
        assert words(message) == {"see"}


@pytest.mark.parametrize(
    "url",
    [
        "HTTPS://Prize-Shop.Example.COM.:8443/",
        "https://%70%72ize-shop%2Eexample.com",
        "https://bank.example.org:pass@x@prize-shop.example.com/",
        "https://prize-shop.example.com\\@bank.example.org/",
        "https://ｐｒｉｚｅ-shop。example．com/",
        " https://prize-\n\tshop.exam\xadple.com/",
        "https:prize-shop.example.com",
        "//prize-shop.example.com",
        "prize-shop.example.com/win",
        "https://prize-shop.example.com/?utm_source=https://blog.example.org/",
        "https://prize-shop.example.com/search?q=other.org",
    ],
)
def test_a_host_is_read_as_a_browser_reads_it(url):
    assert kind("url:", linked(url)) == HOSTS


@pytest.mark.parametrize("host", ["3221225991", "0xC0000207", "0300.0.02.07", "192.0.2.7"])
def test_an_address_in_any_base(host):
    assert kind("url:", f"http://{host}/") == {"url:192.0", "url:192.0.2"}


@pytest.mark.parametrize(
    ("written", "host"),
    [
        ("prize-shop.example.com.", "prize-shop.example.com"),
        ("(bit.ly/3xYz)", "bit.ly"),
        ("PRIZE.COM!", "prize.com"),
        ("prize.example.co.uk,", "prize.example.co.uk"),
        ("www.prize.pizza", "www.prize.pizza"),
        ("prize.pizza:8080/win?a=b", "prize.pizza"),
        ("bücher.example.com/", "bücher.example.com"),
        ("xn--bcher-kva.example.com", "bücher.example.com"),
        ("<https://xn--e1afmkfd.xn--p1ai>", "пример.рф"),
        ("ｐｒｉｚｅ.com/win", "prize.com"),
        ("192.0.2.7/win", "192.0.2.7"),
    ],
)
def test_links_in_text(written, host):
    message = f"\nsee {written} now".encode()
    _, _, link_hosts = body.read(Tokenizer().parse(message))
    assert link_hosts == {host.encode()}
    assert words(message) == {"see", "now"}


@pytest.mark.parametrize(
    "text",
    [
        *("setup.py and notes.txt", "ok.call me", "Node.js/React", "dana@mail.example.com"),
        *("3.5/10 e.g. this", "the end.It was", "wait...com on", "mailto:first.co@example.org"),
    ],
)
def test_not_every_dot_makes_a_link(text):
    assert words(text) == {word.decode() for word in split(text)}


def test_unspaced_text_goes_on_after_a_link():
    for text in ("请看http://a.example.com/b免费", "请看a.example.com免费"):
        assert words(text) == {"请看", "免费"}
        assert "url:a.example.com" in tokenize(text)


def test_one_link_gives_few_tokens():
    path = "/".join(f"folder{number}" for number in range(30))
    assert len(tokenize(f"https://a.b.c.example.com/{path}")) == 3 + body.PATH_WORDS
