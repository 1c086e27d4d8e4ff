"""Users who disagree about a mailing list, each with a layer over one site's model."""

import argparse
import random
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import psutil

import nbspam
from benchmarks import common
from benchmarks.common import Entry
from benchmarks.serving import check, serving
from nbspam.labels import HAM, SPAM
from nbspam.mail.message import ParsedMessage
from nbspam.model.origin import origin_of
from nbspam.store import user_corrections
from nbspam.tokenizer import Tokenizer

LEAST_LIST_MESSAGES = 25
CORRECTIONS = (0, 1, 2, 3, 5)
DRAWS = 3
CROWD = (0, 1000, 2000, 3000)
CROWD_LESSONS = 20


class Mail(NamedTuple):
    """A message, and the list that it came by, or else its sender."""

    label: str
    raw: bytes
    parsed: ParsedMessage
    source: str


def read(entries: list[Entry]) -> list[Mail]:
    found = []
    for label, path in entries:
        parsed = Tokenizer().parse(raw := path.read_bytes())
        origin = origin_of(parsed.fields)
        found.append(Mail(label, raw, parsed, origin.list or origin.address))
    return found


def train(mail: Iterable[tuple[str, Entry]], scratch: Path, refine: bool) -> nbspam.Classifier:
    index = common.write_index(scratch / "index", [Entry(label, it.path) for label, it in mail])
    site = nbspam.train(nbspam.Inputs([index]), refine=refine).classifier
    site.expect_many()
    return site


def user(site: nbspam.Classifier, lessons: Iterable[tuple[str, Mail]]) -> nbspam.Classifier:
    """One who has taught these messages under these labels."""
    personal = site.for_user(user_corrections.UserCorrections("user", ""))
    for label, mail in lessons:
        personal.learn(mail.raw, label)
    return personal


def judge(classifier: nbspam.Classifier, mail: Iterable[Mail]) -> Counter[tuple[str, str]]:
    """How often each label got each verdict."""
    return Counter((each.label, classifier.classify(each.parsed).verdict) for each in mail)


def share(tally: Counter[tuple[str, str]], label: str, verdict: str) -> str:
    total = sum(count for (of, _), count in tally.items() if of == label)
    return f"{tally[label, verdict] / max(total, 1):.2%}"


def disagree(
    sites: dict[str, nbspam.Classifier], wanted: str, new: list[Mail], others: int
) -> list[list[str]]:
    """For each list, users who call its ham `wanted`, against a site that holds the opposite."""
    on_list: dict[int, Counter[tuple[str, str]]] = defaultdict(Counter)
    elsewhere: dict[int, Counter[tuple[str, str]]] = defaultdict(Counter)
    for source, site in sites.items():
        draws = random.Random(source)
        listed = [each for each in new if each.source == source and each.label == HAM]
        rest = [each for each in new if each.source != source]
        rest = draws.sample(rest, min(others, len(rest)))
        for draw in range(DRAWS):
            draws.shuffle(listed)
            for count in CORRECTIONS:
                personal = user(site, [(wanted, each) for each in listed[:count]])
                on_list[count] += judge(personal, listed[max(CORRECTIONS) :][:50])
                if not draw:
                    elsewhere[count] += judge(personal, rest)
    return [
        [
            f"{'Junks' if wanted == SPAM else 'Rescues'} {count}",
            *(share(on_list[count], HAM, verdict) for verdict in (HAM, "unsure", SPAM)),
            share(elsewhere[count], HAM, SPAM),
            share(elsewhere[count], SPAM, SPAM),
        ]
        for count in CORRECTIONS
    ]


def agree(site: nbspam.Classifier, past: list[Mail], new: list[Mail]) -> list[list[object]]:
    """Users who agree with the site, and teach in the ways that people do."""
    mistakes = [each for each in past if site.classify(each.parsed).verdict != each.label]
    habits = {
        "Nothing": [],
        "Their first 3 mistakes": mistakes[:3],
        "Every mistake": mistakes,
        "Only missed spam": [each for each in mistakes if each.label == SPAM],
        "All spam, and no ham": [each for each in past if each.label == SPAM],
        "All ham, and no spam": [each for each in past if each.label == HAM],
        "Everything": past,
    }
    rows = []
    for habit, lessons in habits.items():
        personal = user(site, [(each.label, each) for each in lessons])
        tally = judge(personal, new)
        size = len(personal.user_corrections.encode()) // 1024
        verdicts = [tally[HAM, SPAM], tally[HAM, "unsure"], share(tally, SPAM, SPAM)]
        rows.append([habit, len(lessons), *verdicts, size])
    return rows


def crowd(site: nbspam.Classifier, mail: list[Mail], scratch: Path) -> list[int]:
    """The server's memory in MB, as ever more users with layers are served."""
    layer = user(site, [(it.label, it) for it in mail[:CROWD_LESSONS]]).user_corrections.encode()
    for number in range(CROWD[-1]):
        Path(user_corrections.layer_path(scratch, str(number))).write_bytes(layer)
    site.save(scratch / "model.joblib")
    memory = []
    with serving(scratch / "model.joblib", "--users", str(scratch)) as (pid, port):
        for users in CROWD:
            assert all(check(port, mail[0].raw, str(number)) for number in range(users))
            memory.append(psutil.Process(pid).memory_info().rss >> 20)
    return memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with train.index and test.index")
    parser.add_argument("--site", type=int, default=2000, help="messages in the site's model")
    parser.add_argument("--refine", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--lists", type=int, default=8, help="how many of the largest lists")
    parser.add_argument("--others", type=int, default=500, help="other mail, for each list")
    parser.add_argument("--validation", action="store_true", help="leave test.index unread")
    arguments = parser.parse_args()
    entries = common.read_index(arguments.corpus / "train.index")
    known, later = entries[: arguments.site], entries[arguments.site :][:4000]
    if arguments.validation:
        past, new = read(later[: len(later) // 2]), read(later[len(later) // 2 :])
    else:
        past, new = read(later), read(common.read_index(arguments.corpus / "test.index")[:4000])
    known_mail = list(zip(read(known), known, strict=True))
    seen = Counter(mail.source for mail, _ in known_mail if mail.source)
    sizes = Counter(it.source for it in new if it.label == HAM and seen[it.source] >= 10)
    lists = [name for name, n in sizes.most_common(arguments.lists) if n >= LEAST_LIST_MESSAGES]

    with tempfile.TemporaryDirectory() as scratch:

        def site_that_junks(source: str | None) -> nbspam.Classifier:
            labelled = [(SPAM if it.source == source else it.label, at) for it, at in known_mail]
            return train(labelled, Path(scratch), arguments.refine)

        site = site_that_junks(None)
        rows = disagree(dict.fromkeys(lists, site), SPAM, new, arguments.others)
        rows += disagree({it: site_that_junks(it) for it in lists}, HAM, new, arguments.others)
        memory = crowd(site, past, Path(scratch))
    common.print_table(
        f"A user who disagrees with the site about one of {len(lists)} lists or senders",
        ["User", "List: ham", "unsure", "spam", "Other ham called spam", "Other spam caught"],
        rows,
    )
    labels = Counter(each.label for each in new)
    common.print_table(
        f"A user who agrees with the site, judged on {labels[HAM]:,} ham and {labels[SPAM]:,} spam",
        ["User teaches", "Messages", "Ham called spam", "Ham unsure", "Spam caught", "Layer, KB"],
        agree(site, past, new),
    )
    common.print_table(
        f"The server's memory, with {CROWD_LESSONS} corrections for each user",
        ["Users served", *(f"{users:,}" for users in CROWD)],
        [["MB", *memory]],
    )


if __name__ == "__main__":
    main()
