"""Deciding which functions to rewrite, and calling them."""

import functools
import importlib.util  # noqa: F401  (malt uses it without importing it)
import inspect
import sys
import types
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from malt.core import converter
from malt.impl import api
from malt.operators import function_wrappers, py_builtins
from malt.pyct import errors

from jtf.runtime.autograph import expressions, statements
from jtf.runtime.tracing import original_lines

_LIBRARIES = sys.stdlib_module_names | {
    "jtf", "malt", "jax", "jaxlib", "numpy", "scipy", "pandas", "matplotlib", "PIL", "absl",
    "google", "pytest", "_pytest",
}  # fmt: skip
_NEED_CALLER = {
    super: py_builtins.super_in_original_context,
    eval: py_builtins.eval_in_original_context,
    locals: lambda _, args, scope: py_builtins.locals_in_original_context(scope),
    globals: lambda _, args, scope: py_builtins.globals_in_original_context(scope),
}
_OPTIONS = converter.ConversionOptions(recursive=True, optional_features=None)

_enabled = ContextVar("autograph_enabled", default=True)
_unconvertible: set[types.CodeType] = set()
_mapped: set[str] = set()


class _FunctionScope(function_wrappers.FunctionScope):
    ret = statements.checked_result


class _Transpiler(api.PyToPy):
    def get_extra_locals(self) -> dict[str, Any]:
        names = super().get_extra_locals()
        vars(names["ag__"]).update(
            FunctionScope=_FunctionScope,
            converted_call=_converted_call,
            if_stmt=statements.if_stmt,
            while_stmt=statements.while_stmt,
            for_stmt=statements.for_stmt,
            if_exp=expressions.if_exp,
            and_=expressions.and_,
            or_=expressions.or_,
            not_=expressions.not_,
        )
        return names


_transpiler = _Transpiler()


def converted(f: Any) -> Any:
    """The callable with its control flow rewritten, or as it is if it is no user's source."""
    if isinstance(f, functools.partial):
        return functools.partial(converted(f.func), *f.args, **f.keywords)
    if inspect.ismethod(f):
        function = converted(f.__func__)
        return f if function is f.__func__ else types.MethodType(function, f.__self__)
    if not inspect.isfunction(f):
        call = inspect.getattr_static(type(f), "__call__", None)
        is_object = inspect.isfunction(call) and not isinstance(f, type)
        return converted(types.MethodType(call, f)) if is_object else f
    if _enabled.get() and _is_users(f):
        return _rewritten(f)
    return f


def _is_users(f: types.FunctionType) -> bool:
    package = f.__globals__.get("__name__", "").partition(".")[0]
    return not (
        (package in _LIBRARIES and package != "__main__")
        or hasattr(f, "autograph_info__")
        or f.__code__ in _unconvertible
        or f.__code__.co_filename in _mapped
        or inspect.isgeneratorfunction(f)
    )


def _rewritten(f: types.FunctionType) -> Callable[..., Any]:
    try:
        function, _, source_map = _transpiler.transform(f, converter.ProgramContext(_OPTIONS))
    except Exception as error:  # As it is, it still works, or fails clearly on a tensor's bool.
        _unconvertible.add(f.__code__)
        if not isinstance(error, errors.InaccessibleSourceCodeError) and f.__name__ != "<lambda>":
            warnings.warn(f"AutoGraph will run {f.__qualname__} as it is: {error}", stacklevel=2)
        return f
    if function.__code__.co_filename not in _mapped:
        _mapped.add(function.__code__.co_filename)
        for line, origin in source_map.items():
            original_lines[line.filename, line.lineno] = origin.loc.filename, origin.loc.lineno
    return function


def _converted_call(f: Any, args: Any, kwargs: Any, scope: Any = None) -> Any:
    if isinstance(f, types.BuiltinFunctionType | type):
        if f in _NEED_CALLER:
            return _NEED_CALLER[f](f, args, scope)
        return expressions.call_builtin(f, args, kwargs or {})
    return converted(f)(*args, **(kwargs or {}))


def do_not_convert(func: Callable[..., Any] | None = None) -> Any:
    """Decorates a function so that neither it nor what it calls is rewritten."""
    if func is None:
        return do_not_convert

    @functools.wraps(func)
    def unconverted(*args: Any, **kwargs: Any) -> Any:
        token = _enabled.set(False)
        try:
            return func(*args, **kwargs)
        finally:
            _enabled.reset(token)

    return unconverted
