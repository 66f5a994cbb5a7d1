"""A strict YAML parser for study files, with limits on size and nesting."""

import re
from typing import Any, ClassVar

import yaml

from oolong.common.errors import InputError

MAX_SIZE = 300_000  # characters
MAX_VALUES = 20_000  # with aliases expanded
MAX_DEPTH = 20


class _Loader(yaml.SafeLoader):
    """A safe loader that rejects tags and duplicate keys, and reads scalars as YAML 1.2 does.

    So `2e-5` is a number, while `no`, `010` and dates are strings, unlike in YAML 1.1.
    """

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    depth = 0
    values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        self.values += 1
        _check_limits(self.values, self.depth)
        if (tag := getattr(self.peek_event(), "tag", None)) is not None:
            raise yaml.MarkedYAMLError(problem=f"a study has no tags such as {tag}", problem_mark=self.get_mark())
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"'{key.value}' is set twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9_]{0,30})",
    "float": r"[-+]?(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][-+]?\d+)?",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"^({_pattern})$"), None)


def parse_yaml(text: str) -> Any:
    """Parse one YAML document. Raise an `InputError`, with the line number if it is known, for any problem."""
    if len(text) > MAX_SIZE:
        raise InputError(f"over {MAX_SIZE:,} characters; is this a study file?")
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        _check_expanded(root)
        return None if root is None else loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise InputError(f"{line}{error.problem}; check the YAML there") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"not valid YAML ({' '.join(str(error).split())})") from None


def _check_limits(values: int, depth: int) -> None:
    if values > MAX_VALUES or depth > MAX_DEPTH:
        raise InputError(f"over {MAX_VALUES:,} values or {MAX_DEPTH} levels, aliases expanded; simplify it")


def _check_expanded(root: yaml.Node | None) -> None:
    """Check the limits with aliases expanded, since a short file can expand exponentially."""
    stack = [(root, 0)]
    count = 0
    while stack:
        node, depth = stack.pop()
        count += 1
        _check_limits(count, depth)
        if isinstance(node, yaml.MappingNode):
            stack += [(child, depth + 1) for pair in node.value for child in pair]
        elif isinstance(node, yaml.SequenceNode):
            stack += [(child, depth + 1) for child in node.value]
