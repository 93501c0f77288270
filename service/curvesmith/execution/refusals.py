"""Ways in which a sound request can fail for want of a place to run."""

from curvesmith.fitting.errors import FitError


class Overloaded(FitError):
    code = "overloaded"


class WorkerLost(FitError):
    code = "worker_lost"


class InternalError(FitError):
    code = "internal_error"

    @classmethod
    def of(cls, request_id: str) -> "InternalError":
        return cls(f"This is a fault in the service. Please report it, quoting the request id {request_id}.")
