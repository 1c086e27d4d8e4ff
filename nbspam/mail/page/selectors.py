"""Find the elements that a page's style sheets apply to."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import chain, islice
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


# The classes and ids that a selector needs, in lower case; the selector; and its rule.
_Entry = tuple[frozenset[str], str, css.Rule]


class _Selector(NamedTuple):
    specificity: tuple[int, int, int]
    compounds: list[tuple[str, str]]  # such as `p.note`, each after its combinator


class Cascade:
    """The parser matches each compound of a selector.

    Combinators are followed here, where the work can be counted: on a deep tree, a selector that
    is left to backtrack takes exponential time.
    """

    def __init__(self, tree: LexborHTMLParser, document: bytes, tags: int, budget: Budget) -> None:
        self._tree = tree
        self._budget = budget
        self._compounds: dict[str, dict[int, LexborNode]] = {}
        self._elements: dict[int, list[int]] = {}
        self._rules: list[tuple[_Selector, css.Block, frozenset[css.Screen]]] = []
        if b"{" not in document or not (entries := list(islice(self._sheets(), MAX_SELECTORS))):
            return
        self._tags = tags
        self._class_characters = 0
        self._is_renamed = b"<" + RENAMED.encode() in document
        names = self._names()
        blocks: dict[str, css.Block] = {}
        for needed, written, (_, declarations, screens) in entries:
            if needed <= names and (selector := _selector(written)):
                if declarations not in blocks:
                    blocks[declarations] = css.block(declarations)
                if any(block := blocks[declarations]):
                    self._rules.append((selector, block, screens))
        self._rules.sort(key=lambda rule: rule[0].specificity)

    def varying(self) -> set[str]:
        """The properties that some rule sets on one screen alone."""
        blocks = [block for _, block, screens in self._rules if screens != css.SCREENS]
        return {name for block in blocks for name, _ in block.normal + block.important}

    def on(self, screen: css.Screen) -> dict[int, css.Block]:
        """What the sheets declare for each element, by its `mem_id`."""
        matched: dict[int, list[int]] = {}
        for at, (selector, _, screens) in enumerate(self._rules):
            if screen in screens:
                if at not in self._elements:
                    self._elements[at] = self._matching(selector)
                for element in self._elements[at]:
                    matched.setdefault(element, []).append(at)
        keys = list(map(tuple, matched.values()))
        merged = {key: self._merged(key) for key in set(keys)}
        return dict(zip(matched, map(merged.__getitem__, keys), strict=True))

    def _merged(self, places: tuple[int, ...]) -> css.Block:
        if len(places) == 1:
            return self._rules[places[0]][1]
        normal, important = zip(*[self._rules[at][1] for at in places], strict=True)
        self._budget.spend(len(places) + sum(map(len, normal + important)) // 4)
        return css.Block(*(tuple(dict(chain(*each)).items()) for each in (normal, important)))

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
        return set(" ".join(values).lower().split())

    @cached_property
    def _attribute_characters(self) -> int:
        """Far more than the page has, if the parser copied an unclosed tag to each paragraph."""
        nodes = self._tree.css("*")
        self._budget.spend(len(nodes))
        return sum([len(value) for node in nodes for value in node.attributes.values() if value])

    def _matching(self, selector: _Selector) -> list[int]:
        found: list[int] = []
        for combinator, compound in selector.compounds:
            candidates = self._compound(compound)
            self._budget.spend(1 + len(candidates))
            found = self._following(candidates, combinator, found) if found else list(candidates)
            if not found:
                break
        return found

    def _compound(self, compound: str) -> dict[int, LexborNode]:
        if compound not in self._compounds:
            self._budget.spend(self._steps_to_search(compound))
            renamed = f",{RENAMED}{compound}" if self._is_renamed and compound[0].isalpha() else ""
            try:
                nodes = self._tree.css(compound + renamed)
            except SelectolaxError:
                nodes = []
            self._compounds[compound] = {node.mem_id: node for node in nodes}
        return self._compounds[compound]

    def _steps_to_search(self, compound: str) -> int:
        # Counting an element's place looks at all of its siblings.
        places = compound.count(":nth") + compound.count("-of-type")
        searched = self._tags * (1 + len(compound) // 20 + places * self._tags // 20)
        compared = compound.count(".") * self._class_characters
        if "*=" in compound or "~=" in compound:  # these compare at each character
            compared += len(compound) * self._attribute_characters
        return _STEPS_A_SEARCH + searched // _SEARCHED_IN_A_STEP + compared // _COMPARED_IN_A_STEP

    def _following(
        self, candidates: dict[int, LexborNode], combinator: str, earlier: list[int]
    ) -> list[int]:
        """Those that stand to one of the earlier elements as the combinator says."""
        among_siblings, is_direct = combinator in ("+", "~"), combinator in (">", "+")
        leads_there = dict.fromkeys(earlier, True)  # and every node that has been passed
        found = []
        for element, node in candidates.items():
            passed = []
            outcome = False
            while (other := node.prev if among_siblings else node.parent) is not None:
                if (place := other.mem_id) in leads_there:
                    outcome = leads_there[place]
                    break
                if is_direct and other.is_element_node:
                    break
                passed.append(place)
                node = other
            if passed:
                self._budget.spend(len(passed))
                leads_there.update(dict.fromkeys(passed, outcome))
            if outcome:
                found.append(element)
        return found


def _sheet(text: str, media: str) -> list[_Entry]:
    entries = (
        (_needed(written), written.strip(), rule)
        for rule in css.rules(text, media)
        for written in _SELECTOR.findall(rule.selectors)
        if len(written) <= _MAX_SELECTOR_CHARACTERS
    )
    return list(islice(entries, MAX_SELECTORS))


@lru_cache(maxsize=4096)
def _needed(selector: str) -> frozenset[str]:
    return frozenset(_NAME.findall(selector.lower())) - {""}


_remembered_sheet = lru_cache(maxsize=128)(_sheet)  # a sender's mail is made from one template


@lru_cache(maxsize=4096)
def _selector(text: str) -> _Selector | None:
    compounds = _COMPOUND.findall(text)
    if not all(_SUPPORTED.fullmatch(compound) for _, compound in compounds):
        return None
    tags = sum(compound[0].isalpha() for _, compound in compounds)
    specificity = text.count("#"), len(_CLASS_LIKE.findall(text)), tags
    return _Selector(specificity, compounds)
