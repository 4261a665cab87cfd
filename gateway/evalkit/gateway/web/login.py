"""Logging in and out. The cookie holds an ordinary login token."""

import time

from starlette.responses import JSONResponse, RedirectResponse, Response

from evalkit.domain import times
from evalkit.domain.errors import Throttled, Unauthenticated
from evalkit.gateway.web import protection
from evalkit.gateway.web.visit import Visit


async def form(visit: Visit) -> Response:
    destination = protection.own_path(visit.query.get("next", ""))
    if visit.user:
        return RedirectResponse(destination, 303)
    return await visit.render("login.html", destination=destination, username="", refusal=None)


async def log_in(visit: Visit) -> Response:
    sent = await visit.form()
    username, password, wanted = (sent.get(n, [""])[0] for n in ("username", "password", "next"))
    destination = protection.own_path(wanted)
    try:
        login = await visit.call("Login", username=username.strip(), password=password)
    except (Unauthenticated, Throttled) as refusal:
        return await visit.render(
            "login.html", destination=destination, username=username, refusal=refusal
        )
    response = RedirectResponse(destination, 303)
    response.set_cookie(
        protection.COOKIE,
        login["token"],
        max_age=(times.from_iso(login["expires_at"]) - time.time_ns()) // times.SECOND,
        # The browser knows of TLS that a proxy ended.
        secure=visit.request.headers.get("origin", visit.origin).startswith("https:"),
        httponly=True,
        samesite="lax",
    )
    return response


async def log_out(visit: Visit) -> Response:
    await visit.call("Logout", token=visit.token)
    response = JSONResponse({})
    response.delete_cookie(protection.COOKIE)
    return response
