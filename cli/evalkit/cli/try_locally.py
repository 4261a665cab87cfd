"""`evalkit try`."""

from pathlib import Path
from typing import Annotated

import typer

from evalkit.cli.commands import command, group
from evalkit.cli.registered import key_from
from evalkit.cli.serve import require_server_extra
from evalkit.domain.errors import Invalid

app = group()

_OPENAI = "https://api.openai.com/v1"


@command(app, "try", example="evalkit try --model gpt-5-mini --api-key-env OPENAI_API_KEY")
def try_locally(
    data_dir: Annotated[
        Path, typer.Option(help="Holds the server's data and a copy of the sample to edit.")
    ] = Path("~/.evalkit/try"),
    model: Annotated[
        str | None, typer.Option(help="For the sample agent and the judge; by default a script.")
    ] = None,
    base_url: Annotated[
        str | None,
        typer.Option(help="The model's OpenAI-compatible endpoint; by default OpenAI's."),
    ] = None,
    api_key_env: Annotated[
        str | None, typer.Option(help="The variable that holds the model's key.")
    ] = None,
    then_exit: Annotated[bool, typer.Option("--exit", help="Stop the server afterwards.")] = False,
) -> None:
    """Start a local server and score a sample agent on it.

    The server then stays up for your own agent. Your stored login is neither read nor changed.
    """
    require_server_extra()
    from evalkit.cli.sandbox import Model, run_sandbox
    from evalkit.client.files import expanded

    if (base_url or api_key_env) and not model:
        raise Invalid("--base-url and --api-key-env need --model")
    if model and not (base_url or api_key_env):
        raise Invalid("--model needs --api-key-env, or --base-url for a model that takes no key")
    chosen = (
        Model(model, (base_url or _OPENAI).rstrip("/"), key_from(api_key_env)) if model else None
    )
    run_sandbox(expanded(data_dir).resolve(), chosen, stay=not then_exit)
