import pytest

pytest.register_assert_rewrite("harness")

from harness import FASHION_MNIST, convoy, make_shards, succeed  # noqa: E402


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """240 training and 50 validation images of 12x10, in 6 classes."""
    return make_shards(tmp_path_factory.mktemp("small"))


@pytest.fixture(scope="session")
def fashion(tmp_path_factory):
    if not FASHION_MNIST.is_dir():
        pytest.skip("needs Debian's package dataset-fashion-mnist")
    shards = tmp_path_factory.mktemp("fashion")
    succeed(convoy("pack", FASHION_MNIST, shards))
    return shards


def pytest_sessionfinish(session, exitstatus):
    """ctest sees a file as one test, which must not count as passed if any of it was skipped."""
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        session.exitstatus = 77
