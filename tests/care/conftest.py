import pytest

from tests.support.cli import Cli


@pytest.fixture
def shell(monkeypatch):
    """Runs `evalkit admin` with a server's settings. The first argument is a method of `Cli`."""

    def run(method, server, *arguments, **options):
        with monkeypatch.context() as patch:
            for name, value in server.environment.items():
                patch.setenv(name, value)
            command = ("admin", *arguments, "--data-dir", server.data_dir)
            return getattr(Cli(), method)(*command, **options)

    return run
