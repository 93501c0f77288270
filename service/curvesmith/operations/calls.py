"""What crosses the seam between a route and wherever its work runs."""

from dataclasses import dataclass

JSON = "application/json"


@dataclass(frozen=True)
class Call:
    operation: str  # a route's path, or the name of an inner step that no route reaches
    body: bytes | memoryview = b""
    content_type: str = JSON
    parts: tuple[bytes, ...] = ()  # for a join: the bodies that the parts of a Split returned


@dataclass(frozen=True)
class Reply:
    body: bytes
    status: int = 200
    media_type: str = JSON


@dataclass(frozen=True)
class Split:
    """Work that can spread. Perform the parts anywhere, then `join` with their bodies, in order.

    A part that does not answer 200 is the answer to the whole.
    """

    parts: tuple[Call, ...]
    join: Call
