"""JMESPath, over data whose fractions are `Decimal`s."""

from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any

import jmespath
from jmespath import functions
from jmespath.exceptions import JMESPathError
from jmespath.parser import ParsedResult

from pipeline.errors import SpecError
from pipeline.values.json_text import dump_json

# jmespath's functions tell a number by the name of its class.
_Number: type[Decimal] = type("float", (Decimal,), {})


class _ExactFunctions(functions.Functions):  # type: ignore[misc]
    def call_function(self, function_name: str, resolved_args: Any) -> Any:
        # `max_by` and the like find their numbers at any depth.
        depth = 20 if function_name.endswith("_by") else 1
        arguments = [_retyped(each, _Number, depth) for each in resolved_args]
        return _retyped(super().call_function(function_name, arguments), Decimal, depth)

    @functions.signature({"types": []})  # type: ignore[untyped-decorator]
    def _func_to_number(self, value: Any) -> Decimal | None:
        with suppress(ArithmeticError):
            if (number := Decimal(str(value))).is_finite():
                return _Number(number)
        return None

    @functions.signature({"types": []})  # type: ignore[untyped-decorator]
    def _func_to_string(self, value: Any) -> str:
        return value if isinstance(value, str) else dump_json(_retyped(value, Decimal, 1))


_OPTIONS = jmespath.Options(custom_functions=_ExactFunctions())


def compile_json_query(path: str) -> Callable[[Any], Any]:
    """The function that follows `path`. It raises ValueError on data that the path does not fit."""
    try:
        query = ParsedResult(path, _checked(jmespath.compile(path).parsed))
    except (JMESPathError, RecursionError) as error:
        reason = str(error).split("\n")[0].removesuffix(", for expression:").rstrip(":")
        raise SpecError(
            f"has the invalid JMESPath `{path}`: {reason}. Write it like props.items[0].name, "
            'with "double quotes" around a name that has other signs than letters, digits and _.'
        ) from None

    def search(data: Any) -> Any:
        try:
            return query.search(data, _OPTIONS)
        except (JMESPathError, TypeError, ArithmeticError, RecursionError) as error:
            raise ValueError(f"the JMESPath does not fit the data: {error!s:.200}") from None

    return search


def _checked(node: Any) -> Any:
    """A copy of a syntax tree with exact literals. jmespath checks a call only when it runs."""
    if not isinstance(node, dict):
        return node
    if node["type"] == "literal":
        return node | {"value": _retyped(node["value"], Decimal, 20)}
    if node["type"] == "function_expression" and (
        node["value"] not in _ExactFunctions.FUNCTION_TABLE
    ):
        raise JMESPathError(f"there is no function {node['value']}()")
    return node | {"children": list(map(_checked, node["children"]))}


def _retyped(value: Any, kind: type[Decimal], depth: int) -> Any:
    if isinstance(value, Decimal | float):
        return kind(str(value))
    if depth and type(value) is list:
        return [_retyped(each, kind, depth - 1) for each in value]
    if depth > 1 and type(value) is dict:
        return {name: _retyped(each, kind, depth - 1) for name, each in value.items()}
    return value
