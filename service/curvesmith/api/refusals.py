"""Ways in which a request can be wrong before any operation sees it."""

from curvesmith.fitting.errors import FitError, suggestion
from curvesmith.operations.routes import ROUTES


class Unauthorized(FitError):
    code = "unauthorized"


class NotFound(FitError):
    code = "not_found"

    @classmethod
    def of(cls, path: str) -> "NotFound":
        return cls(f"There is nothing at this path; /docs lists the routes.{suggestion(path, ROUTES)}")


class MethodNotAllowed(FitError):
    code = "method_not_allowed"

    @classmethod
    def of(cls, allowed: str) -> "MethodNotAllowed":
        return cls(f"This route takes {allowed}; /docs has an example.")


class RequestTimeout(FitError):
    code = "request_timeout"


class TooLarge(FitError):
    code = "too_large"


class UnsupportedMediaType(FitError):
    code = "unsupported_media_type"
