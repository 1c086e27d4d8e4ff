from tests.sorting.conftest import *  # noqa: F403
