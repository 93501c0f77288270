"""The seam between what to ask and how to wait for it.

A job is a generator: it yields requests, is sent their responses, and returns a result. So each
job is written once, and a blocking client and an async client only differ in how they run one.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import update_wrapper
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeAlias, TypeVar, overload

import httpx
import orjson

from curvesmith.client.encoding import encode
from curvesmith.client.errors import error_in

T = TypeVar("T")
P = ParamSpec("P")
Json: TypeAlias = dict[str, Any]

_PIECE = 1 << 20


@dataclass(frozen=True)
class Request:
    path: str
    body: Mapping[str, Any] | None = None  # sent as JSON, or as form fields beside `file`
    file: bytes | None = None
    context: str = ""  # added to the detail of an error

    def build(self, http: httpx.Client | httpx.AsyncClient) -> httpx.Request:
        if self.body is None:
            return http.build_request("GET", self.path)
        if self.file is None:
            headers = {"content-type": "application/json"}
            built = http.build_request("POST", self.path, content=encode(self.body), headers=headers)
        else:
            built = http.build_request(
                "POST", self.path, data=self.body, files={"file": ("table", self.file)}
            )
        built.stream = _Pieces(built.read())
        return built


@dataclass(frozen=True)
class _Pieces(httpx.SyncByteStream, httpx.AsyncByteStream):
    """httpx copies what is left of a piece after every send, so one large piece takes quadratic time."""

    body: bytes

    def __iter__(self) -> Iterator[bytes]:
        return (self.body[start : start + _PIECE] for start in range(0, len(self.body), _PIECE))

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for piece in self:
            yield piece


@dataclass(frozen=True)
class Round:
    """Requests that may run at the same time. `on_reply` is told the index of each that succeeds."""

    requests: Sequence[Request]
    on_reply: Callable[[int], None] = field(default=lambda index: None)


Job: TypeAlias = Generator[Round, list[httpx.Response], T]


def ask(request: Request) -> Job[Json]:
    (response,) = yield Round([request])
    return document_in(response)


def document_in(response: httpx.Response) -> Json:
    try:
        document: Json = orjson.loads(response.content)
    except orjson.JSONDecodeError:
        raise error_in(response) from None
    return document


class Blocking(Protocol):
    def run(self, job: Job[T]) -> T: ...


class Awaiting(Protocol):
    async def run(self, job: Job[T]) -> T: ...


Runner = TypeVar("Runner", bound=Blocking | Awaiting, covariant=True)


class HasClient(Protocol[Runner]):
    @property
    def client(self) -> Runner: ...


class remote(Generic[P, T]):
    """Makes a job a method of a result: blocking or awaitable, as the client that made the result is."""

    def __init__(self, plan: Callable[Concatenate[Any, P], Job[T]]) -> None:
        self._plan = plan

    @overload
    def __get__(self, owner: HasClient[Awaiting], kind: type) -> Callable[P, Awaitable[T]]: ...
    @overload
    def __get__(self, owner: HasClient[Blocking], kind: type) -> Callable[P, T]: ...
    def __get__(self, owner: Any, kind: type) -> Any:
        if owner is None:
            return self._plan
        plan = MethodType(self._plan, owner)
        return update_wrapper(lambda *args, **kwargs: owner.client.run(plan(*args, **kwargs)), plan)
