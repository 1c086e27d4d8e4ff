import itertools
import os
import shutil
from contextlib import closing
from unittest import mock

import pytest

import nbspam
from tests.mailboxes import cyrus, dovecot, providers
from tests.mailboxes.users import ImapUser, MaildirUser
from tests.sorting.support import authenticated, mail


@pytest.fixture(autouse=True)
def same_mail_in_any_order_of_tests(monkeypatch):
    monkeypatch.setattr("tests.sorting.support._numbers", itertools.count(1000))


@pytest.fixture(scope="package")
def server():
    with dovecot.serving(tls=True) as started:
        yield started


@pytest.fixture(scope="package")
def old_server():
    """No MOVE, CONDSTORE, UNSELECT, SPECIAL-USE or IDLE."""
    with dovecot.serving("UIDPLUS") as started:
        yield started


@pytest.fixture(scope="package")
def hosted():
    """What stands behind each provider's proxy."""
    with providers.serving() as started:
        yield started


@pytest.fixture(scope="package")
def cyrus_server():
    with cyrus.serving() as started:
        yield started


@pytest.fixture
def maildir(tmp_path):
    return MaildirUser(tmp_path / "Maildir")


@pytest.fixture
def account(server):
    with closing(ImapUser(server)) as user:
        yield user


@pytest.fixture(params=os.environ.get("NBSPAM_TEST_MAILBOXES", "maildir server old_server").split())
def user(request, tmp_path):
    """The variable may also name providers, and cyrus."""
    if request.param == "maildir":
        yield MaildirUser(tmp_path / "Maildir")
    elif provider := providers.PROVIDERS.get(request.param):
        with providers.customer(request.getfixturevalue("hosted"), provider) as account:
            yield account
    elif request.param == "cyrus":
        with closing(cyrus.CyrusUser(request.getfixturevalue("cyrus_server"))) as account:
            yield account
    else:
        with closing(ImapUser(request.getfixturevalue(request.param))) as account:
            yield account


@pytest.fixture(scope="package")
def trained(tmp_path_factory):
    """A folder with a model and its journal."""
    folder = tmp_path_factory.mktemp("mail")
    with mock.patch("tests.sorting.support._numbers", itertools.count(1)):
        for kind in ("ham", "spam"):
            (folder / kind).mkdir()
            for number in range(150):
                # Results are believed only from a server that has passed some learned mail.
                headers = authenticated("pass") if number % 5 == 0 else ""
                (folder / kind / f"{number}.eml").write_bytes(mail(kind, headers=headers))
    models = tmp_path_factory.mktemp("trained")
    nbspam.train(nbspam.Inputs([folder]), jobs=1).classifier.save(models / "model.joblib")
    return models


@pytest.fixture
def model(trained, tmp_path):
    """A model that is ready, so that a test need not fill its mailbox."""
    return shutil.copytree(trained, tmp_path / "models") / "model.joblib"
