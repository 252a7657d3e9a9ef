"""What stands between a formula's operators, such as `scale(log(x_minutes))`.

formulaic would hand this text to Python's `eval`, and a formula can come from a stranger's run folder. So the
text is translated here instead, and whatever has no translation is refused before anything is computed.
"""

import ast
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS

Step: TypeAlias = Callable[[pd.DataFrame], Any]

MAX_BASIS = 20  # The largest degree, df or number of knots.

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.float_power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Invert: np.logical_not,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_OF_ONE = "abs sign sqrt square log log2 log10 log1p exp exp2 expm1 floor ceil round sin cos tanh arcsinh"
# Row by row, with the number of arguments. NumPy would take one more for an array to write into.
_FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    **{name: (getattr(np, name), 1) for name in _OF_ONE.split()},
    "minimum": (np.minimum, 2),
    "maximum": (np.maximum, 2),
    "power": (np.float_power, 2),
    "clip": (np.clip, 3),
    "where": (np.where, 3),
    "I": (lambda values: values, 1),
}
_TAKE_TEXT = (np.equal, np.not_equal, np.where, _FUNCTIONS["I"][0])
# These learn from the fitted rows, and apply what they learned to new ones.
_RESCALINGS = ("scale", "center", "standardize")
_CODINGS = ("poly", "bs", "cr", "cs", "cc", "C")
_CONTRASTS = {
    **{name: TRANSFORMS[name] for name in ("Treatment", "Sum", "Helmert", "Diff", "Poly")},
    **{
        f"contr.{name}": getattr(TRANSFORMS["contr"], name)
        for name in ("treatment", "sum", "helmert", "diff", "poly", "SAS")
    },
}


class Expression:
    """One factor of a formula. Its first call fixes the means, knots and the like that later calls use.

    `quoted` maps the placeholders in `code` to the column names that stood in back quotes. Anything that is
    not allowed is a `ValueError`.
    """

    def __init__(self, code: str, quoted: Mapping[str, str], *, is_name: bool = False) -> None:
        self.variables: set[str] = set()
        self._quoted = quoted
        if is_name:
            self._step = self._column(code)
        else:
            self._step = self._translate(ast.parse(code, mode="eval").body, outermost=True)

    def __call__(self, rows: pd.DataFrame) -> Any:
        with np.errstate(all="ignore"):
            values = self._step(rows)
        return values if hasattr(values, "__formulaic_metadata__") else _series(values, rows)

    def _column(self, name: str) -> Step:
        name = self._quoted.get(name, name)
        self.variables.add(name)
        return lambda rows: rows[name].to_numpy()

    def _translate(self, node: ast.expr, outermost: bool = False) -> Step:
        match node:
            case ast.Constant(value=int() | float() | str() as value):
                return lambda _: value
            case ast.Name() | ast.Attribute() if name := _dotted(node):
                return self._column(name)
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return self._row_by_row(_OPERATORS[type(op)], [operand])
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return self._row_by_row(_OPERATORS[type(op)], [left, right])
            case ast.Compare(left, [comparison], [right]) if type(comparison) in _OPERATORS:
                return self._row_by_row(_OPERATORS[type(comparison)], [left, right])
            case ast.Call(ast.Name("Q"), [ast.Constant(value=str() as name)], []):
                return self._column(name)
            case ast.Call(function, [_, *_]) if _dotted(function) in (*_RESCALINGS, *_CODINGS):
                return self._transform(_dotted(function), node, outermost)
            case ast.Call(function, arguments, keywords) if _bare(function) in _FUNCTIONS:
                apply, count = _FUNCTIONS[_bare(function)]
                if len(arguments) != count or keywords:
                    raise ValueError(f"{_dotted(function)} takes {count} unnamed argument(s)")
                return self._row_by_row(apply, arguments)
        allowed = ", ".join([*_RESCALINGS, *_CODINGS, *_FUNCTIONS])
        raise ValueError(
            f"{ast.unparse(node)!r} is not allowed. Use columns, arithmetic, comparisons and these: {allowed}"
        )

    def _row_by_row(self, apply: Callable[..., Any], arguments: list[ast.expr]) -> Step:
        steps = [self._translate(argument) for argument in arguments]

        def run(rows: pd.DataFrame) -> Any:
            values = [np.asarray(step(rows)) for step in steps]
            for argument, value in zip(arguments, values, strict=True):
                if value.dtype.kind not in "biuf" and apply not in _TAKE_TEXT:
                    raise ValueError(f"{ast.unparse(argument)} is text, where a number is needed")
            # As objects, a long text is held once and not once per row.
            return apply(*(value.astype(object) if value.dtype.kind == "U" else value for value in values))

        return run

    def _transform(self, name: str, call: ast.Call, outermost: bool) -> Step:
        if name in _CODINGS and not outermost:
            raise ValueError(f"{name}(...) gives several columns, so it cannot stand inside another function")
        transform, step = TRANSFORMS[name], self._translate(call.args[0])
        named = _keywords(call, _setting)
        bound = inspect.signature(transform).bind(None, *map(_setting, call.args[1:]), **named)
        settings = dict(list(bound.arguments.items())[1:])
        _check_sizes(name, settings)
        if name == "bs":
            settings.setdefault("extrapolation", "clip")  # New rows may lie past the fitted ones.
        if name != "C":
            settings["_state"] = {}

        def run(rows: pd.DataFrame) -> Any:
            values = _series(step(rows), rows)
            if values.dtype == object and name != "C":
                raise ValueError(f"{ast.unparse(call.args[0])} is text, where a number is needed")
            if values.dtype != object and not np.isfinite(values).all():
                raise ValueError(f"{ast.unparse(call.args[0])} is not a finite number in every row")
            return transform(values if name == "C" else values.to_numpy(float), **settings)

        return run


def width(values: Any) -> int:
    """The most columns that an expression's values become."""
    if isinstance(values, dict):
        return len(values)
    if np.ndim(values) == 2:
        return values.shape[1]
    coded = getattr(values, "__formulaic_metadata__", None)
    return values.nunique() if values.dtype == object or (coded and coded.encoder) else 1


def _series(values: Any, rows: pd.DataFrame) -> pd.Series:
    values = np.asarray(values)
    values = values if values.dtype.kind in "biuf" else values.astype(object)
    return pd.Series(np.broadcast_to(values, len(rows)), dtype=values.dtype)


def _dotted(node: ast.expr) -> str:
    """`a.b` as one name. Nothing is ever looked up on an object."""
    if isinstance(node, ast.Attribute) and (start := _dotted(node.value)):
        return f"{start}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _bare(function: ast.expr) -> str:
    return _dotted(function).removeprefix("np.")


def _keywords(call: ast.Call, read: Callable[[ast.expr], Any]) -> dict[str, Any]:
    if any(keyword.arg is None for keyword in call.keywords):
        raise ValueError("** is not allowed among a function's arguments")
    return {str(keyword.arg): read(keyword.value) for keyword in call.keywords}


def _setting(node: ast.expr) -> Any:
    """An argument after a transform's first: a constant, a list of constants, or a contrast."""
    if _dotted(node) in _CONTRASTS:
        return _CONTRASTS[_dotted(node)]()
    if isinstance(node, ast.Call) and _dotted(node.func) in _CONTRASTS:
        return _CONTRASTS[_dotted(node.func)](*map(_constants, node.args), **_keywords(node, _constants))
    return _constants(node)


def _constants(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(value=int() | float() as number)):
            return -number
        case ast.List(parts) | ast.Tuple(parts) if not any(hasattr(part, "elts") for part in parts):
            return [_constants(part) for part in parts]
    raise ValueError(f"{ast.unparse(node)!r} is not allowed here. Write a number, a quoted word or a list")


def _check_sizes(name: str, settings: Mapping[str, Any]) -> None:
    for key, value in settings.items():
        if key.startswith("_"):
            raise ValueError(f"{name} has no setting {key!r}")
        size = len(value) if isinstance(value, list) else value if key in ("degree", "df") else None
        if size is not None and not (isinstance(size, int) and 0 <= size <= MAX_BASIS):
            raise ValueError(f"{key} of {name} must be a whole number or a list, of at most {MAX_BASIS}")
