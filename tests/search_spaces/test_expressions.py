import random
from contextlib import suppress

import pytest

from sweep.search_spaces.expressions import Absent, as_name, parse_expression
from sweep.search_spaces.operations import ExpressionError

VALUES = {"n": 128, "lr": 3e-4, "noise": "ou", "clip": None, "net": [64, 32], "a.lambda": 0.95, "max": 2, "x-y": 5}


def value(text):
    def lookup(name):
        if name not in VALUES:
            raise Absent
        return VALUES[name]

    return parse_expression(text).value(lookup)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("n * 4 // 3 + n % 5 - 1", 172),
        ("n / 4", 32),
        ("n / 256", 0.5),
        ("n / 4.0", 32.0),
        ("10 * lr", 0.003),  # floats give 0.0029999999999999996
        ("1 - 0.9999", 0.0001),
        ("1 / 3 * 3", 1.0),
        ("3 * 0.1 <= 0.3", True),
        ("1e5 + 1_000", 101_000),
        ("2 ** 10", 1024),
        ("10 ** -4", 1e-4),
        ("lr * 4 ** 0.5", 6e-4),
        ("round(n / 3)", 43),
        ("round(2.5)", 2),
        ("round(a.lambda ** 2, 2)", 0.9),
        ("max(max, 1) + min(net) + abs(-1)", 35),
        ("2 * `x-y`", 10),
        ("64 <= n < 128", False),
        ("noise in ['ou', 'a # b'] and noise not in ('none',)", True),
        ("clip == null or clip < 1", True),
        ("not true", False),
        ('lr if noise == "ou"\n else 1 / 0', 3e-4),
        ("[n] * 2 + [net[-1]]", [128, 128, 32]),
        ("absent > 1 and n < 0", False),
        ("absent > 1 or n > 0", True),
    ],
)
def test_values_and_their_types(text, expected):
    assert repr(value(text)) == repr(expected)


@pytest.mark.parametrize("text", ["absent + 1", "absent > 1 and n > 0", "not (n < 0 or absent)", "n.__class__"])
def test_a_result_that_depends_on_an_absent_name_is_absent(text):
    with pytest.raises(Absent):
        value(text)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("__import__('os').getcwd()", "no such function"),
        ("rond(n)", "Did you mean round"),
        ("(n)(1)", "not an expression"),
        ("(1).real", "not an expression"),
        ("lambda: 1", "not an expression"),
        ("[i for i in net]", "not an expression"),
        ("f'{n}'", "not an expression"),
        ("min(*net)", "not an expression"),
        ("1 << n", "not an expression"),
        ("n; n", "not an expression"),
        ("n # * 2", "not an expression"),
        ("n\0", "not an expression"),
        ("n = 1", "Write =="),
        ("n ^ 2", r"Write \*\*"),
        ("n > 1 && n < 5", "Write and"),
        ("n < 10,000", "10_000"),
        ("min(n, 10,000)", "has 10,000, which would be read as two numbers"),
        ("n in [0,001, 0,01]", "has 0,001"),
        ("${n} * 2", "without"),
        ("min(n", "put it in quotes"),
        ("2n", "not a number"),
        ("1e999", "above 1e300"),
        ("-" * 999 + "1", "more than 100 parts"),
        ("(" * 400 + "1" + ")" * 400, "not an expression"),
        ("1+" * 500 + "1", "1,000 characters"),
    ],
)
def test_what_is_refused_when_it_is_read(text, said):
    with pytest.raises(ExpressionError, match=said):
        parse_expression(text)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("n // 0", "divides by zero"),
        ("0 ** -1", "divides by zero"),
        ("(-8) ** 0.5", "root of a negative"),
        ("clip + 1", "uses null as a number"),
        ("noise < 1", 'uses "ou" as a number'),
        ("noise * 10 ** 9", "as a number"),
        ("'%999999999d' % 1", "as a number"),
        ("9 ** 9 ** 9 ** 9", "above 1e300"),
        ("1e200 * 1e200", "above 1e300"),
        ("round(n, -10 ** 9)", "300 digits"),
        ("[0] * 10 ** 9", "more than 100 items"),
        ("[net, net]", "inside a list"),
        ("net[2]", "has none"),
        ("1 in n", "not a list"),
        ("min()", "of nothing"),
    ],
)
def test_what_cannot_be_worked_out(text, said):
    with pytest.raises(ExpressionError, match=said):
        value(text)


def test_any_expression_gives_plain_data_or_a_clear_error():
    rng = random.Random(0)
    leaves = [*map(as_name, VALUES), "0", "-1", "0.5", "1e300", "1e-300", "1.0000001", "true", "[]", "absent"]
    binary = ["+", "-", "*", "/", "//", "%", "**", "<", "==", "in", "and", "or"]
    forms = [*(f"({{}} {sign} {{}})" for sign in binary), "round({}, {})", "min({}, {})", "abs({})", "{}[{}]", "[{}]"]

    def drawn(depth):
        return rng.choice(forms).format(drawn(depth - 1), drawn(depth - 1)) if depth else rng.choice(leaves)

    kinds = set()
    for _ in range(2000):
        with suppress(Absent, ExpressionError):
            kinds.add(type(value(drawn(rng.randint(1, 3)))))
    assert kinds == {int, float, bool, str, list, type(None)}
