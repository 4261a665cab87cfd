"""Errors that users read. Each message names the cause and, where there is one, the mend."""


class EvalkitError(Exception):
    """An expected failure, shown as its message with no traceback."""

    status = 500
    """The HTTP status that carries it."""


class Invalid(EvalkitError):
    status = 400


class Unauthenticated(EvalkitError):
    status = 401


class Forbidden(EvalkitError):
    status = 403


class NotFound(EvalkitError):
    status = 404


class Conflict(EvalkitError):
    status = 409


class TooLarge(EvalkitError):
    status = 413


class Unsupported(EvalkitError):
    """The body's media type or compression is not one that we read."""

    status = 415


class Throttled(EvalkitError):
    status = 429


class Unavailable(EvalkitError):
    """A passing fault: the same call may succeed later."""

    status = 503


_BY_STATUS = {error.status: error for error in EvalkitError.__subclasses__()}


def error_for(status: int, message: str) -> EvalkitError:
    return _BY_STATUS.get(status, EvalkitError)(message)
