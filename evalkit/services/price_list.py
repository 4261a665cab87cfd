"""The prices that admins set."""

from sqlalchemy import delete, select

from evalkit.domain.errors import Invalid, NotFound
from evalkit.rpc.v1 import prices_pb2 as pb
from evalkit.rpc.v1.options_pb2 import Empty
from evalkit.services.callers import Caller
from evalkit.storage.database import Database
from evalkit.storage.tables.prices import prices

_RATES = ("input", "output", "cached_input", "cache_write")
_MAX_NAME = 200


class PriceService:
    def __init__(self, database: Database) -> None:
        self._database = database

    def list_prices(self, request: Empty, caller: Caller) -> pb.ListPricesResponse:
        with self._database.read() as connection:
            rows = connection.execute(select(prices).order_by(prices.c.model)).mappings()
            return pb.ListPricesResponse(prices=[pb.Price(**row) for row in rows])

    def set_price(self, request: pb.Price, caller: Caller) -> pb.Price:
        request.model = request.model.strip().lower()
        if not 0 < len(request.model) <= _MAX_NAME:
            raise Invalid(f"a model's name has from 1 to {_MAX_NAME} characters")
        rates = {
            name: getattr(request, name) if request.HasField(name) else None for name in _RATES
        }
        if rates["input"] is None or rates["output"] is None:
            raise Invalid("a price needs both input and output")
        if not all(0 <= (rate or 0) <= 1e6 for rate in rates.values()):
            raise Invalid("a price is from 0 to 1,000,000 US dollars for a million tokens")
        statement = self._database.insert(prices).values(model=request.model, **rates)
        with self._database.write() as connection:
            connection.execute(
                statement.on_conflict_do_update(index_elements=["model"], set_=rates)
            )
        return request

    def remove_price(self, request: pb.RemovePriceRequest, caller: Caller) -> pb.Price:
        statement = delete(prices).where(prices.c.model == request.model.strip().lower())
        with self._database.write() as connection:
            row = connection.execute(statement.returning(prices)).mappings().first()
        if row is None:
            raise NotFound(f'no price is set for "{request.model}"; see `evalkit prices list`')
        return pb.Price(**row)
