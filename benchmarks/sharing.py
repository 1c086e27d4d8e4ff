"""Whether users' reports help each other under `serve --share-reports`, and what one can spoil."""

import argparse
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import nbspam
from benchmarks import common
from benchmarks.common import Entry
from benchmarks.serving import serving, tell
from nbspam.labels import HAM, SPAM

REPORTERS = ("ann", "bob", "cy")
Reports = Sequence[tuple[str, Path]]  # Each user, and a message that they report as spam.


def ham_in(index: Path) -> list[Path]:
    return [entry.path for entry in common.read_index(index) if entry.label == HAM]


def after_reports(site: Path, reports: Reports, options: Sequence[str]) -> tuple[Path, int]:
    """Send reports to a server of a copy of the site, and refit.

    Returns the copy's path, and how many more spam its model is now trained on.
    """
    folder = Path(tempfile.mkdtemp(dir=site.parent))
    for file in (site, site.with_suffix(".journal")):
        shutil.copy(file, folder)
    model = folder / site.name
    options = [option.format(users=folder / "users") for option in options]
    with serving(model, "--allow-tell", *options) as (_, port):
        for user, path in reports:
            tell(port, path.read_bytes(), user, SPAM)
    nbspam.refit(model, jobs=1)
    before, after = (nbspam.load(path).info().messages[SPAM] for path in (site, model))
    return model, after - before


def verdicts(model: Path, mail: dict[str, list[Path]]) -> dict[str, list[str]]:
    """Return the verdicts of a user who has taught nothing, for each kind of mail."""
    classifier = nbspam.load(model)
    return {
        kind: [classifier.classify(path.read_bytes()).verdict for path in paths]
        for kind, paths in mail.items()
    }


def measure(
    site: Path, honest: Reports, wrong: dict[str, list[Path]], mail: dict[str, list[Path]]
) -> list[list[object]]:
    def row(name: str, reports: Reports, *options: str) -> tuple[list[object], list[str]]:
        model, counted = after_reports(site, reports, options)
        by_kind = verdicts(model, mail)
        cells = [name, counted, *(found.count(SPAM) for found in by_kind.values())]
        return cells, [verdict for found in by_kind.values() for verdict in found]

    private, shared = ["--users", "{users}"], ["--users", "{users}", "--share-reports"]
    rows = [row("Not shared", honest, *private)[0] + [""]]
    for name, options in [("All taught to the site, without `--users`", []), ("Shared", shared)]:
        cells, before = row(name, honest, *options)
        rows.append([*cells, ""])
    for kind, paths in wrong.items():
        reports = [*honest, *(("mal", path) for path in paths)]
        cells, after = row(
            f"Shared, and a fifth user reports {len(paths)} {kind}", reports, *shared
        )
        changed = sum(old != new for old, new in zip(before, after, strict=True))
        rows.append([*cells, f"{changed} of {len(after)}"])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help="the folder that holds the corpora")
    corpora = parser.parse_args().corpora.absolute()
    os.environ["NBSPAM_NO_REFIT"] = "1"  # Each server's model is refitted once, at the end.

    known = common.read_index(corpora / "linux-hams" / "train.index")
    posts = ham_in(corpora / "linux-hams" / "test.index")
    newsletters = ham_in(corpora / "campaigns" / "index")
    others = ham_in(corpora / "household" / "index") + sorted(corpora.glob("recent-ham/*/*"))
    phishing = sorted(corpora.glob("recent-spam/*.eml"))
    honest = [(REPORTERS[n % len(REPORTERS)], path) for n, path in enumerate(phishing[::2])]
    wrong = {
        "list posts": posts[300:500],
        "newsletters": newsletters[:400:2],
        "newsletters and notices": newsletters[:250:2] + others[2::3],
    }
    mail = {
        "Phishing": phishing[1::2],
        "List posts": posts[:300],
        "Other wanted mail": newsletters[1:400:2] + others[::3],
    }
    varied_ham = [Entry(HAM, path) for path in newsletters[400:] + others[1::3]]
    sites = {
        "one mailing list": known,
        f"that list, and {len(varied_ham)} newsletters and notices": known + varied_ham,
    }
    for name, entries in sites.items():
        with tempfile.TemporaryDirectory() as scratch:
            index = common.write_index(Path(scratch) / "index", entries)
            site = Path(scratch) / "model.joblib"
            nbspam.train(nbspam.Inputs([index]), jobs=1).classifier.save(site)
            called_spam = [f"{kind} called spam, of {len(paths)}" for kind, paths in mail.items()]
            common.print_table(
                f"Three users report {len(honest)} phishing messages. The site's ham is {name}",
                ["A fourth user's verdicts", "Reports counted", *called_spam, "Verdicts changed"],
                measure(site, honest, wrong, mail),
            )


if __name__ == "__main__":
    main()
