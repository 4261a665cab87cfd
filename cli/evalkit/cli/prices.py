"""`evalkit prices`."""

from typing import Annotated

import typer

from evalkit.cli import output
from evalkit.cli.commands import command, connect, group
from evalkit.client.routes import path
from evalkit.domain.terminal import table

app = group("Price private models, in US dollars for a million tokens.")

Model = Annotated[str, typer.Argument(help="As spans name it; * stands for any text.")]


@command(app, "set", example="evalkit prices set 'support-llm-*' --input 0.4 --output 1.6")
def set_price(
    model: Model,
    input_price: Annotated[float, typer.Option("--input", help="For input tokens.")],
    output_price: Annotated[float, typer.Option("--output", help="For output tokens.")],
    cached_input: Annotated[float | None, typer.Option(help="By default as --input.")] = None,
    cache_write: Annotated[float | None, typer.Option(help="By default as --input.")] = None,
) -> None:
    """Set a model's price (admins only). Stored runs are priced again in the background."""
    body = {"input": input_price, "output": output_price}
    with connect() as api:
        price = api.put(
            path("/api/prices/{}", model),
            body | {"cached_input": cached_input, "cache_write": cache_write},
        )
    output.result(price, f"Set the price of {price['model']}.")


@command(app, "list", example="evalkit prices list")
def list_prices() -> None:
    """List the prices that admins have set."""
    with connect() as api:
        reply = api.get("/api/prices")
    header = ("MODEL", "INPUT", "OUTPUT", "CACHED INPUT", "CACHE WRITE")
    rows = [list(price.values()) for price in reply["prices"]]
    empty = "No prices are set. Public models have built-in prices."
    output.result(reply, table(header, rows) if rows else empty)


@command(app, "remove", example="evalkit prices remove 'support-llm-*'")
def remove(model: Model) -> None:
    """Remove a model's price (admins only)."""
    with connect() as api:
        price = api.delete(path("/api/prices/{}", model))
    output.result(price, f"Removed the price of {price['model']}.")
