"""How the parts reach each other: on loopback within one server, and over TLS otherwise."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from evalkit.domain.errors import Unavailable
from evalkit.rpc.host import Host
from evalkit.server.settings import Settings

if TYPE_CHECKING:
    from google.protobuf.descriptor import ServiceDescriptor

    from evalkit.rpc.tls import InternalTls
    from evalkit.storage.database import Database


def internal_tls(settings: Settings) -> "InternalTls | None":
    if not settings.split:
        return None
    from evalkit.rpc.tls import InternalTls

    return InternalTls(settings.key_for("internal TLS"))


def start_host(
    settings: Settings,
    database: "Database",
    services: "Mapping[ServiceDescriptor, object]",
    part: str,
    threads: int = 32,
) -> Host:
    from evalkit.services.callers import authenticate

    callers, tls = partial(authenticate, database), internal_tls(settings)
    address = settings.address(getattr(settings, f"{part}_port")) if tls else "127.0.0.1:0"
    try:
        return Host(services, callers, settings.internal_secret, threads, address, tls)
    except RuntimeError:
        raise Unavailable(
            f"cannot listen on {address}; stop what is using it, or choose another port with "
            f"EVALKIT_INTERNAL_{part.upper()}_PORT"
        ) from None
