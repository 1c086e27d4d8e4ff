"""Find the link that a redirector or link protector carries. Nothing is fetched."""

import binascii
import re

from nbspam.tokenizers.urls import MAX_LINK_CHARACTERS, Link, endings, unquoted

_MAX_ESCAPE_LAYERS = 5

_INNER_LINK = re.compile(r"(?i)https?:/|www\.")
_INNER_HOST = re.compile(r"(?i)(?://)?((?:[\w-]+\.)+([a-z]{2,24})(?:[/?].*)?)")
_IN_PATH = re.compile(r"(?i)(?<![a-z])https?(?::/|(?::|%(?:25)*3a)%(?:25)*2f)")
_BASE64_LINK = re.compile(r"aHR0c[\w+-]{7,}", re.ASCII)  # how "http" starts in base64
_AMP_PATH = re.compile(r"/(?:amp|[cv])/(?:s/)?(.+)")
_PARAMETER = re.compile(r"[?&;#](?:([\w.-]{1,40})=)?([^&#]*)")
# Parameters that tell of another page, such as where the visitor came from, and lead nowhere.
_ASIDE = re.compile(r"(?i)utm_.*|ref(?:err?er)?|source|from|origin|via|image|img|logo|media")
_DESTINATION = re.compile(r"(?i).*(?:url|uri)|redir.*|dest.*|target|goto|link|domain|[udq]")


def destination(link: Link) -> str:
    """The link that this one carries inside it, or nothing."""
    host, path = link.host, link.path
    if host.endswith(".translate.goog"):  # dots are written as dashes, and dashes doubled
        name = host.removesuffix(".translate.goog").replace("-", ".").replace("..", "-")
        return f"//{name}{path}"
    if "urldefense" in host:  # Proofpoint's own escapes
        if path.startswith("/v3/__"):
            return path[len("/v3/__") :].partition("__;")[0]
        if path.startswith("/v2/"):
            path = path.replace("-", "%").replace("_", "/")
    if ("google." in host or host.endswith(".ampproject.org")) and (amp := _AMP_PATH.match(path)):
        return _without_scheme(amp[1])
    folders, _, query = path.partition("?")
    if "http" in folders.casefold() and (inner := _IN_PATH.search(folders)):
        rest = path[inner.start() :]
        return rest if inner[0].endswith("/") else _unescaped(rest.partition("/")[0])
    if "aHR0c" in folders and (encoded := _BASE64_LINK.search(folders)):
        return _from_base64(encoded[0])
    if "#" in folders:
        query = path.partition("#")[2]
    return _from_parameters("?" + query) if _has_signs_of_a_link(query) else ""


def _has_signs_of_a_link(text: str) -> bool:
    return "." in text or "%" in text or ":" in text or "aHR0c" in text


def _from_parameters(query: str) -> str:
    best, best_rank = "", 0
    for name, written in _PARAMETER.findall(query):
        if (
            len(written) < len("t.co")
            or not _has_signs_of_a_link(written)
            or _ASIDE.fullmatch(name)
        ):
            continue
        value, is_named = _unescaped(written), bool(_DESTINATION.fullmatch(name))
        if _INNER_LINK.match(value):
            rank = 2 + is_named
        elif encoded := _BASE64_LINK.search(value, 0, MAX_LINK_CHARACTERS):
            value, rank = _from_base64(encoded[0]), 2 + is_named
        elif is_named and name != "q":  # a search for a name does not lead to it
            value, rank = _without_scheme(value), 1
        else:
            continue
        if value and rank > best_rank:
            best, best_rank = value, rank
    return best


def _unescaped(value: str) -> str:
    """Undo as many layers of percent escapes as hide the scheme."""
    for _ in range(_MAX_ESCAPE_LAYERS):
        if "%" not in value:
            break
        value = unquoted(value)
        if "/" in value:
            break
    return value


def _without_scheme(value: str) -> str:
    found = _INNER_HOST.fullmatch(value)
    return "//" + found[1] if found and found[2].lower() in endings() else ""


def _from_base64(encoded: str) -> str:
    digits = encoded.replace("-", "+").replace("_", "/")
    whole = digits[:-1] if len(digits) % 4 == 1 else digits
    return binascii.a2b_base64(whole + "==").decode(errors="replace")
