"""Generated expressions have the values that classad2 gives them."""

import itertools
import random

import pytest

MY = 'RequestCpus = 4\nOwner = "alice"\nShared = 1\nNeeds = TARGET.Memory / RequestCpus\nNames = {"a", "B"}\n'
TARGET = 'Memory = 4096\nMachine = "node1.example"\nShared = 2\nSpare = Shared * 10 - TARGET.RequestCpus\n'

ODD = ["undefined", "error", "true", "false"]
NUMBERS = ["0", "1", "3", "-2", "61", "2.5", "-0.75", "0.0"]
STRINGS = ['""', '"a"', '"B"', '"abcab"', '"12"', '"1.5"', '"a, b,,c"', '"3,1,2"', '"x@y"', '"1.10"']
LISTS = ["{}", "{1,2.5}", '{"a","b"}', "{3,undefined,1}"]
VALUES = ODD + NUMBERS + STRINGS + LISTS
NAMES = "RequestCpus owner Shared MY.Shared TARGET.shared Needs Memory MY.Memory Spare Machine Missing".split()
BINARY = "|| && | ^ & == != =?= =!= is isnt < <= > >= << >> >>> + - * / %".split()

ONE_ARGUMENT = """isUndefined isError isBoolean isInteger isReal isString isList isClassAd int real bool string floor
    ceiling round size toLower toUpper sum avg min max split splitUserName splitSlotName stringListSize stringListSum
    stringListAvg stringListMin stringListMax interval strcat join""".split()
TWO_ARGUMENTS = """pow quantize strcmp stricmp member identicalMember strcat join substr split regexp regexpMember
    stringListMember stringListIMember stringListsIntersect stringListSubsetMatch stringListISubsetMatch
    stringListSize stringList_regexpMember versionGE versionLT""".split()

# HTCondor's arithmetic is wrong for these: it says that pow(-2, 1) is -1, for one.
MISCALCULATED = {"pow(-2, 1)", "pow(-2, 3)", "pow(-2, 61)", "-2 >> -2", "-2 >>> 0"}


def operators():
    yield from (f"{a} {sign} {b}" for sign in BINARY + ["?:"] for a, b in itertools.product(VALUES, repeat=2))
    yield from (f"{sign}({a})" for sign in "+-!~" for a in VALUES)
    yield from (f"{a} ? 1 : 2" for a in VALUES)
    yield from (f"ifThenElse({a}, 1, 2)" for a in VALUES)
    yield from (f"{a}[{index}]" for a in LISTS + ODD for index in ODD + NUMBERS)


def functions():
    yield from (f"{name}({a})" for name in ONE_ARGUMENT for a in VALUES)
    yield from (f"{name}({a}, {b})" for name in TWO_ARGUMENTS for a, b in itertools.product(VALUES, repeat=2))
    # Only the sign of versioncmp is defined.
    yield from (f"versioncmp({a}, {b}) < 0" for a, b in itertools.product(VALUES, repeat=2))
    yield from (f'substr("abcdef", {a}, {b})' for a, b in itertools.product(range(-8, 9), repeat=2))
    for name, test, items in itertools.product(["anyCompare", "allCompare"], ["<", "==", "is", "?"], LISTS):
        yield from (f'{name}("{test}", {items}, {a})' for a in ["2", '"a"', "undefined"])
    patterns = ["b", "(a)(b)", "^A", "a(?=b)", "[bc]+", "(", "z"]
    for name, pattern, options in itertools.product(["regexps", "replace", "replaceAll"], patterns, ["", "i", "f"]):
        yield from (f'{name}("{pattern}", "abcab", "{new}", "{options}")' for new in ["-", "<\\\\0>", "\\\\2\\\\1"])
    yield from ['formatTime(86400 * 400, "%Y-%j")', 'eval("RequestCpus + 1")', "unparse(Needs)", "interval(90061)"]
    yield from ["[a = 1; b = a + RequestCpus].b", '[a = 1]["A"]', "countMatches(x > 1, {[x = 1], [x = 2]})", "no(1)"]


def mixtures():
    chance = random.Random(1)

    def grow(depth):
        if depth == 0:
            return chance.choice(ODD + NUMBERS * 2 + STRINGS[:3] + NAMES)
        a, b, c = (grow(chance.randrange(depth)) for _ in range(3))
        sign = chance.choice([sign for sign in BINARY if ">>" not in sign] + ["&&", "||", "+", "=?="] * 3)
        shapes = [f"{a} {sign} {b}"] * 5 + [f"({a} {sign} {b})", f"!{a}", f"- {a}", f"{a} ? {b} : {c}"]
        return chance.choice(shapes + [f"{a} ?: ({b})", f"{a} ?: {grow(0)}"])

    return (grow(4) for _ in range(20_000))


@pytest.mark.parametrize("generate", [operators, functions, mixtures])
def test_values_agree(generate, condor, driver):
    expressions = [text for text in generate() if text not in MISCALCULATED]
    answers = driver("evaluate", MY, TARGET, input="\n".join(expressions)).splitlines()
    assert len(answers) == len(expressions)
    values = condor.ask("evaluate", {"my": MY, "target": TARGET, "pairs": list(zip(expressions, answers))})
    wrong = [f"{text}: {ours}, not {theirs}" for text, (theirs, ours) in zip(expressions, values) if theirs != ours]
    assert not wrong, f"{len(wrong)} of {len(expressions)} differ:\n" + "\n".join(wrong)
