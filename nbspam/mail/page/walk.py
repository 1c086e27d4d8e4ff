"""Visit a page's nodes in order, and note of each text and link whether it is seen."""

from functools import lru_cache

from selectolax.lexbor import LexborNode

from nbspam.mail.budget import Budget
from nbspam.mail.html import BLOCKS
from nbspam.mail.page import css, defuse, looks, values
from nbspam.mail.page.looks import Look
from nbspam.mail.page.selectors import Rules

_STEPS_A_NODE = 2
_STEPS_A_LOOK = 35
_CHARACTERS_IN_A_STEP = 4

# Pages have these as a matter of course, so their text is neither seen nor counted as hidden.
_NOT_CONTENT = frozenset("-comment script style title template noembed noframes rp".split())
_EMBEDDED = frozenset("img image area base link frame iframe embed input".split())
_WITH_BACKGROUND = frozenset("body table thead tbody tfoot tr td th marquee".split())
_STYLING_ATTRIBUTES = frozenset("hidden open color size bgcolor background text link".split())
_OWN_COLOURS = "color:black;background-color:white;font-size:medium;"
_DEFAULT_STYLES = {
    **dict.fromkeys(["datalist", "dialog", "iframe"], "display:none;"),
    **dict.fromkeys(["button", "select", "textarea"], _OWN_COLOURS),
    "mark": "color:black;background-color:yellow;",
    # These three are hidden only inside a picture.
    **dict.fromkeys(["desc", "metadata", "defs"], "display:var(--svg-notes);"),
    "svg": "--svg-notes:none;",
}
# With no style, each of these is just a space or nothing. They are most of any page.
_GAPS = {
    **dict.fromkeys("span tbody font strong b em i u".split(), ""),
    **dict.fromkeys(BLOCKS - _NOT_CONTENT - _DEFAULT_STYLES.keys(), " "),
}
_PAGE = Look()

Attributes = dict[str, str | None]
_Styling = tuple[Look, str, str, tuple[css.Block, ...], str]  # what `_look` takes


class Walk:
    """A page on one screen. On any screen it has the same number of `pieces`."""

    def __init__(self, root: LexborNode | None, rules: Rules, budget: Budget) -> None:
        self.rules = rules
        self.pieces: list[str] = []
        self.links: list[str] = []
        self.doubtful: list[int] = []  # places among the pieces
        self.doubtful_links: list[str] = []
        self.hidden: dict[int, tuple[int, str]] = {}  # by place: the ways of hiding, and the text
        self.hidden_links: list[tuple[int, str]] = []
        self._budget = budget
        self._looks: dict[object, Look] = {}  # one of each kind, as they are looked up by identity
        self._link_style = "color:#0000ee;"
        if root:
            self._visit(root)

    def add(self, other: "Walk") -> None:
        """Show also what another screen shows."""
        pairs = zip(self.pieces, other.pieces, strict=True)
        self.pieces = [ours if len(ours) >= len(theirs) else theirs for ours, theirs in pairs]
        self.hidden = {at: each for at, each in self.hidden.items() if at in other.hidden}
        self.links += other.links
        self.doubtful += other.doubtful
        self.doubtful_links += other.doubtful_links

    def _visit(self, node: LexborNode) -> None:
        """This is one loop because pages nest thousands deep, and because most time goes here."""
        pieces, rules = self.pieces, self.rules
        look = _PAGE
        gap = ""  # a space if the element that we are in is a block
        link = ""  # where it leads, until something in it is seen
        parents: list[tuple[LexborNode, Look, str, str]] = []
        known: dict[_Styling, tuple[Look, str]] = {}  # a page repeats a few styles many times
        targets: dict[str, str] = {}  # one copy of each, however often the parser repeats a link
        for _ in self._budget.turns(_STEPS_A_NODE):
            if (text := node.text_content) is not None:
                if not look.is_plain:
                    link = self._unusual_text(text, look, gap, link)
                elif text.isspace():
                    pieces.append(" ")
                else:
                    pieces.append(text)
                    if link:
                        self.links.append(link)
                        link = ""
            elif (tag := node.tag or "") not in _NOT_CONTENT:
                own, own_gap, attributes = look, _GAPS.get(tag), node.attributes
                ruled = rules.get(node.mem_id, ()) if rules else ()
                if attributes or ruled or own_gap is None:
                    style = attributes.get("style") or ""
                    implied = ""
                    if own_gap is None or not _STYLING_ATTRIBUTES.isdisjoint(attributes):
                        tag = tag.removeprefix(defuse.RENAMED)
                        own_gap = " " if tag in BLOCKS else ""
                        implied = self._implied(tag, attributes)
                    if style or implied or ruled:
                        key = (look, tag, implied, ruled, style)
                        if (found := known.get(key)) is None:
                            found = known[key] = self._new_look(key)
                        own, own_gap = found
                    if tag == "a":
                        link = attributes.get("href") or ""
                        link = targets.setdefault(link, link)
                    elif tag in _EMBEDDED:
                        link = self._embedded(attributes, look if tag == "iframe" else own, link)
                if own.is_removed and own_gap:
                    self.hidden[len(pieces)] = (own.ways, own_gap)
                    own_gap = ""
                pieces.append(own_gap)
                if (following := node.first_child) is not None:
                    parents.append((node, look, gap, tag))
                    node, look, gap = following, own, own_gap
                    continue
                if tag == "a":
                    link = ""
            while (following := node.next) is None:
                if not parents:
                    return
                pieces.append(gap)
                closed = look
                node, look, gap, tag = parents.pop()
                if closed.is_removed and tag in BLOCKS:
                    self.hidden[len(pieces) - 1] = (closed.ways, " ")
                if tag == "a":
                    link = ""
            node = following

    def _new_look(self, styling: _Styling) -> tuple[Look, str]:
        """It costs the same steps whether or not an earlier page had it."""
        parent, _, _, ruled, style = styling
        size = len(style)
        for block in ruled:
            size += block.characters
        is_small = size <= css.LONGEST_REMEMBERED and not parent.variables
        look, gap, steps = (_remembered_look if is_small else _look)(*styling)
        self._budget.spend(steps)
        return self._looks.setdefault(look.makings, look), gap

    def _unusual_text(self, text: str, look: Look, gap: str, link: str) -> str:
        """Note text that is hidden or in doubt. Returns the link, if it is yet to be seen."""
        if look.ways:
            self.hidden[len(self.pieces)] = (look.ways, text)
            self.pieces.append(" " if look.takes_room else gap if text.isspace() else "")
            if link:
                self.hidden_links.append((look.ways, link))
        elif text.isspace():
            self.pieces.append(" ")
        else:
            self.doubtful.append(len(self.pieces))
            self.pieces.append(text)
            if link:
                self.doubtful_links.append(link)
            return ""
        return link

    def _embedded(self, attributes: Attributes, look: Look, link: str) -> str:
        """Note a picture or the like. Returns the link around it, if it is yet to be seen."""
        found = [link, attributes.get("href") or attributes.get("src") or ""]
        if not look.shows_images:
            self.hidden_links += [(look.ways, each) for each in found]
            return link
        (self.doubtful_links if look.is_doubtful else self.links).extend(found)
        return ""

    def _implied(self, tag: str, attributes: Attributes) -> str:
        """The style that a tag and its attributes stand for."""
        found = ""
        if tag == "a":
            if "href" in attributes:
                found = self._link_style
        elif tag == "font":
            found = _colour("color", attributes.get("color"))
            if attributes.get("size"):  # even the smallest of these can be read
                found += "font-size:medium;"
        elif tag in _WITH_BACKGROUND:
            found = _colour("background-color", attributes.get("bgcolor"))
            if attributes.get("background"):
                found += "background-image:image;"
            if tag == "body":
                found += _colour("color", attributes.get("text"))
                self._link_style = _colour("color", attributes.get("link")) or self._link_style
        elif "open" not in attributes:
            found = _DEFAULT_STYLES.get(tag, "")
        return found + "display:none" if "hidden" in attributes else found


def _colour(name: str, attribute: str | None) -> str:
    colour = values.attribute_colour(attribute[:40]) if attribute else ""
    return f"{name}:{colour};" if colour else ""


def _look(
    parent: Look, tag: str, implied: str, ruled: tuple[css.Block, ...], written: str
) -> tuple[Look, str, int]:
    """An element's look, and a space if it is a block; and the steps that this took."""
    blocks = (*ruled, css.block(written)) if written else ruled
    style = css.block(implied).normal.copy() if implied else {}
    steps = _STEPS_A_LOOK + len(parent.variables) + len(written) // _CHARACTERS_IN_A_STEP
    for block in blocks:
        style |= block.normal
        steps += 1 + (len(block.normal) + len(block.important)) // 4
    for block in blocks:
        style |= block.important
    is_block = tag in BLOCKS
    look, display = looks.styled(parent, style, is_block and tag not in _WITH_BACKGROUND)
    if display and tag != "br":
        is_block = display not in ("inline", "contents") and (is_block or display != "none")
    return look, " " * is_block, steps + 2 * len(style)


_remembered_look = lru_cache(maxsize=8192)(_look)  # a sender's mail is made from one template
