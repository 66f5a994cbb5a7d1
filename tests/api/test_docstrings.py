"""Every public function documents its arguments, result and errors, with an example that fits its signature."""

import ast
import doctest
import inspect
import re
import textwrap

import pytest

import oolong
from oolong.align.methods import METHODS
from oolong.api.texts import ShiftOptions
from oolong.data.formats.pairs.base import PairLayout
from oolong.pretraining.recipe import Sizes

FUNCTIONS = [name for name in oolong.__all__ if inspect.isfunction(getattr(oolong, name))]
SHIFT_OPTIONS = set(ShiftOptions.__annotations__)
# A dictionary's layout is described once, among the named arguments of `adapt`.
METHOD_OPTIONS = {option for method in METHODS.values() for option in method.model_fields} - {*PairLayout.model_fields}
# The keywords that each function accepts through `**options`.
OPTIONS = {
    **dict.fromkeys(("transform", "transform_file", "compare_orders"), SHIFT_OPTIONS),
    "align_ids": METHOD_OPTIONS,
    "adapt": METHOD_OPTIONS - {"dictionary"},
    "pretrain": SHIFT_OPTIONS | set(Sizes.model_fields),
}


def sections(name):
    """Return the body of each section of a function's Google-style docstring, by heading."""
    _, *parts = re.split(r"^(\w+):\n", inspect.getdoc(getattr(oolong, name)), flags=re.M)
    return {heading: textwrap.dedent(body).strip("\n") for heading, body in zip(parts[::2], parts[1::2], strict=True)}


def example_code(name):
    """Return the example's code: its `>>>` lines, or else the blocks indented below its prose."""
    example = sections(name)["Examples"]
    prompted = [statement.source for statement in doctest.DocTestParser().get_examples(example)]
    return "".join(prompted) or "\n".join(re.findall(r"^    (.*)", example, re.M))


def public_name(node):
    """Return NAME if the syntax node is `oolong.NAME`."""
    return node.attr if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "oolong" else None


@pytest.mark.parametrize("name", oolong.__all__)
def test_the_lazy_import_finds_the_definition(name):
    exported = getattr(oolong, name)
    assert exported.__name__ == name and exported.__module__.startswith("oolong.")


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_docstring_has_every_section(name):
    assert [heading for heading, body in sections(name).items() if body] == ["Args", "Returns", "Raises", "Examples"]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_args_lists_exactly_the_arguments_and_options(name):
    args, signature = sections(name)["Args"], inspect.signature(getattr(oolong, name))
    assert re.findall(r"^\*{0,2}(\w+): \S", args, re.M) == list(signature.parameters)
    assert ("options" in signature.parameters) == (name in OPTIONS)
    options = args.partition("**options:")[2]
    assert set(re.findall(r"^    (\w+): \S", options, re.M)) == OPTIONS.get(name, set())


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_calls_in_the_example_fit_the_signatures(name):
    nodes = list(ast.walk(ast.parse(example_code(name))))
    assert name in map(public_name, nodes)
    for call in nodes:
        if isinstance(call, ast.Call) and (called := public_name(call.func)):
            keywords = {keyword.arg: keyword.value for keyword in call.keywords}
            bound = inspect.signature(getattr(oolong, called)).bind(*call.args, **keywords)
            assert bound.kwargs.keys() - bound.arguments.keys() <= OPTIONS.get(called, set())
