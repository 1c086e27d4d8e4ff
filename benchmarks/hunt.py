"""Look for small messages that are slow to read. See docs/speed.md.

A recipe is a wrapping and a few fragments, each repeated some number of times. The slowest recipes
so far are changed at random. Those worth keeping go into `extremes.FOUND`.
"""

import argparse
import os
import random
import resource
import time
from multiprocessing import Pipe

from benchmarks import common
from benchmarks.extremes import FOUND, MAX_BYTES, WRAPPINGS, Recipe, made
from nbspam.tokenizer import Tokenizer

MOST_SECONDS, MOST_MEGABYTES = 1.0, 150
COUNTS = (1, 1, 1, 3, 30, 300, 1000, 2000, 4000, 7900, 30_000, 100_000, 500_000)
KEPT = 12

_MARKUP = r"""
    <p>x | <div> | <b | <b␣a=#> | <b␣class=" | <a␣href=" | <a␣href=//h#.org/?u=http://a.b>x | ">
    > | < | </b> | </a> | </p> | <table> | <td> | <select> | <svg> | <li> | <form> | <template>
    <!-- | ␣a# | <p␣hidden>w# | <p␣style=color:###>w# | <p␣style=--v#:a> | <font␣color=#>
    <p␣class=c#>x | " | ' | <b␣style=" | <p␣style=opacity:0>w# | <p␣style=mso-hide:all>w#
    <body␣a#> | &amp | &#1; | <textarea> | <style> | </style> | .c#{opacity:0} | { | } | @media{
    <title> | ␣href= | &# | 0 | <script>
    location= | "aHR0cDovL2E#AAAAAAAAAAAAAAAA" | %41 | "+ | <meta␣ | ␣onload= | content=
"""
_TEXT = """
    a | aaaaaaaaaaaaaaaa | ␣ | w#␣ | # | ¶ | . | a. | a#.com␣ | http://h#.org/␣ | http:// | www.
    ?u= | @ | xn--a# | é | é́ | ́ | раy#␣ | 免费 | \u202e | ﷺ | \udcfd\udcfc | \udcfd# | ¤ | ¤␣ | =
    =¶ | >From␣¶
"""
_MIME = r"""
    --b¶ | --b¶¶w#¶ | --b¶Content-Type:text/html¶¶ | --b¶Content-Type:text/html;name=a¶¶<p>¶
    X#:¶ | Content-Type:message/rfc822¶¶ | Content-Type:multipart/alternative;boundary=b¶¶
    =?utf-8?q?#?= | --b¶Content-Type:text/calendar¶¶BEGIN:VEVENT¶ | SUMMARY:#¶ | Received:␣h#.org¶
    From: | Subject: | Authentication-Results: | ;a=b | ;p#=a | Content-Transfer-Encoding:base64¶¶
    DKIM-Signature: | \
"""
_DOCUMENT = r"""
    <w:p> | </w:p> | <w:t> | <w:t␣ | HYPERLINK␣" | <tspan␣ | <title> | href=" | q␣ | BT␣/F1␣9␣Tf␣
    (a)Tj␣ | BI␣ID␣ | 1␣ | 1␣beginbfrange¶ | <0000>␣<ffff>␣<0000>¶ | <01> | endbfrange¶ | << | %
"""
# In those tables ␣ is a space and ¶ a line end.
FRAGMENTS = [
    fragment.strip().replace("␣", " ").replace("¶", "\n")
    for table in (_MARKUP, _TEXT, _MIME, _DOCUMENT)
    for line in table.strip().splitlines()
    for fragment in line.split(" | ")
]


def cost(recipe: Recipe) -> tuple[float, float]:
    """Processor seconds and peak megabytes, in a process of its own, with nothing remembered."""
    ours, theirs = Pipe()
    if not (child := os.fork()):
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
        try:
            raw = made(recipe)
            start = time.process_time()
            Tokenizer().features(raw)
            theirs.send(time.process_time() - start)
        finally:
            os._exit(0)
    usage = os.wait4(child, 0)[2]
    return ours.recv() if ours.poll() else float("inf"), usage.ru_maxrss / 1024


def changed(recipe: Recipe, draws: random.Random) -> Recipe:
    """With a fragment or two added, replaced, dropped or repeated differently."""
    wrapping, pieces = recipe[0], list(recipe[1])
    for _ in range(draws.randint(1, 3)):
        at = draws.randint(0, len(pieces))
        fragment = draws.choice(
            [*(text for text, _ in pieces[at : at + 1]), draws.choice(FRAGMENTS)]
        )
        pieces[at : at + draws.randint(0, 1)] = [(fragment, draws.choice(COUNTS))]
    if len(pieces) > 6:
        del pieces[draws.randrange(len(pieces))]
    return draws.choice([wrapping] * 20 + list(WRAPPINGS)), tuple(pieces)


def hunt(seconds: float, draws: random.Random) -> dict[Recipe, tuple[float, float]]:
    """The cost of every recipe tried. Each fragment is tried alone, for up to half the time."""
    costs = {recipe: cost(recipe) for recipe in FOUND.values()}
    deadline = time.monotonic() + seconds
    alone = [(wrapping, ((text, COUNTS[-1]),)) for wrapping in WRAPPINGS for text in FRAGMENTS]
    for recipe in draws.sample(alone, len(alone)):
        if time.monotonic() < deadline - seconds / 2:
            costs[recipe] = cost(recipe)
    while time.monotonic() < deadline:
        fresh = changed((draws.choice(list(WRAPPINGS)), ()), draws)
        recipe = changed(draws.choice([fresh, draws.choice(_worst(costs) or [fresh])]), draws)
        costs[recipe] = cost(recipe)
    return costs


def _share_of_limit(seconds: float, megabytes: float) -> float:
    return max(seconds / MOST_SECONDS, megabytes / MOST_MEGABYTES)


def _worst(costs: dict[Recipe, tuple[float, float]]) -> list[Recipe]:
    """One for each wrapping and most repeated fragment, or one fault's variants would fill it."""
    kinds = {}
    for recipe in sorted(costs, key=lambda each: -_share_of_limit(*costs[each])):
        wrapping, pieces = recipe
        kinds.setdefault((wrapping, max(pieces, key=lambda piece: piece[1])[0]), recipe)
    return list(kinds.values())[:KEPT]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--seconds", type=float, default=600, help="0 times only those found before"
    )
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    Tokenizer().features(b"Content-Type: text/html\n\n<p>")  # or each child would import for it
    costs = hunt(arguments.seconds, random.Random(arguments.seed))
    rows = [
        [f"{costs[each][0]:.2f}", f"{costs[each][1]:.0f}", ascii(each)] for each in _worst(costs)
    ]
    title = f"The costliest of {len(costs)} messages of up to {MAX_BYTES:,} bytes"
    common.print_table(title, ["Seconds", "Peak MB", "Recipe"], rows)
    raise SystemExit(any(_share_of_limit(*each) > 1 for each in costs.values()))


if __name__ == "__main__":
    main()
