"""Visit a page's nodes in order, and note of each text and link whether it is seen."""

from selectolax.lexbor import LexborNode

from nbspam.mail.budget import Budget
from nbspam.mail.html import BLOCKS
from nbspam.mail.page import css, defuse, looks, values
from nbspam.mail.page.css import Block, Declarations
from nbspam.mail.page.looks import Look

_STEPS_AN_ELEMENT = 3
_ELEMENTS_AT_ONCE = 200
_STEPS_A_LOOK = 35
_STYLE_CHARACTERS_IN_A_STEP = 4

# Pages have these as a matter of course, so their text is neither seen nor counted as hidden.
_NOT_CONTENT = frozenset("-comment script style title template noembed noframes rp".split())
_EMBEDDED = frozenset("img image area base link frame iframe embed input".split())
_WITH_BACKGROUND = frozenset("body table thead tbody tfoot tr td th marquee".split())
_STYLING_ATTRIBUTES = frozenset("hidden open color size bgcolor background text link".split())
_OWN_COLOURS = (("color", "black"), ("background-color", "white"), ("font-size", "medium"))
_DEFAULT_STYLES: dict[str, Declarations] = {
    **dict.fromkeys(["datalist", "dialog", "iframe"], (("display", "none"),)),
    **dict.fromkeys(["button", "select", "textarea"], _OWN_COLOURS),
    "mark": (("color", "black"), ("background-color", "yellow")),
    # These three are hidden only inside a picture.
    **dict.fromkeys(["desc", "metadata", "defs"], (("display", "var(--svg-notes)"),)),
    "svg": (("--svg-notes", "none"),),
}
_STYLED_TAGS = frozenset(["a", *_DEFAULT_STYLES])
_NO_STYLE = Block()
_PAGE = Look()

Attributes = dict[str, str | None]


class Walk:
    """A page on one screen. On any screen it has the same number of `pieces`."""

    def __init__(self, root: LexborNode | None, rules: dict[int, Block], budget: Budget) -> None:
        self.rules = rules  # what the style sheets declare for each element, by its `mem_id`
        self.pieces: list[str] = []
        self.links: list[str] = []
        self.doubtful: list[int] = []  # places among the pieces
        self.doubtful_links: list[str] = []
        self.hidden: dict[int, tuple[int, str]] = {}  # by place: the ways of hiding, and the text
        self.hidden_links: list[tuple[int, str]] = []
        self._budget = budget
        self._link_style: Declarations = (("color", "#0000ee"),)
        self._visit(root)

    def add(self, other: "Walk") -> None:
        """Show also what another screen shows."""
        pairs = zip(self.pieces, other.pieces, strict=True)
        self.pieces = [ours if len(ours) >= len(theirs) else theirs for ours, theirs in pairs]
        self.hidden = {at: each for at, each in self.hidden.items() if at in other.hidden}
        self.links += other.links
        self.doubtful += other.doubtful
        self.doubtful_links += other.doubtful_links

    def _visit(self, node: LexborNode | None) -> None:
        """This is one loop because pages nest thousands deep, and because most time goes here."""
        pieces, rules = self.pieces, self.rules
        look = _PAGE
        gap = ""  # a space if the element that we are in is a block
        link = ""  # where it leads, until something in it is seen
        parents: list[tuple[LexborNode, Look, str, str]] = []
        known: dict[object, tuple[Look, str]] = {}  # a page repeats a few styles many times
        targets: dict[str, str] = {}  # one copy of each, however often the parser repeats a link
        paid_for = 0
        while node is not None:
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
                if not paid_for:
                    paid_for = _ELEMENTS_AT_ONCE
                    self._budget.spend(paid_for * _STEPS_AN_ELEMENT)
                paid_for -= 1
                if "-" in tag:
                    tag = tag.removeprefix(defuse.RENAMED)
                attributes = node.attributes
                ruled = rules.get(node.mem_id, _NO_STYLE) if rules else _NO_STYLE
                style = attributes.get("style")
                if tag in _STYLED_TAGS or not _STYLING_ATTRIBUTES.isdisjoint(attributes):
                    implied = self._implied(tag, attributes)
                else:
                    implied = ()
                if style or implied or ruled is not _NO_STYLE:
                    key = (id(look), tag, implied, id(ruled), style)
                    if (found := known.get(key)) is None:
                        found = known[key] = self._look(look, tag, implied, ruled, style)
                    own, own_gap = found
                else:
                    own, own_gap = look, " " if tag in BLOCKS else ""
                if own_gap and own.is_removed:
                    self.hidden[len(pieces)] = (own.ways, own_gap)
                    own_gap = ""
                pieces.append(own_gap)
                if tag == "a":
                    link = attributes.get("href") or ""
                    link = targets.setdefault(link, link)
                elif tag in _EMBEDDED:
                    link = self._embedded(attributes, look if tag == "iframe" else own, link)
                if (child := node.first_child) is not None:
                    parents.append((node, look, gap, tag))
                    node, look, gap = child, own, own_gap
                    continue
                if tag == "a":
                    link = ""
            node = node.next
            while node is None and parents:
                parent, outer, outer_gap, tag = parents.pop()
                if look.is_removed and tag in BLOCKS:
                    self.hidden[len(pieces)] = (look.ways, " ")
                pieces.append(gap)
                if tag == "a":
                    link = ""
                node, look, gap = parent.next, outer, outer_gap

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

    def _look(
        self, parent: Look, tag: str, implied: Declarations, ruled: Block, style: str | None
    ) -> tuple[Look, str]:
        """An element's look, and a space if it is a block."""
        inline = css.block(style) if style else _NO_STYLE
        declared = implied + ruled.normal + inline.normal + ruled.important + inline.important
        steps = len(style or "") // _STYLE_CHARACTERS_IN_A_STEP + len(parent.variables)
        self._budget.spend(_STEPS_A_LOOK + 2 * len(declared) + steps)
        is_block = tag in BLOCKS
        look, display = looks.styled(parent, declared, is_block and tag not in _WITH_BACKGROUND)
        if display and tag != "br":
            is_block = display not in ("inline", "contents") and (is_block or display != "none")
        return look, " " * is_block

    def _implied(self, tag: str, attributes: Attributes) -> Declarations:
        """The style that a tag and its attributes stand for."""
        found = _DEFAULT_STYLES.get(tag, ()) if "open" not in attributes else ()
        if tag == "a":
            if "href" in attributes:
                found = self._link_style
        elif tag == "font":
            found = _colour("color", attributes.get("color"))
            if attributes.get("size"):  # even the smallest of these can be read
                found += (("font-size", "medium"),)
        elif tag in _WITH_BACKGROUND:
            found = _colour("background-color", attributes.get("bgcolor"))
            if attributes.get("background"):
                found += (("background-image", "image"),)
            if tag == "body":
                found += _colour("color", attributes.get("text"))
                self._link_style = _colour("color", attributes.get("link")) or self._link_style
        if "hidden" in attributes:
            found += (("display", "none"),)
        return found


def _colour(name: str, attribute: str | None) -> Declarations:
    colour = values.attribute_colour(attribute[:40]) if attribute else ""
    return ((name, colour),) if colour else ()
