from tests.sorting.conftest import hosted, model, old_server, server, trained, user  # noqa: F401
