"""Turns a Polars filter into a `where` condition that keeps at least the same rows.

Polars promises nothing about the JSON form of an expression, so whatever is not known here keeps
every row. A negation is carried down to the comparisons, since negating a condition that keeps too
many rows would keep too few.
"""

from __future__ import annotations

import json
import math
import re
from typing import Any, NamedTuple

import numpy as np

from ._extras import require

pl = require("polars", "polars")

_OPERATORS = {"Eq": "==", "NotEq": "!=", "Lt": "<", "LtEq": "<=", "Gt": ">", "GtEq": ">="}
_OPERATORS |= {"EqValidity": "==", "NotEqValidity": "!="}
_NEGATED = {"==": "!=", "!=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_BOUNDS = {"Both": (">=", "<="), "Left": (">=", "<"), "Right": (">", "<="), "None": (">", "<")}
_TIME_UNITS = {"Milliseconds": "ms", "Microseconds": "us", "Nanoseconds": "ns"}
_INTEGERS = [f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
_PLAIN_LITERALS = {*_INTEGERS, "Boolean", "String", "Date"}


class Term(NamedTuple):
    """One of the conditions that a row must all meet."""

    text: str
    keeps_nan_of: str | None = None
    """A column whose NaN passes the filter, though it fails the text. Polars sorts NaN last."""
    drops_nan_of: str | None = None


Terms = list[Term]
"""With no terms, every row is kept."""

_NO_ROW = [Term("0 == 1")]


class Operand(NamedTuple):
    """A column, or a field of one."""

    name: str
    stored_type: Any
    compared_type: Any
    is_categorical: bool

    @property
    def text(self) -> str:
        return f"`{self.name}`"


class Translator:
    def __init__(self, schema: Any, categorical: set[str]) -> None:
        self._schema = schema
        self._categorical = categorical

    def condition(self, predicate: Any) -> str | None:
        try:
            # Floats stay text, so that a float32 is rounded only once.
            tree = json.loads(predicate.meta.serialize(format="json"), parse_float=str)
            return _text(self._terms(tree, negated=False)) or None
        except (pl.exceptions.PolarsError, RecursionError, TypeError, ValueError):
            return None

    def _terms(self, node: Any, negated: bool) -> Terms:
        match node:
            case {"BinaryExpr": {"op": "And" | "Or" as logic, "left": left, "right": right}}:
                sides = [self._terms(side, negated) for side in (left, right)]
                return _both(*sides) if (logic == "And") != negated else _either(*sides)
            case {"BinaryExpr": {"op": str(name), "left": left, "right": right}} if (
                name in _OPERATORS
            ):
                operator = _NEGATED[_OPERATORS[name]] if negated else _OPERATORS[name]
                mirrored = _MIRRORED[operator]
                return self._compare(left, operator, right) or self._compare(right, mirrored, left)
            case {"Ternary": {"predicate": test, "truthy": then, "falsy": otherwise}}:
                chosen = _both(self._terms(test, negated=False), self._terms(then, negated))
                return _either(chosen, self._terms(otherwise, negated))
            case {"Literal": {"Scalar": {"Boolean": bool(value)}}}:
                return [] if value != negated else _NO_ROW
            case {"Literal": {"Scalar": {"Null": _}}}:
                return _NO_ROW
            case {"Function": {"function": {"Boolean": function}, "input": inputs}}:
                return self._function(function, inputs, negated)
            case {"Function": {"function": {"StringExpr": "StartsWith"}, "input": [text, prefix]}}:
                return [] if negated else self._starts_with(text, prefix)
        operand = self._column(node)
        if operand is None or operand.stored_type != pl.Boolean:
            return []
        return [Term(f"~{operand.text}" if negated else operand.text)]

    def _function(self, function: Any, inputs: list[Any], negated: bool) -> Terms:
        match function, inputs:
            case "Not", [inner]:
                return self._terms(inner, not negated)
            case {"IsBetween": {"closed": str(closed)}}, [value, low, high] if closed in _BOUNDS:
                above, below = (_NEGATED[it] if negated else it for it in _BOUNDS[closed])
                sides = self._compare(value, above, low), self._compare(value, below, high)
                return _either(*sides) if negated else _both(*sides)
            case {"IsIn": {"nulls_equal": nulls_equal}}, [value, items]:
                return self._is_in(value, items, nulls_equal, negated)
            case "IsNull" | "IsNotNull" | "IsNan" | "IsNotNan", [value] if operand := self._column(
                value
            ):
                if ("Not" in function) == negated:
                    return [Term(f"isnull({operand.text})")]
                # The engine does not tell NaN from null.
                if function.endswith("Nan") or not operand.stored_type.is_float():
                    return [Term(f"~isnull({operand.text})")]
        return []

    def _compare(self, value: Any, operator: str, literal: Any) -> Terms:
        operand = self._operand(value)
        # The engine orders categories by their rank.
        if operand is None or (operand.is_categorical and operator not in ("==", "!=")):
            return []
        texts = _literals(_scalar(literal), operand)
        if not texts:
            return []
        nan_of = operand.text if operand.stored_type.is_float() else None
        text = f"{operand.text} {operator} {texts[0]}"
        if operator in (">", ">="):
            return [Term(text, keeps_nan_of=nan_of)]
        return [Term(text, drops_nan_of=None if operator == "!=" else nan_of)]

    def _is_in(self, value: Any, items: Any, nulls_equal: bool, negated: bool) -> Terms:
        operand = self._operand(value)
        listed = _list(items)
        if operand is None or listed is None or (nulls_equal and listed.has_nulls()):
            return []
        texts = _literals(listed.drop_nulls(), operand)
        if not texts:
            return []
        return [Term(f"{operand.text} {'not in' if negated else 'in'} [{', '.join(texts)}]")]

    def _starts_with(self, value: Any, prefix: Any) -> Terms:
        operand = self._column(value)
        start = _scalar(prefix)
        if operand is None or operand.is_categorical or start is None or start.dtype != pl.String:
            return []
        # No text has the byte 255.
        low, high = (start[0].encode() + end for end in (b"", b"\xff"))
        return [Term(f"{operand.text} >= {low!r}"), Term(f"{operand.text} < {high!r}")]

    def _operand(self, node: Any) -> Operand | None:
        """A column, also under a cast that the engine's comparisons make by themselves."""
        match node:
            case {"Cast": {"expr": inner, "dtype": {"Literal": name}}}:
                operand = self._column(inner)
                target = _data_type(name)
                if operand and target is not None and _is_implied(operand.stored_type, target):
                    return operand._replace(compared_type=target)
                return None
        return self._column(node)

    def _column(self, node: Any) -> Operand | None:
        match node:
            case {"Column": str(name)} if name in self._schema and "`" not in name:
                dtype = self._schema[name]
                return Operand(name, dtype, dtype, name in self._categorical)
            case {
                "Function": {
                    "function": {"StructExpr": {"FieldByName": str(name)}},
                    "input": [inner],
                }
            }:
                record = self._column(inner)
                if record is None or not isinstance(record.stored_type, pl.Struct):
                    return None
                path = f"{record.name}.{name}"
                dtype = record.stored_type.to_schema().get(name)
                # With a dot in any name, a path could mean another field.
                names = [*self._schema, *record.stored_type.to_schema()]
                if dtype is not None and not re.search("[.`/]", "".join(names)):
                    return Operand(path, dtype, dtype, record.is_categorical)
        return None


def _both(one: Terms, other: Terms) -> Terms:
    return _NO_ROW if _NO_ROW in (one, other) else one + other


def _either(one: Terms, other: Terms) -> Terms:
    if _NO_ROW in (one, other):
        return other if one == _NO_ROW else one
    return [Term(f"{_text(one)} or {_text(other)}")] if one and other else []


def _text(terms: Terms) -> str:
    # A lower bound without the test for NaN is a range, which statistics can serve.
    dropped = {term.drops_nan_of for term in terms}
    texts = [
        f"{text} or isnan({nan_of})" if nan_of and nan_of not in dropped else text
        for text, nan_of, _ in terms
    ]
    return texts[0] if len(texts) == 1 else " and ".join(f"({text})" for text in texts)


def _data_type(name: Any) -> Any:
    match name:
        case str() if name in _PLAIN_LITERALS or name in ("Float32", "Float64"):
            return getattr(pl, name)()
        case {"Datetime": [str(unit), None]} if unit in _TIME_UNITS:
            return pl.Datetime(_TIME_UNITS[unit])
    return None


def _is_implied(stored: Any, target: Any) -> bool:
    if stored.is_integer() and target.is_integer():
        own, wider = (np.iinfo(str(dtype).lower()) for dtype in (stored, target))
        return bool(wider.min <= own.min and own.max <= wider.max)
    if target == pl.Float64:
        return bool(stored.is_integer() or stored.is_float())
    if target == pl.String:
        return bool(stored == pl.Categorical)
    return bool(stored == pl.Date and target == pl.Datetime)


def _scalar(node: Any) -> Any:
    """A literal as a series of one value. JSON has a null for a float that is not finite."""
    match node:
        case {"Literal": {"Scalar": {"Binary": list(data)}}}:
            return pl.Series([bytes(data)])
        case {"Literal": {"Scalar": {"Datetime": [int(count), str(unit), zone]}}} if (
            unit in _TIME_UNITS
        ):
            return pl.Series([count]).cast(pl.Datetime(_TIME_UNITS[unit], zone and "UTC"))
        case {"Literal": {"Scalar": dict(typed)}} if len(typed) == 1:
            [(name, value)] = typed.items()
            dtype = _data_type(name)
            if dtype is not None and value is not None:
                return pl.Series([value]).cast(dtype)
    return None


def _list(node: Any) -> Any:
    match node:
        case {"Literal": {"Scalar": {"List": list(stream)}}}:
            return pl.read_ipc_stream(bytes(stream)).to_series()
        case {"Literal": {"Series": list(stream)}}:
            series = pl.read_ipc_stream(bytes(stream)).to_series()
            return series[0] if series.dtype == pl.List and len(series) == 1 else None
    return None


def _literals(values: Any, operand: Operand) -> list[str] | None:
    """The values as a condition spells them, if they are compared exactly as they are."""
    if values is None:
        return None
    dtype = values.dtype
    compared = operand.compared_type
    if dtype in (pl.String, pl.Categorical) and compared in (pl.String, pl.Categorical):
        return [repr(value.encode()) for value in values]
    if dtype == pl.Datetime and compared == pl.Datetime:
        has_zones = {dtype.time_zone is None, compared.time_zone is None}
        is_alike = dtype.time_unit == compared.time_unit and len(has_zones) == 1
        return _times(values, dtype.time_unit, "+00:00") if is_alike else None
    if dtype != compared:
        return None
    if dtype == pl.Date:
        return _times(values, "D", "")
    if dtype == pl.Boolean:
        # `True` could be the name of a column.
        return [str(int(value)) for value in values]
    if dtype.is_float() and not all(map(math.isfinite, values)):
        return None
    is_plain = dtype.is_integer() or dtype.is_float() or dtype == pl.Binary
    return [repr(value) for value in values] if is_plain else None


def _times(values: Any, unit: Any, offset: str) -> list[str] | None:
    texts = [str(np.datetime64(count, unit)) for count in values.to_physical()]
    if not all(re.match(r"\d{4}-", text) for text in texts):
        return None
    return [f"'{text}{offset}'" for text in texts]
