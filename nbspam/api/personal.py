"""The site's model as one user sees it, through the layer of their own corrections."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from nbspam import labels
from nbspam.api.classifier import Classifier, StrPath
from nbspam.errors import BadDataError, BadModelError, UsageError
from nbspam.labels import HAM, SPAM
from nbspam.mail.identity import identity_of
from nbspam.mail.message import ParsedMessage
from nbspam.store import layers
from nbspam.tokenizers import Content, Features
from nbspam.verdict import personal
from nbspam.verdict.personal import Lesson
from nbspam.verdict.scoring import Correct, Result

if TYPE_CHECKING:
    from nbspam.store.lessons import Outcome
    from nbspam.verdict.explanation import Explanation

MAX_LESSONS = 2000


class LayerSummary(NamedTuple):
    """What one user has taught."""

    user: str
    layer: str  # its file, which is there only if they have taught something
    user_messages: dict[str, int]


class PersonalClassifier(Classifier):
    """Get one from `load_user` or `edit_user`. `model` is the site's, and is never changed."""

    def __init__(self, site: Classifier, user: str, path: str, layer: layers.Layer) -> None:
        super().__init__(site.model, site._path)
        self._cutoffs, self._current_scorer = site._cutoffs, site._scorer
        self.user = user
        self.layer_path = path
        self.layer = layer

    def classify(self, message: Content | ParsedMessage) -> Result:
        """The user's verdict on one message. The naive Bayes values stay the site's."""
        features, correct = self._read(message)
        return self._scorer.classify(features, self._cutoffs, correct)

    def classify_group(self, messages: Iterable[Content | ParsedMessage]) -> list[Result]:
        """`classify` each."""
        return list(map(self.classify, messages))

    def learn_items(self, items: Iterable[Any], by: str = "api") -> "Iterator[Outcome]":
        """`learn` each."""
        return (self.learn(item.content, item.label) for item in items)

    def explain(self, message: Any) -> "Explanation":
        """The site's account, with the user's corrections as one more share."""
        from nbspam.verdict.explanation import explain

        features, correct = self._read(message)
        return explain(self._scorer, features, self._cutoffs, correct)

    def layer_info(self) -> LayerSummary:
        """What the user has taught."""
        taught = Counter(lesson.label for lesson in self.layer.values())
        return LayerSummary(self.user, self.layer_path, {HAM: taught[HAM], SPAM: taught[SPAM]})

    def learn(self, message: Content, label: str, by: str = "api", source: str = "") -> "Outcome":
        """Teach a message for this user alone. No journal hears of it."""
        label = labels.checked(label, "learn")
        if label not in (SPAM, HAM):
            raise BadDataError(f"a user can teach only spam and ham, not {label!r}; drop --user")
        if not self._site_knows_spam:
            raise BadModelError("the site's model has no spam label; teach it some spam first")
        identity = identity_of(message).hex()
        earlier = self.layer.get(identity)
        if earlier and earlier.label == label:
            return "known"
        parsed = self.model.tokenizer.parse(message)
        features = self.model.tokenizer.features(parsed)
        traits = personal.traits_of(parsed.fields, features)
        self.layer.pop(identity, None)  # so that it becomes the latest
        self._make_room()
        self.layer[identity] = Lesson(
            identity,
            label,
            traits.origin,
            traits.is_reply,
            traits.fingerprint,
            len(traits.hashes),
            personal.rare_words(features, self.model.counts),
            self._scorer.spam_log_odds(features),
            self._tokenizer_name,
            layers.pack_features(features),
        )
        self.changed = True
        return "moved" if earlier else "learned"

    def forget(self, message: Content, by: str = "api") -> bool:
        """Take back what the user taught of a message. False if they never taught it."""
        found = self.layer.pop(identity_of(message).hex(), None) is not None
        self.changed |= found
        return found

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise UsageError("that works on the site's model alone; leave out the user")

    learn_id = forget_id = prune = save = save_as = _refuse

    def _read(self, message: Content | ParsedMessage) -> tuple[Features, Correct]:
        """A message's features, and what corrections add to its log odds."""
        tokenizer = self.model.tokenizer
        parsed = tokenizer.parse(message)

        def correct(features: Features, log_odds: float) -> dict[str, float]:
            shifts = self._correct(features, log_odds)
            if self.layer:
                log_odds += sum(shifts.values())
                traits = personal.traits_of(parsed.fields, features)
                pull = personal.pull(self.layer.values(), traits, log_odds, self._site_log_odds)
                shifts["(your own corrections)"] = personal.shift(pull, log_odds, self._cutoffs)
            return shifts

        return tokenizer.readings(parsed, self.model.reads_grams), correct

    def _site_log_odds(self, lesson: Lesson) -> float:
        """Afresh if that can be done, since the site's model may have changed its mind."""
        if lesson.tokenizer != self._tokenizer_name:
            return lesson.site_log_odds
        return self._scorer.spam_log_odds(layers.unpack_features(lesson.features))

    def _make_room(self) -> None:
        """Drop the oldest lesson that the site's model agreed with, or else the oldest."""
        if len(self.layer) >= MAX_LESSONS:
            lesson = max(
                self.layer.values(), key=lambda it: (it.site_log_odds > 0) == (it.label == SPAM)
            )
            del self.layer[lesson.identity]

    @property
    def _site_knows_spam(self) -> bool:
        return SPAM in self.model.counts.columns

    @property
    def _tokenizer_name(self) -> str:
        return f"{self.model.tokenizer.version}{' words' * self.model.tokenizer.words_only}"


@contextmanager
def editing(site: Classifier, users: StrPath, user: str) -> Iterator[PersonalClassifier]:
    """Change a user's layer under its lock. It is saved if the block ends well."""
    path = layers.layer_path(users, user)
    with layers.locked(path) as save:
        classifier = PersonalClassifier(site, user, path, layers.load(path))
        yield classifier
        if classifier.changed:
            save(classifier.layer)
