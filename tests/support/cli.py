"""Runs the CLI in the test's own process, which is far quicker than starting Python each time."""

import json

from typer.testing import CliRunner

from evalkit.cli.main import app


class Cli:
    def run(self, *arguments, stdin=None, token=None):
        """The result has `exit_code`, `stdout` and `stderr`. A traceback fails the test."""
        return CliRunner().invoke(
            app,
            [str(argument) for argument in arguments],
            input=stdin,
            env={"EVALKIT_TOKEN": token} if token else None,
            catch_exceptions=False,
            prog_name="evalkit",
        )

    def text(self, *arguments, **options):
        """What a command that must succeed prints."""
        result = self.run(*arguments, **options)
        assert result.exit_code == 0, result.output
        return result.stdout

    def json(self, *arguments, **options):
        return json.loads(self.text(*arguments, "--json", **options))

    def error(self, *arguments, **options):
        """The message of a command that must refuse to run."""
        result = self.run(*arguments, **options)
        assert result.exit_code == 2, result.output
        return result.stderr.strip().removeprefix("error: ")
