"""Detect whether an HTML page redirects the browser or asks for a password.

Scripts are never run. Their source is searched, after the common obfuscations have been undone.
"""

import re
from itertools import islice

from nbspam.mail import decode
from nbspam.mail.html import unescaped

_MAX_CHARACTERS = 200_000
_MAX_LINKS = 20
_MAX_ENCODING_DEPTH = 2  # A base64 string in a script may hold another such script.

_SCRIPT = re.compile(r"(?is)<(?:\w{1,20}:)?script\b[^<>]*+>(.*?)(?:</(?:\w{1,20}:)?script|\Z)")
_EVENT_HANDLER = re.compile(
    r"""(?i)\son(?:load|error|begin|pageshow)\s*+=\s*+("[^"]*+|'[^']*+|[^\s>]*+)"""
)
_TAG = re.compile(r"(?i)<(meta|form|input)\s([^<>]*+)")
_REFRESH = re.compile(r"""(?i)http-equiv\s*+=[\s"']*+refresh""")
_REFRESH_TARGET = re.compile(
    r"""(?i)content\s*+=[\s"']*+[\d.]*+[\s;,]++(?:url\s*+=)?[\s"']*+([^\s"']+)"""
)
_FORM_TARGET = re.compile(r"""(?i)action\s*+=[\s"']*+([^\s"']+)""")
_PASSWORD = re.compile(r"""(?i)type\s*+=[\s"']*+password""")
_SCRIPT_REDIRECT = re.compile(
    r"""location(?:["']\])?\s*+(?:=(?!=)|[.\[]["']?(?:href["'\]\s]*+=(?!=)|replace|assign))"""
    r"|window\.open\s*+\("
)
_CONCATENATION = re.compile(r"""["']\s*+\+\s*+["']""")
_ESCAPE = re.compile(r"(?:\\x|\\u00|%)([2-7][0-9a-fA-F])")
_BASE64 = re.compile(r"""["'`]([A-Za-z0-9+/]{16,}+)=*+["'`]""")
_LINK = re.compile(r"""(?i)(?:https?:|(?<=["'`]))//(?!www\.w3\.org)[^\s"'`<>\\]+""")


def detect(source: str) -> tuple[list[bytes], list[str]]:
    """Return the names of a page's actions, and the URLs that they lead to.

    The actions are `b"redirects"` and `b"password"`.

    >>> detect('<script>location.href = "https://exa" + "mple.com/"</script>')
    ([b'redirects'], ['https://example.com/'])
    """
    if len(source) > _MAX_CHARACTERS:  # The middle of a long page is usually an embedded image.
        source = source[: _MAX_CHARACTERS // 2] + source[-_MAX_CHARACTERS // 2 :]
    handlers = unescaped(" ".join(_EVENT_HANDLER.findall(source)))
    script = _deobfuscated(" ".join([*_SCRIPT.findall(source), handlers]))
    redirects = bool(_SCRIPT_REDIRECT.search(script))
    links = [link[0] for link in islice(_LINK.finditer(script), _MAX_LINKS)] if redirects else []
    asks_for_password = False
    form_targets = []
    for name, attributes in _TAG.findall(source + script):  # A script may write tags too.
        if name.lower() == "input":
            if _PASSWORD.search(attributes):
                asks_for_password = True
        elif name.lower() == "form":
            form_targets += _FORM_TARGET.findall(attributes)
        elif _REFRESH.search(attributes) and (target := _REFRESH_TARGET.search(attributes)):
            redirects = True
            links.append(target[1])

    actions = []
    if redirects:
        actions.append(b"redirects")
    if asks_for_password:
        actions.append(b"password")
        links += form_targets
    return actions, [unescaped(link) for link in links[:_MAX_LINKS]]


def _deobfuscated(script: str) -> str:
    """Join a script's concatenated strings, undo its escapes, and append its decoded base64."""
    layers = []
    for _ in range(1 + _MAX_ENCODING_DEPTH):
        script = _CONCATENATION.sub("", script).replace("\\/", "/")
        layers.append(_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), script))
        decoded = [decode.from_base64(digits.encode()) for digits in _BASE64.findall(layers[-1])]
        script = " ".join(text.decode() for text in decoded if text.isascii())
    return " ".join(layers)
