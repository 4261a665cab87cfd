"""Passes an end user's rating and comment on to evalkit."""

import asyncio

from evalkit.client.api import Api
from evalkit.domain.errors import Invalid


def send_feedback(
    session_id: str,
    *,
    rating: float | None = None,
    comment: str | None = None,
    user: str | None = None,
    key: str | None = None,
    agent: str | None = None,
) -> None:
    """Attach feedback to a session, whether or not its spans have arrived. Returns once stored.

    `rating` is from 0 to 1, or True or False for thumbs. `key` says what it is about, such as a
    message's id. A later call with the same `user` and `key` replaces whichever of the rating and
    the comment it gives. `agent` is needed with a login, and not with an agent token.
    """
    if rating is not None and not (isinstance(rating, int | float) and 0 <= rating <= 1):
        raise Invalid(f"a rating is True, False or a number from 0 to 1, not {rating!r}")
    # Applications often hold their ids as numbers or UUIDs.
    texts = {"session_id": session_id, "comment": comment, "user": user, "key": key, "agent": agent}
    body = {name: str(text) for name, text in texts.items() if text is not None}
    with Api() as api:
        api.post("/api/feedback", {**body, "rating": None if rating is None else float(rating)})


async def asend_feedback(
    session_id: str,
    *,
    rating: float | None = None,
    comment: str | None = None,
    user: str | None = None,
    key: str | None = None,
    agent: str | None = None,
) -> None:
    """`send_feedback`, without blocking the event loop."""
    await asyncio.to_thread(
        send_feedback, session_id, rating=rating, comment=comment, user=user, key=key, agent=agent
    )
