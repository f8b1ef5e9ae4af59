"""The arithmetic of a mau node's expression. Python's parser reads it, and nothing ever runs it."""

import ast
import re
import warnings
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from diffbayes.errors import FormatError, brief

_WORD_OR_SIGN = re.compile(r"(?<![\w.])[A-Za-z_]\w*|\^|<>|[<>=!]?=")
_SIGNS = {"^": "**", "<>": "!=", "=": "=="}
_OF_ONE = {"abs": np.abs, "sqrt": np.sqrt, "exp": np.exp, "ln": np.log, "log10": np.log10}
_OF_MANY = {"min": np.minimum, "max": np.maximum, "sum": np.add}
_OPERATIONS: dict[
    tuple[object, int], Callable[..., Any]
] = {  # by what is written, and its count of arguments
    **{(name, 1): function for name, function in _OF_ONE.items()},
    (ast.USub, 1): np.negative,
    (ast.UAdd, 1): np.positive,
    (ast.Add, 2): np.add,
    (ast.Sub, 2): np.subtract,
    (ast.Mult, 2): np.multiply,
    (ast.Div, 2): np.divide,
    (ast.Pow, 2): np.power,
    (ast.Lt, 2): np.less,
    (ast.LtE, 2): np.less_equal,
    (ast.Gt, 2): np.greater,
    (ast.GtE, 2): np.greater_equal,
    (ast.Eq, 2): np.equal,
    (ast.NotEq, 2): np.not_equal,
    ("pow", 2): np.power,
    ("if", 3): np.where,
}


def evaluate(text: str, values: Mapping[str, np.ndarray]) -> np.ndarray:
    """On arrays that broadcast. What is undefined gives NaN or infinity."""
    # The prefix keeps a name from being one of Python's keywords.
    source = _WORD_OR_SIGN.sub(lambda m: f"_{m[0]}" if m[0].isidentifier() else _SIGNS.get(m[0], m[0]), text)
    try:
        with warnings.catch_warnings(action="ignore"):
            return _value(ast.parse(" ".join(source.split()).replace("#", "?"), mode="eval").body, values)
    except (SyntaxError, UnicodeError, OverflowError, RecursionError, MemoryError):
        raise FormatError(f"the expression {brief(text)} is not supported") from None


def _value(node: ast.expr, values: Mapping[str, np.ndarray]) -> np.ndarray:
    operation: object
    match node:
        case ast.Constant(int() | float() as number):
            return np.array(float(number))
        case ast.Name(name):
            if name[1:] not in values:
                raise FormatError(f"its expression has {brief(name[1:])}, which is not one of its parents")
            return values[name[1:]]
        case ast.UnaryOp(sign, operand):
            operation, arguments = type(sign), [operand]
        case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
            operation, arguments = type(operator), [left, right]
        case ast.Call(ast.Name(name), arguments, []):
            operation = name[1:].lower()
        case _:
            raise SyntaxError
    operands = [_value(argument, values) for argument in arguments]
    if operation in _OF_MANY and operands:
        return reduce(_OF_MANY[str(operation)], operands)
    if (operation, len(operands)) not in _OPERATIONS:
        raise SyntaxError
    return np.asarray(_OPERATIONS[operation, len(operands)](*operands), float)
