"""Checks that a request's SQL condition looks at its own row and nothing else."""

from __future__ import annotations

import json
from typing import Any

from nutchscrapy.errors import InputError
from nutchscrapy.server.errors import Forbidden
from nutchscrapy.store import sql, views

_LONGEST, _DEEPEST = 2000, 400
_TOO_DEEP = "expr is nested too deeply"
_EXPRESSIONS = {
    *("BETWEEN", "CASE", "CAST", "COLUMN_REF", "COMPARISON"),
    *("CONJUNCTION", "CONSTANT", "FUNCTION", "OPERATOR", "TYPE"),
}
# Operators, LIKE and intervals are parsed as functions too.
_FUNCTIONS = {
    *("+", "-", "*", "/", "//", "%", "||", "^@", "~~", "!~~", "~~*", "!~~*", "~~~"),
    *("abs", "round", "floor", "ceil", "trunc", "least", "greatest", "isnan", "hash", "nullif"),
    *("lower", "upper", "length", "trim", "substr", "substring", "split_part", "contains", "list_value"),
    *("starts_with", "ends_with", "regexp_matches", "regexp_full_match", "regexp_extract", "map_contains"),
    *("now", "epoch", "epoch_ms", "date_part", "date_trunc", "date_diff"),
    *(f"to_{unit}s" for unit in ("second", "minute", "hour", "day", "week", "month", "year")),
}


def check_condition(condition: str) -> None:
    """DuckDB's own parser reads it, in the place where a command will put it."""
    if len(condition) > _LONGEST:
        raise InputError(f"expr is longer than {_LONGEST:,} characters")
    with views.reader() as db:
        query = sql.quote(f"select 1 where ({condition}\n)")
        tree = sql.value(db, f"select json_serialize_sql({query})")
    try:
        parsed = json.loads(tree, object_hook=_checked_node)
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    if parsed["error"]:
        raise InputError(
            f"expr must be an SQL condition, such as status = 'db_gone': {parsed['error_message']}"
        )
    if [statement["node"]["type"] for statement in parsed["statements"]] != ["SELECT_NODE"]:
        raise Forbidden("expr must be one condition, and no more")


def _checked_node(node: dict[str, Any]) -> dict[str, Any]:
    if "class" in node and node["class"] not in _EXPRESSIONS:
        raise Forbidden(f"expr may look only at its own row, so it cannot hold a {node['class'].lower()}")
    if "function_name" in node and node["function_name"].lower() not in _FUNCTIONS:
        raise Forbidden(f"expr cannot call {node['function_name']}")
    inner = (each for value in node.values() for each in (value if isinstance(value, list) else [value]))
    node["depth"] = 1 + max((each["depth"] for each in inner if isinstance(each, dict)), default=0)
    if node["depth"] > _DEEPEST:
        raise InputError(_TOO_DEEP)
    return node
