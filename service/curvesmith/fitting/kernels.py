"""Compiles the inner loops, which are plain Python functions, with numba.

A kernel's annotations are its one signature. Kernels are compiled one by one and call each other by address,
as C functions do: numba would otherwise optimise every callee again inside each of its callers. They never
raise or check an index, and a signal cannot interrupt them, so each call does a bounded amount of work.
"""

# mypy: disable-error-code="no-untyped-call,call-overload,import-untyped"

import hashlib
import importlib
import os
import pkgutil
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, ParamSpec, TypeAlias, TypeVar, cast, get_args, get_origin, get_type_hints

import numba
import numpy as np
import platformdirs
from llvmlite import binding
from numba import types
from numba.core import caching, cgutils
from numba.core.typing.templates import make_concrete_template
from numba.extending import lower_builtin

from curvesmith.fitting.arrays import Flags, Floats, Ints
from curvesmith.fitting.references import by_reference

# Arrays are contiguous, in C's order. `contiguous` makes them so.
Vector: TypeAlias = Annotated[Floats, types.Array(types.float64, 1, "C")]
Matrix: TypeAlias = Annotated[Floats, types.Array(types.float64, 2, "C")]
Tensor: TypeAlias = Annotated[Floats, types.Array(types.float64, 3, "C")]
IntVector: TypeAlias = Annotated[Ints, types.Array(types.intp, 1, "C")]
IntMatrix: TypeAlias = Annotated[Ints, types.Array(types.intp, 2, "C")]
FlagVector: TypeAlias = Annotated[Flags, types.Array(types.boolean, 1, "C")]
FlagMatrix: TypeAlias = Annotated[Flags, types.Array(types.boolean, 2, "C")]

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_SCALARS = {float: types.float64, int: types.intp, bool: types.boolean, type(None): types.none}
# Dividing by zero gives infinity or NaN, which the search inspects. Nothing that assumes them away is set.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}
_REORDERED_SUMS = {"reassoc", "contract"}
_CACHE_VARIABLE = "CURVESMITH_CACHE_DIR"
_CONVENTION = 2  # raise it when kernels are compiled or called in another way, to leave old caches behind
_KERNELS: list["Kernel"] = []
_loading = threading.RLock()


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For calls from Python and from kernels. It may allocate arrays."""
    return cast(Callable[Arguments, Result], Kernel(function))


def subroutine(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For calls from kernels alone.

    It spends no time counting references, so it cannot make or return arrays.
    """
    return cast(Callable[Arguments, Result], Kernel(function, no_cpython_wrapper=True, _nrt=False))


def inline(function: Callable[Arguments, Result], **options: Any) -> Callable[Arguments, Result]:
    """A few lines that are copied into their callers, where loops around them can be vectorised.

    Like a subroutine it counts no references, so it must not return an array.
    """
    compiled = numba.njit(no_cpython_wrapper=True, forceinline=True, _nrt=False, **_OPTIONS, **options)
    return cast(Callable[Arguments, Result], compiled(function))


def reduction(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """As `inline`, for a sum whose terms may be added in any order, which lets it use vector lanes."""
    return inline(function, fastmath=_REORDERED_SUMS)


def contiguous(values: Floats) -> Floats:
    """`values` as a kernel takes them; a copy only if they are strided or read-only."""
    return values if values.flags.carray else np.array(values, order="C")


def numba_type(annotation: Any) -> Any:
    """Of a scalar, an array alias above, or a tuple or NamedTuple of those."""
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    if hasattr(annotation, "__metadata__"):
        return annotation.__metadata__[0]
    if get_origin(annotation) is tuple:
        return types.BaseTuple.from_types([numba_type(each) for each in get_args(annotation)])
    fields = get_type_hints(annotation, include_extras=True).values()
    return types.BaseTuple.from_types([numba_type(field) for field in fields], annotation)


class Kernel:
    """A function that is compiled, or read from the cache, when it is first needed."""

    def __init__(self, function: Any, **options: Any) -> None:
        self.function, self._options = function, _OPTIONS | options
        self.symbol = f"{function.__module__}.{function.__name__}"
        hints = {name: numba_type(hint) for name, hint in get_type_hints(function, None, None, True).items()}
        result, is_subroutine = hints.pop("return"), "no_cpython_wrapper" in options
        self.signature = result(*(by_reference(kind) if is_subroutine else kind for kind in hints.values()))
        self._call: Callable[..., Any] = self._first_call
        self._numba_type_ = types.Function(make_concrete_template(self.symbol, self, [self.signature]))
        lower_builtin(self, *self.signature.args)(self._lower_call)
        _KERNELS.append(self)

    def __call__(self, *arguments: Any) -> Any:
        return self._call(*arguments)

    def load(self) -> None:
        with _loading:
            if self._call == self._first_call:
                for callee in _globals_used(self.function):
                    if isinstance(callee, Kernel):
                        callee.load()
                dispatcher = numba.njit(**self._options)(self.function)
                dispatcher._cache = self._cache
                dispatcher.compile(self.signature)
                dispatcher.disable_compile()
                (compiled,) = dispatcher.overloads.values()
                address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
                binding.add_symbol(self.symbol, address)
                self._call = dispatcher

    @property
    def is_cached(self) -> bool:
        return any(Path(self._cache.cache_path).glob(f"*{self._cache._impl.locator.digest}*.nbc"))

    @cached_property
    def _cache(self) -> Any:
        return _Cache(self.function)

    def _first_call(self, *arguments: Any) -> Any:
        if not self.is_cached:
            load()
        self.load()
        return self._call(*arguments)

    def _lower_call(self, context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        convention, result = context.call_conv, signature.return_type
        prototype = convention.get_function_type(result, signature.args)
        callee = cgutils.get_or_insert_function(builder.module, prototype, self.symbol)
        status, value = convention.call_function(builder, callee, result, signature.args, arguments)
        with cgutils.if_unlikely(builder, status.is_error):  # memory has run out
            convention.return_status_propagate(builder, status)
        return value


def load() -> None:
    """Have every kernel ready. Compiling happens once for each installation and kind of processor."""
    kernels = _every_kernel()
    with _loading:
        missing = [each for each in kernels if not each.is_cached]
        if missing:
            print("Curvesmith is compiling its numerical kernels. This happens once.", file=sys.stderr)
        if len(missing) > 1 and (os.cpu_count() or 1) > 1 and os.access(_cache_folder(), os.W_OK):
            # A second process works from the other end of the list, and the two meet in the cache.
            with subprocess.Popen([sys.executable, "-c", f"import {__name__} as k; k._load_backwards()"]):
                for each in missing:
                    each.load()
        for each in kernels:
            each.load()


def _load_backwards() -> None:
    for each in reversed(_every_kernel()):
        if not each.is_cached:
            each.load()


def _every_kernel() -> list[Kernel]:
    for module in pkgutil.walk_packages([str(Path(__file__).parent)], f"{__package__}."):
        importlib.import_module(module.name)
    return sorted(_KERNELS, key=lambda each: each.symbol)


def _cache_folder() -> Path:
    folder = Path(os.environ.get(_CACHE_VARIABLE) or platformdirs.user_cache_dir("curvesmith"))
    with suppress(OSError):  # with nowhere to write, each start compiles anew
        folder.mkdir(parents=True, exist_ok=True)
    return folder


def _globals_used(function: Any) -> Iterator[Any]:
    """What a function names outside itself, and what the inline functions among those name."""
    for name in function.__code__.co_names:
        if name in function.__globals__:
            yield (value := function.__globals__[name])
            if hasattr(value, "py_func"):
                yield from _globals_used(value.py_func)


def _fingerprint(value: Any) -> str:
    """All of a function, or of something that it names, that shapes the machine code."""
    if isinstance(value, Kernel):
        return f"{value.symbol} {value.signature}"
    value = getattr(value, "py_func", None) or getattr(value, "__wrapped__", value)
    if code := getattr(value, "__code__", None):
        constants = [constant for constant in code.co_consts if not hasattr(constant, "co_code")]
        return repr((value.__module__, code.co_code, constants, code.co_names))  # loading imports the module
    if hasattr(value, "_fields"):
        return repr(
            [(name, str(numba_type(hint))) for name, hint in get_type_hints(value, None, None, True).items()]
        )
    return getattr(value, "__name__", None) or repr(getattr(value, "tolist", lambda: value)())


@cache
def _machine() -> str:
    processor = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    return f"{sys.version} {numba.__version__} {processor}"


class _Locator(caching._CacheLocator):
    """Files are named by content: numba's own rule does not notice a change in another file."""

    def __init__(self, function: Any) -> None:
        hints = get_type_hints(function, None, None, True).values()
        used = [function, *_globals_used(function), *(hint for hint in hints if hasattr(hint, "_fields"))]
        facts = [
            _CONVENTION,
            *map(_fingerprint, used),
            *(str(numba_type(hint)) for hint in hints),
            _machine(),
        ]
        self.digest = hashlib.sha256(repr(facts).encode()).hexdigest()[:20]

    @classmethod
    def from_function(cls, py_func: Any, py_file: str) -> "_Locator":
        return cls(py_func)

    def get_cache_path(self) -> str:
        return str(_cache_folder())

    def get_source_stamp(self) -> str:
        return self.digest

    def get_disambiguator(self) -> str:
        return self.digest


class _CacheImplementation(caching.CompileResultCacheImpl):
    _locator_classes: Any = (_Locator,)


class _Cache(caching.FunctionCache):
    _impl_class = _CacheImplementation

    def save_overload(self, sig: Any, data: Any) -> None:
        if os.access(self.cache_path, os.W_OK):
            super().save_overload(sig, data)
