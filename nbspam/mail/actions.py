"""What a page does in a browser: send its reader elsewhere, or ask for a password.

No script is run. Its text is searched, once the usual wrappings have been taken off.
"""

import re
from itertools import islice

from nbspam.mail import decode
from nbspam.mail.html import unescaped

_MAX_CHARACTERS = 200_000
_MAX_LINKS = 20
_LAYERS = 2  # of a script inside a script's string

_SCRIPT = re.compile(r"(?is)<(?:\w{1,20}:)?script\b[^<>]*+>(.*?)(?:</(?:\w{1,20}:)?script|\Z)")
_HANDLER = re.compile(
    r"""(?i)\son(?:load|error|begin|pageshow)\s*+=\s*+("[^"]*+|'[^']*+|[^\s>]*+)"""
)
_TAG = re.compile(r"(?i)<(meta|form|input)\s([^<>]*+)")
_REFRESH = re.compile(r"""(?i)http-equiv\s*+=[\s"']*+refresh""")
_REFRESH_TARGET = re.compile(
    r"""(?i)content\s*+=[\s"']*+[\d.]*+[\s;,]++(?:url\s*+=)?[\s"']*+([^\s"']+)"""
)
_FORM_TARGET = re.compile(r"""(?i)action\s*+=[\s"']*+([^\s"']+)""")
_PASSWORD = re.compile(r"""(?i)type\s*+=[\s"']*+password""")
_LEAVES = re.compile(
    r"""location(?:["']\])?\s*+(?:=(?!=)|[.\[]["']?(?:href["'\]\s]*+=(?!=)|replace|assign))"""
    r"|window\.open\s*+\("
)
_ADDED_STRINGS = re.compile(r"""["']\s*+\+\s*+["']""")
_ESCAPE = re.compile(r"(?:\\x|\\u00|%)([2-7][0-9a-fA-F])")
_BASE64 = re.compile(r"""["'`]([A-Za-z0-9+/]{16,}+)=*+["'`]""")
_LINK = re.compile(r"""(?i)(?:https?:|(?<=["'`]))//(?!www\.w3\.org)[^\s"'`<>\\]+""")


def of(source: str) -> tuple[list[bytes], list[str]]:
    """What a page does, and where it sends its reader or the password."""
    if len(source) > _MAX_CHARACTERS:  # what lies between is usually a picture
        source = source[: _MAX_CHARACTERS // 2] + source[-_MAX_CHARACTERS // 2 :]
    handlers = unescaped(" ".join(_HANDLER.findall(source)))
    script = _unwrapped(" ".join([*_SCRIPT.findall(source), handlers]))
    leaves = bool(_LEAVES.search(script))
    links = [link[0] for link in islice(_LINK.finditer(script), _MAX_LINKS)] if leaves else []
    asks = False
    form_targets = []
    for name, attributes in _TAG.findall(source + script):  # a script may write the page
        if name.lower() == "input":
            asks = asks or bool(_PASSWORD.search(attributes))
        elif name.lower() == "form":
            form_targets += _FORM_TARGET.findall(attributes)
        elif _REFRESH.search(attributes) and (target := _REFRESH_TARGET.search(attributes)):
            leaves = True
            links.append(target[1])
    links += form_targets if asks else []
    done = [b"redirects"] * leaves + [b"password"] * asks
    return done, [unescaped(link) for link in links[:_MAX_LINKS]]


def _unwrapped(script: str) -> str:
    """A script with added strings joined, escapes undone, and what its base64 strings hold."""
    layers = []
    for _ in range(1 + _LAYERS):
        script = _ADDED_STRINGS.sub("", script).replace("\\/", "/")
        layers.append(_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), script))
        decoded = [decode.from_base64(digits.encode()) for digits in _BASE64.findall(layers[-1])]
        script = " ".join(text.decode() for text in decoded if text.isascii())
    return " ".join(layers)
