from tests.sorting.conftest import old_server, server, user  # noqa: F401
