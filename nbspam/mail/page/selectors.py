"""Find the elements that a page's style sheets apply to."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import islice
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from nbspam.mail.budget import Budget
from nbspam.mail.page import css
from nbspam.mail.page.defuse import RENAMED

MAX_SELECTORS = 2000
_MAX_SELECTOR_CHARACTERS = 300
_LONGEST_REMEMBERED_SHEET = 20_000
_SHEET_CHARACTERS_IN_A_STEP = 4
_STEPS_A_RULE = 10
_STEPS_A_SEARCH = 10
_SEARCHED_IN_A_STEP = 20  # elements, by the parser
_COMPARED_IN_A_STEP = 200  # characters of attributes, by the parser

_BRACKETED = r"\[[^\]]*+\]?|\([^)]*+\)?"
_SELECTOR = re.compile(rf"(?:[^,\[(]++|{_BRACKETED})+")
_COMPOUND = re.compile(rf"\s*+([>+~]?)\s*+((?:[^\s>+~\[(]++|{_BRACKETED})+)")
# Left out are states that mail is not in when it is opened, such as `:hover`, generated content,
# and whatever would have the parser follow a combinator.
_SIMPLE = r"""(?: [.\#]?[\w-]++ | \* | \[ [\w\s~|^$*=-]++ (?:"[^"\\]*"|'[^'\\]*')? [\si]* \]
    | :(?:root|empty|link|checked|(?:first|last|only)-(?:child|of-type))
    | :nth-[a-z-]+\( (?:[\dn\s+-]+|odd|even) \) )"""
_SUPPORTED = re.compile(
    rf"(?> {_SIMPLE} | :(?:not|is|where)\( (?>{_SIMPLE}|,\s*)+ \) )+", re.VERBOSE
)
_CLASS_LIKE = re.compile(r"\.|\[|:(?!not|is|where)")
_NAME = re.compile(rf"[.#]([\w-]+)|{_BRACKETED}")


# The classes and ids that a selector needs, in lower case; the selector; and its rule's
# declarations and screens.
_Entry = tuple[list[str], str, str, frozenset[css.Screen]]
_Compounds = tuple[tuple[str, str], ...]  # such as `p.note`, each after its combinator
_Elements = dict[int, LexborNode]  # by `mem_id`, in the page's order
Rules = dict[int, tuple[css.Block, ...]]  # those for each element, with the one that wins last


class _Selector(NamedTuple):
    specificity: tuple[int, int, int]
    compounds: _Compounds


class Cascade:
    """The parser matches each compound of a selector.

    Combinators are followed here, where the work can be counted: on a deep tree, a selector that
    is left to backtrack takes exponential time.
    """

    def __init__(self, tree: LexborHTMLParser, tags: int, is_renamed: bool, budget: Budget) -> None:
        self._tree = tree
        self._budget = budget
        self._matches: dict[_Compounds, _Elements] = {}
        self._rules: list[tuple[_Selector, css.Block, frozenset[css.Screen]]] = []
        if not (entries := list(islice(self._sheets(), MAX_SELECTORS))):
            return
        self._tags = tags
        self._class_characters = 0
        self._is_renamed = is_renamed
        names = self._names()
        blocks: dict[str, css.Block] = {}  # a long one may have many selectors
        for needed, written, declarations, screens in entries:
            if names.issuperset(needed):
                if not (block := blocks.get(declarations)):
                    block = blocks[declarations] = css.block(declarations)
                if (block.normal or block.important) and (selector := _selector(written)):
                    self._rules.append((selector, block, screens))
        self._rules.sort(key=lambda rule: rule[0].specificity)

    def varying(self) -> set[str]:
        """The properties that some rule sets on one screen alone."""
        blocks = [block for _, block, screens in self._rules if screens != css.SCREENS]
        return {name for block in blocks for name in (*block.normal, *block.important)}

    def on(self, screen: css.Screen) -> Rules:
        """What the sheets declare for each element, by its `mem_id`."""
        matched: defaultdict[int, list[css.Block]] = defaultdict(list)
        for selector, block, screens in self._rules:
            if screen in screens:
                elements = self._matching(selector.compounds)
                self._budget.spend(1 + len(elements))
                for element in elements:
                    matched[element].append(block)
        return dict(zip(matched, map(tuple, matched.values()), strict=True))

    def _sheets(self) -> Iterator[_Entry]:
        for element in self._tree.tags("style"):
            if "{" in (text := element.text()):
                media = element.attributes.get("media") or ""
                size = len(text) + len(media)
                rules = text.count("{")
                self._budget.spend(size // _SHEET_CHARACTERS_IN_A_STEP + rules * _STEPS_A_RULE)
                read = _remembered_sheet if size <= _LONGEST_REMEMBERED_SHEET else _sheet
                yield from read(text, media)

    def _names(self) -> set[str]:
        """The page's classes and ids. Most of a sheet's rules are for ones that it lacks."""
        values: set[str] = set()
        for node in self._tree.css("[class],[id]"):
            attributes = node.attributes
            classes = attributes.get("class") or ""
            values.add(classes)
            values.add(attributes.get("id") or "")
            self._class_characters += len(classes)
        self._budget.spend(self._tags)
        return {"", *" ".join(values).lower().split()}

    @cached_property
    def _attribute_characters(self) -> int:
        """Far more than the page has, if the parser copied an unclosed tag to each paragraph."""
        nodes = self._tree.css("*")
        self._budget.spend(len(nodes))
        return sum([len(value) for node in nodes for value in node.attributes.values() if value])

    def _matching(self, compounds: _Compounds) -> _Elements:
        if compounds not in self._matches:
            combinator, compound = compounds[-1]
            if len(compounds) == 1:
                found = self._search(compound)
            elif (found := self._matching(compounds[:-1])) and (
                candidates := self._matching((("", compound),))
            ):
                reached = _reached(found, combinator)
                self._budget.spend(len(found) + len(candidates) + len(reached) // 2)
                found = {at: node for at, node in candidates.items() if at in reached}
            else:
                found = {}
            self._matches[compounds] = found
        return self._matches[compounds]

    def _search(self, compound: str) -> _Elements:
        self._budget.spend(self._steps_to_search(compound))
        renamed = f",{RENAMED}{compound}" if self._is_renamed and compound[0].isalpha() else ""
        try:
            nodes = self._tree.css(compound + renamed)
        except SelectolaxError:
            nodes = []
        self._budget.spend(len(nodes))
        return {node.mem_id: node for node in nodes}

    def _steps_to_search(self, compound: str) -> int:
        # Counting an element's place looks at all of its siblings.
        places = compound.count(":nth") + compound.count("-of-type")
        searched = self._tags * (1 + len(compound) // 20 + places * self._tags // 20)
        compared = compound.count(".") * self._class_characters
        if "*=" in compound or "~=" in compound:  # these compare at each character
            compared += len(compound) * self._attribute_characters
        return _STEPS_A_SEARCH + searched // _SEARCHED_IN_A_STEP + compared // _COMPARED_IN_A_STEP


def _reached(elements: _Elements, combinator: str) -> set[int]:
    """The nodes that the combinator leads to from these. None is visited twice."""
    reached: set[int] = set()
    for at, node in elements.items():
        if combinator == ">":
            reached.update([child.mem_id for child in node.iter()])
        elif combinator == "+" or at not in reached:  # else what it leads to is there already
            if not combinator:
                reached.update([inner.mem_id for inner in node.traverse()][1:])
                continue
            sibling = node.next
            while sibling is not None:
                reached.add(sibling.mem_id)
                is_last = combinator == "+" and sibling.is_element_node
                sibling = None if is_last else sibling.next
    return reached


def _sheet(text: str, media: str) -> list[_Entry]:
    entries = (
        (_NAME.findall(written.lower()), written.strip(), declarations, screens)
        for selectors, declarations, screens in css.rules(text, media)
        for written in _SELECTOR.findall(selectors)
        if len(written) <= _MAX_SELECTOR_CHARACTERS
    )
    return list(islice(entries, MAX_SELECTORS))


_remembered_sheet = lru_cache(maxsize=128)(_sheet)  # a sender's mail is made from one template


@lru_cache(maxsize=4096)
def _selector(text: str) -> _Selector | None:
    compounds = tuple(_COMPOUND.findall(text))
    if not compounds or not all(_SUPPORTED.fullmatch(compound) for _, compound in compounds):
        return None
    tags = sum(compound[0].isalpha() for _, compound in compounds)
    specificity = text.count("#"), len(_CLASS_LIKE.findall(text)), tags
    return _Selector(specificity, compounds)
