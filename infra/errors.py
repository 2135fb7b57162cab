"""Errors whose messages are written for a client, or for whoever runs a command."""

import math
from typing import Any


class Refusal(Exception):
    """The base of errors that refuse a request. The message is safe to show and to log."""

    code = "REFUSED"

    def __init__(
        self,
        message: str,
        *,
        code: str | None = None,
        field: str | None = None,
        details: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or self.code
        self.field = field
        self.details = details


class Invalid(Refusal):
    code = "VALIDATION_ERROR"

    @classmethod
    def at(cls, part: str, name: str | None, message: str) -> "Invalid":
        """Return an error for one fault in a `part` of the request, such as its body or query.

        `name` is the value at fault, or None if the fault is in the part as a whole.
        """
        return cls.of(part, [(name, message)])

    @classmethod
    def of(cls, part: str, faults: list[tuple[str | None, str]]) -> "Invalid":
        """Return an error for several faults in one part, each a name and a message as in `at`."""
        by_name: dict[str, list[str]] = {}
        for name, message in faults:
            if name:
                by_name.setdefault(name, []).append(message)
        return cls(
            "; ".join(f"{name}: {message}" if name else message for name, message in faults),
            field=part,
            details={"formErrors": [m for name, m in faults if not name], "fieldErrors": by_name},
        )


class Unauthenticated(Refusal):
    code = "AUTH_REQUIRED"


class Forbidden(Refusal):
    code = "FORBIDDEN"


class NotFound(Refusal):
    code = "NOT_FOUND"


class Conflict(Refusal):
    code = "CONFLICT"


class Gone(Refusal):
    code = "GONE"


class TooLarge(Refusal):
    code = "PAYLOAD_TOO_LARGE"


class Unsatisfiable(Refusal):
    code = "RANGE_NOT_SATISFIABLE"

    def __init__(self, size: int) -> None:
        super().__init__(f"The range begins past the file's {size:,} bytes.")
        self.size = size


class Unprocessable(Refusal):
    """A request that is well formed, but whose content is not accepted."""


class RateLimited(Refusal):
    code = "RATE_LIMITED"

    def __init__(self, limit: str, seconds_left: float) -> None:
        self.limit, self.retry_after = limit, max(1, math.ceil(seconds_left))
        super().__init__(
            f"Too many requests for the limit {limit}. Try again in {self.retry_after} s."
        )


class BadGateway(Refusal):
    """The failure of an outside service that the request depends on, such as an SSH host."""

    code = "BAD_GATEWAY"


class Unavailable(Refusal):
    """A temporary failure. Nothing is wrong with the request, and it may work later."""

    code = "UNAVAILABLE"


class Overloaded(Unavailable):
    code = "OVERLOADED"


class SetupError(Exception):
    """A problem with the host, the settings or the store that keeps a command from running.

    Its message is one line that tells the operator why.
    """
