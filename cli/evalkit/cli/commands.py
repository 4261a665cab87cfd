"""What every command shares: `--json`, error messages and exit codes."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from evalkit.cli import output
from evalkit.domain.errors import EvalkitError

if TYPE_CHECKING:
    from evalkit.client.api import Api

CHECK_FAILED, COULD_NOT_RUN, INTERRUPTED = 1, 2, 130

F = TypeVar("F", bound=Callable[..., None])

AgentArgument = Annotated[str, typer.Argument(help="NAME or NAME@WORKSPACE.")]

_JSON_OPTION = inspect.Parameter(
    "as_json",
    inspect.Parameter.KEYWORD_ONLY,
    default=False,
    annotation=Annotated[bool, typer.Option("--json", help="Print one JSON document.")],
)


def group(help: str = "") -> typer.Typer:
    return typer.Typer(
        help=help or None,
        short_help=help or None,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def command(app: typer.Typer, name: str, example: str) -> Callable[[F], F]:
    """Register a command. It reports through `output.result`, and refuses with an EvalkitError."""

    def register(function: F) -> F:
        @functools.wraps(function)
        def run(as_json: bool, **arguments: Any) -> None:
            output.use_json(as_json)
            try:
                function(**arguments)
            except BrokenPipeError:
                raise
            except (EvalkitError, OSError) as error:
                output.error(error)
                raise typer.Exit(COULD_NOT_RUN) from None
            except KeyboardInterrupt:
                raise typer.Exit(INTERRUPTED) from None

        signature = inspect.signature(function)
        parameters = [*signature.parameters.values(), _JSON_OPTION]
        run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in parameters}
        # Left to itself, a list of commands cuts each summary off at the terminal's edge.
        summary = " ".join((function.__doc__ or "").partition("\n\n")[0].split())
        app.command(name, short_help=summary, epilog=f"\b\nExample:\n  {example}")(run)
        return function

    return register


def connect() -> "Api":
    """The logged-in client, for use in a `with` block."""
    from evalkit.client.api import Api

    return Api()
