import pytest

from nbspam.model.language import is_foreign
from nbspam.model.model import Model
from nbspam.tokenizer import Tokenizer
from nbspam.training.matrix import Matrix, batch_of
from tests.support import SAMPLE, sample_mail

ENGLISH = "Your code is 482913. It is good for ten minutes. If you did not ask for it, tell us."
JAPANESE = "お客様の確認コードは 482913 です。心当たりがない場合は、このメールを無視してください。"
RUSSIAN = "Ваш код подтверждения 482913. Никому его не сообщайте."
GERMAN = "Ihr Code ist 482913. Wenn Sie ihn nicht wollten, dann tun Sie nichts. Ihr Team in Berlin"
FRENCH = "Votre code est 482913. Si vous ne l'avez pas demandé, vous pouvez ignorer ce message."
TERSE = "Ihr Bestätigungscode lautet 482913."


def model_of(examples):
    labels, mail = zip(*sample_mail(), *examples, strict=True)
    return Model(*Matrix([batch_of(list(labels), list(map(Tokenizer().features, mail)))]).stored())


def foreign(model, message):
    return is_foreign(model, Tokenizer().features(message))


@pytest.mark.parametrize(
    "text", [JAPANESE, RUSSIAN, GERMAN, FRENCH, TERSE, f"{JAPANESE} {ENGLISH}"]
)
def test_a_language_is_foreign_until_ham_is_met_in_it(text):
    assert foreign(model_of([("spam", text)] * 5), text)
    assert not foreign(model_of([("spam", text), ("bills", text)] * 5), text)


@pytest.mark.parametrize("text", [JAPANESE, GERMAN])
def test_one_stray_ham_among_many_is_not_enough(text):
    assert foreign(model_of([("ham", text)] + [("ham", ENGLISH)] * 600), text)


def test_the_subject_counts():
    assert foreign(model_of([]), f"Subject: {JAPANESE}\n\n482913\n".encode())


def test_mail_in_a_language_of_the_ham_or_in_none_is_not_foreign():
    model = model_of([])
    unseen = [path.read_bytes() for path in SAMPLE.glob("new/*.eml") if "korean" not in path.name]
    for message in [*unseen, ENGLISH, f"{ENGLISH} 東京", "cash loan pill", "", "482913"]:
        assert not foreign(model, message)
