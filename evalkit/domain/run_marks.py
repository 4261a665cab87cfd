"""Span attributes that evalkit reserves. Every mapping reads them, ahead of its own rules."""

SESSION_ID = "evalkit.session_id"
"""On the span that the SDK opens around a task: the run's session."""

SOURCE = "evalkit.source"
"""Beside it: why the run happened. A session without it is an app run until it is claimed."""

APP, EVAL, DRY_RUN = "app", "eval", "dry_run"
SETUP = "setup"
"""The source of a session that only creates agents. No span states it."""

TRAJECTORY = "evalkit.atif"
"""A whole ATIF document, on a span whose source is `IMPORTED`. Its session is an app run."""

IMPORTED = "atif"
