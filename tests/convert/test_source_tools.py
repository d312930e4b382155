"""Helpers that need no recording."""

import ast
import random

import beniget
import pytest

from tfmigrate_sync.convert.def_use import DefUse
from tfmigrate_sync.convert.lint import with_excuses
from tfmigrate_sync.convert.wrapping import WIDTH, wrapped


def random_expression(rng, depth):
    if not depth:
        return rng.choice(["some_long_name", "'text, with (brackets'", "lambda a, b: a", "[k for k, v in pairs]"])
    items = [random_expression(rng, depth - 1) for _ in range(rng.randint(2, 4))]
    return rng.choice(["call({})", "[{}]", "({})"]).format(", ".join(items))


@pytest.mark.parametrize("seed", range(20))
def test_wrapping_keeps_the_meaning_and_the_authors_lines(seed):
    rng = random.Random(seed)
    authors, ours = (f"  {name} = {random_expression(rng, 3)}  # a comment, (too" for name in "ab")
    text = f"if True:\n{authors}\n{ours}\n"
    result = wrapped(text, authors, "  ")
    assert ast.dump(ast.parse(result)) == ast.dump(ast.parse(text))
    assert [line for line in result.split("\n") if len(line.partition("  #")[0]) > WIDTH] in ([], [authors])
    assert authors in result.split("\n")


def random_block(rng, depth):
    lines = []
    for _ in range(rng.randint(1, 3)):
        lines.append(f"{rng.choice('abc')} = {rng.choice('abc')}")
        for header in ["if a:", "else:"][: rng.randint(0, 2) * bool(depth)]:
            lines += [header, *(f" {line}" for line in random_block(rng, depth - 1))]
    return lines


@pytest.mark.parametrize("seed", range(20))
def test_chains_through_branches_are_benigets(seed):
    def links(chains):
        names = [node for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
        return {(node, use.node) for node in names for use in chains.chains[node].users()}

    tree = ast.parse("\n".join(["a = b = c = 0", *random_block(random.Random(seed), 3)]))
    stock = beniget.DefUseChains()
    stock.visit(tree)
    assert links(DefUse(tree)) == links(stock)


def test_chains_cope_with_constant_patterns_and_required_keywords():
    assert DefUse(ast.parse("match a:\n case None: f = lambda *, k: k")).unbound == {"a"}


def test_an_unused_variable_is_excused_where_a_linter_looks():
    text = "def f():\n    a = max(\n        1, 2)\n    b = 1 + \\\n        2\n"
    assert [line.endswith("F841") for line in with_excuses(text).splitlines()] == [False, True, False, False, True]
