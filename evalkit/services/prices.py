"""What a model call cost: by an admin's price, the sender's own figure, or genai-prices."""

import bisect
import re
import zlib
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

import genai_prices
from genai_prices import Usage, calc_price
from genai_prices.types import ModelInfo, ModelPrice, TieredPrices
from sqlalchemy import Connection, select

from evalkit.domain.times import to_datetime
from evalkit.storage.database import run_prepared
from evalkit.storage.tables.prices import prices

# They run open models on the user's own machines, where a hosted price would be wrong.
_SELF_HOSTED = ("ollama", "vllm", "llama.cpp", "llamacpp", "lmstudio", "lm_studio")
# Ollama's names end in a size, as "qwen3:8b" does, and it is often called through OpenAI's client.
_LOCAL_TAG = re.compile(r":(?:latest|[\d.x]+b\b[\w.-]*)$")
_SET_PRICES = select(prices).order_by(prices.c.model)


class _Rates(NamedTuple):
    """US dollars for one call, and for one token of each kind."""

    call: float
    input: float
    output: float
    cached_input: float
    cache_write: float


class _Tariff:
    """One of genai-prices' prices, as rates.

    Its own calculation takes longer than storing a span. Within a tier that calculation is linear,
    so asking it about a few usages gives the rates.
    """

    def __init__(self, price: ModelPrice) -> None:
        self.price = price
        tiered = [value for value in vars(price).values() if isinstance(value, TieredPrices)]
        self._starts = sorted({tier.start for value in tiered for tier in value.tiers})
        self._tiers = [self._rates_at(start + 1) for start in (0, *self._starts)]

    def rates(self, prompt_tokens: int) -> _Rates:
        return self._tiers[bisect.bisect_left(self._starts, prompt_tokens)]

    def _rates_at(self, prompt_tokens: int) -> _Rates:
        base, *others = [
            self.price.calc_price(Usage(**({"input_tokens": prompt_tokens} | more)))["total_price"]
            for more in (
                {},
                {"input_tokens": prompt_tokens + 1},
                {"output_tokens": 1},
                {"input_tokens": prompt_tokens + 1, "cache_read_tokens": 1},
                {"input_tokens": prompt_tokens + 1, "cache_write_tokens": 1},
            )
        ]
        each = [total - base for total in others]
        return _Rates(float(base - each[0] * prompt_tokens), *map(float, each))


_tariffs: dict[int, _Tariff] = {}


@lru_cache(maxsize=4096)
def _public_model(model: str, provider: str) -> ModelInfo | None:
    if provider.startswith(_SELF_HOSTED) or model.startswith(_SELF_HOSTED):
        return None
    if _LOCAL_TAG.search(model):
        return None
    # Gateways put the provider before the name, and send a provider of their own.
    prefix, _, rest = model.partition("/")
    before_colon, _, after_colon = model.partition(":")
    guesses = [(model, provider), (model, provider.partition(".")[0]), (rest, prefix), (model, "")]
    # "models/gemini-2.5-flash", "openai:gpt-4o", and Bedrock's ids under a framework's name.
    guesses += [(rest, "")] if prefix == "models" else []
    guesses += [(after_colon, before_colon), (model if "." in model else "", "aws")]
    for name, provider_id in guesses:
        try:
            if name:
                return calc_price(Usage(), name, provider_id=provider_id or None).model
        except LookupError:
            continue
    return None


class Prices:
    def __init__(
        self, rows: tuple[tuple[str, float, float, float | None, float | None], ...]
    ) -> None:
        self.edition = f"{genai_prices.__version__}-{zlib.crc32(repr(rows).encode()):x}"
        """Changes whenever any price may have."""
        self._set = {
            model: _Rates(0, *((given if r is None else r) / 1e6 for r in (given, *others)))
            for model, given, *others in sorted(rows, key=lambda row: (-len(row[0]), row[0]))
        }
        self._find = lru_cache(maxsize=4096)(self._look_up)

    @staticmethod
    def load(connection: Connection) -> "Prices":
        return _prices_for(tuple(map(tuple, run_prepared(connection, _SET_PRICES))))

    def cost(
        self,
        model: str,
        provider: str,
        at: int,
        prompt_tokens: int | None,
        completion_tokens: int | None,
        cached_tokens: int | None = None,
        cache_write_tokens: int | None = None,
        reported: float | None = None,
    ) -> float | None:
        """US dollars, or None if unknown. Prompt tokens include both kinds of cached tokens."""
        rates, public = self._find(model, provider)
        # Gateways report 0 for a model that they have no price for.
        if prompt_tokens is None or completion_tokens is None or (reported and not rates):
            return reported or None
        if rates is None:
            if public is None:
                return None
            price = public.prices
            if not isinstance(price, ModelPrice):
                price = public.get_prices(to_datetime(at))
            tariff = _tariffs.get(id(price)) or _tariffs.setdefault(id(price), _Tariff(price))
            rates = tariff.rates(prompt_tokens)
        read, written = cached_tokens or 0, cache_write_tokens or 0
        call, per_input, per_output, per_read, per_written = rates
        fresh = prompt_tokens - read - written
        tokens_in = fresh * per_input + read * per_read + written * per_written
        return call + tokens_in + completion_tokens * per_output

    def _look_up(self, model: str, provider: str) -> tuple[_Rates | None, ModelInfo | None]:
        name = model.lower()
        patterns = (p for p in self._set if "*" in p and fnmatchcase(name, p))
        if rates := self._set.get(name) or self._set.get(next(patterns, "")):
            return rates, None
        return None, _public_model(name, provider.lower())


_prices_for = lru_cache(maxsize=2)(Prices)


def load_public_prices() -> None:
    """The first look-up takes a third of a second, which no export should wait for."""
    calc_price(Usage(), "gpt-4o")
