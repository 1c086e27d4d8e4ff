import pytest

from benchmarks.extremes import HTML
from nbspam import tokenize
from nbspam.tokenizer import Tokenizer
from nbspam.tokenizer import words as plain_words
from tests.support import HAM, SAMPLE, words


def test_the_oldest_tokens_keep_their_spelling():
    """Release 1.0 gave exactly these, and its models hold them."""
    raw = (
        b"Received: from mx.example.org ([192.0.2.7]) id A1B2; Mon, 5 Jan 2026\n"
        b"From: Dana\nTo: kim\nCc: lee\nReply-To: desk\nList-Id: news\nX-Mailer: Mutt\n"
        b"Date: 5 Jan 2026 +0100\nSubject: Hi\nContent-Type: multipart/mixed; boundary=b\n\n"
        b"--b\nContent-Type: text/html; charset=UTF-8\nContent-Transfer-Encoding: 8bit\n\n"
        b'<a href="https://a.shop.example.com/Sale">Win</a> 100!\n'
        b"--b\nContent-Type: application/pdf; name=Bill.PDF\n\n%PDF\n"
        b"--b\n\n\xfd\xfc\n--b--"
    )
    older = {token for token in tokenize(raw) if not token.startswith(("order:", "boundary:"))}
    assert older == set(
        """win 100 pair:win+100 number:999 mark:! url:com url:example.com url:shop.example.com
        path:sale type:multipart/mixed type:text/html type:application/pdf charset:utf-8
        encoding:8bit attachment:pdf bytes:fdfc subject:hi from:dana to:kim cc:lee reply-to:desk
        list:news mailer:mutt date:9_aaa_9999_+9999 zone:+0100 has:cc has:reply-to has:list-id
        has:x-mailer has:date has:content-type received:from received:id received:org
        received:example.org received:mx.example.org received:192.0 received:192.0.2""".split()
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Straße STRASSE", "strasse"),
        ("cafe\u0301 CAFÉ", "café"),
        ("𝐅𝐑𝐄𝐄 ｆｒｅｅ ⓕⓡⓔⓔ fr\u200dee fr\u034fee", "free"),
        ("Brand™\xa0new", "brand new"),
        ("免费发票", "免费 费发 发票"),
        ("무료 대출을", "무료 대출 출을"),
        ("ﾌﾘｰ登録abc", "フリ リー ー登 登録 abc"),
        ("ฟรี", "ฟร รี"),
        ("हिन्दी", "हिन्दी"),
        ("short " + "x" * 49, "short"),
    ],
)
def test_words(text, expected):
    assert words(text) == set(expected.split())


def test_other_filters_verdicts_and_mailbox_state_are_not_features():
    added = (
        b"X-Spam-Status: Yes, score=9\nX-Bogosity: Spam\nX-Rspamd-Score: 9\nX-DSPAM-Result: Spam\n"
        b"X-Some-New-Filter: junk\nStatus: RO\nX-UID: 7\nX-Keywords: Junk\nContent-Length: 9\n"
    )
    assert tokenize(added + HAM) == tokenize(HAM)


@pytest.mark.parametrize(
    "tag",
    "***SPAM***|*****SPAM(7.3)*****|*** SPAM ***|[SPAM]|[Spam 5.3]|{Spam?}|SPAM:|[Possible Spam]|"
    "[SPAM:####]|[JUNK]|[BULK]|???UNSURE???|[SPAM] [SPAM]|=?utf-8?q?=5BSPAM=5D?=".split("|"),
)
def test_subject_tags_are_not_features(tag):
    assert tokenize(f"Subject: Re: {tag} 50 pills\n\n".encode()) == tokenize(
        b"Subject: Re: 50 pills"
    )


def test_a_subject_may_be_about_spam():
    found = tokenize(b"Subject: [spambayes] less spam today")
    assert {"subject:spambayes", "subject:spam"} <= set(found)


def test_messages_read_together_give_what_each_gives_alone():
    tokenizer = Tokenizer()
    messages = [tokenizer.parse(path.read_bytes()) for path in sorted(SAMPLE.rglob("*.eml"))]
    messages[1:1] = [tokenizer.parse(""), tokenizer.parse(HTML + b"a<p hidden>" + b"word " * 50)]
    assert tokenizer.read_all(messages, True) == list(map(tokenizer.features, messages))


@pytest.mark.parametrize("words_only", [False, True])
def test_a_text_gives_the_same_features_whether_or_not_it_was_parsed(words_only):
    texts = [
        "",
        "Call 0800 123 NOW!! or see www.example.com/a",
        "p\u0430y caf\xe9 東京都",
        "a<br>b",
        "garbled \udc80\udc81 text",
        "12345678\udc80",
        "x" * 49 + " word" * 100,
    ]
    tokenizer = Tokenizer(words_only)
    for text, direct in zip(texts, tokenizer.read_all(texts, True), strict=True):
        parsed = tokenizer.features(tokenizer.parse(text))
        assert (direct.sections(), direct.ngrams) == (parsed.sections(), parsed.ngrams)


def test_words_only_gives_the_tokens_that_have_no_prefix():
    for path in SAMPLE.rglob("*.eml"):
        message = path.read_bytes()
        bare = [token for token in tokenize(message) if ":" not in token]
        assert tokenize(message, words_only=True) == bare


def test_a_message_that_trips_the_reader_does_not_spoil_those_read_with_it():
    tokenizer = Tokenizer()
    good = tokenizer.parse(b"Subject: hello\n\nthere")
    bad = good._replace(fields={b"date": [None]})
    with pytest.warns(RuntimeWarning, match="fault in nbspam's parser"):
        found = tokenizer.read_all([good, bad, good], True)
    assert found == [tokenizer.features(each) for each in (good, "there", good)]


def test_a_fault_in_the_parser_fails_any_test_that_meets_it(monkeypatch):
    monkeypatch.setattr("nbspam.mail.message._normalized", None)
    with pytest.raises(RuntimeWarning, match="TypeError"):
        tokenize(HAM)


def test_the_quick_way_with_common_marks_is_the_general_rule(monkeypatch):
    texts = [f"a{mark}b e{mark}\u0301 免{mark}费" for mark in plain_words._COMMON_MARKS]
    quick = list(map(plain_words.split, texts))
    monkeypatch.setattr(plain_words, "_COMMON_MARKS", "")
    assert quick == list(map(plain_words.split, texts))
