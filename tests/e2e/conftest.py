import pytest

pytest.register_assert_rewrite("fixtures")

from fixtures import api, daemon, own_daemon, scratch, session, store, world  # noqa: E402, F401
