"""Parsing Markdown for clients."""

import pytest

from tests.harness.people import data, refused

pytestmark = pytest.mark.sqlite_only


def outline(element):
    if isinstance(element, str):
        return element
    given = "".join(f" {element[name]}" for name in ("href", "start") if name in element)
    return f"{element['tag']}{given}({''.join(map(outline, element['children']))})"


def parsed(person, *texts):
    answer = data(person.post("/api/markdown", json={"texts": texts}))
    return ["".join(map(outline, elements)) for elements in answer]


def test_markup_becomes_elements_and_nothing_else_does(member):
    wanted = {
        "**a** _b_ ~~c~~ `d`\ne": "p(strong(a) em(b) s(c) code(d)br()e)",
        "```py\n<b>*x*</b>\n```": "pre(<b>*x*</b>)",
        "3. a\n4. b": "ol 3(li(a)li(b))",
        "see https://a.example/b_(c).": "p(see a https://a.example/b_(c)(https://a.example/b_(c)).)",
        "![far](https://a.example/p.png)": "p(a https://a.example/p.png(far))",
        "<script>x</script>": "p(<script>x</script>)",
        "[x](javascript:alert(1)) [y](/api)": "p([x](javascript:alert(1)) [y](/api))",
        "setup.py snake_case_name": "p(setup.py snake_case_name)",
        "[note]: kept": "p([note]: kept)",
        "": "",
    }
    assert dict(zip(wanted, parsed(member, *wanted), strict=True)) == wanted


def test_deep_nesting_is_answered_and_too_much_is_refused(member):
    (deep,) = parsed(member, "*a " * 500 + "word" + " a*" * 500)
    assert ("word" in deep, deep.count("em(") < 30) == (True, True)
    for texts in (["a"] * 101, ["a" * 60_000] * 2):
        answer = member.post("/api/markdown", json={"texts": texts})
        assert refused(answer) == (400, "VALIDATION_ERROR")
