"""Both sides of each limit on a chat template, under a cap on memory."""

import mlpack_aot
import pytest
from capping import MIB, Limits, building, capped
from chat_templates import render
from folders import language_model, write_folder

pytestmark = pytest.mark.unsanitized  # a sanitiser reserves terabytes
limit = Limits()

MESSAGES = "{% for m in messages %}{{ m.role }}:{{ m.content }};{% endfor %}"


def with_template(mlpack, start, same_as=None):
    """At the limit, the model must get the text that Jinja2 renders. Its recursion cannot go as deep, so it
    may be given a plain template."""
    files = language_model() | {"chat_template.jinja": (start + MESSAGES).encode()}
    yield building(write_folder(mlpack, files))
    generate = mlpack_aot.load(mlpack.folder / "model.mlpk").generate
    text = render((start if same_as is None else same_as) + MESSAGES, [("user", "Hi")])
    reply = generate("Hi", 20)
    assert reply and reply == generate(text, 20, role="raw")


@limit(MIB, "more than 1048576 bytes")
def bytes_of_a_template(mlpack, n):
    return with_template(mlpack, "{#" + " " * (n - 4 - len(MESSAGES)) + "#}")


@limit(398, "nests more than 400 deep")
def brackets_within_brackets(mlpack, n):
    return with_template(mlpack, "{{" + "(" * n + "7" + ")" * n + "}}", "7")


@limit(199, "nests more than 400 deep")
def branches_within_branches(mlpack, n):
    return with_template(mlpack, "{% if 1 %}" * n + "7" + "{% endif %}" * n, "7")


@limit(133, "nests more than 400 deep")
def calls_within_calls(mlpack, n):
    macro = "{% macro f(n) %}{% if n > 1 %}{{ f(n - 1) }}{% else %}7{% endif %}{% endmacro %}"
    return with_template(mlpack, macro + f"{{{{ f({n}) }}}}", "7")


@limit(32, "nests values more than 32 deep")
def lists_within_lists(mlpack, n):
    return with_template(mlpack, "{% set x = 7 %}" + "{% set x = [x] %}" * n + "{{ x | length }}")


@limit(4096, "more than 4096 signs and keywords")
def signs_in_a_tag(mlpack, n):
    """Four are not commas."""
    return with_template(mlpack, "{% set x = [" + "1," * (n - 4) + "] %}{{ x | length }}")


@limit(256, "a name of more than 256 bytes")
def bytes_of_a_name(mlpack, n):
    return with_template(mlpack, f"{{% set {'x' * n} = 7 %}}{{{{ {'x' * n} }}}}")


@limit(50_000, "more than 10000000 steps", beyond=52_000, full=True)
def trips_of_a_loop(mlpack, n):
    return with_template(mlpack, f"{{% for i in range({n}) %}}{{% endfor %}}7")


@limit(1 << 16, "65537 bytes around the messages")
def bytes_around_the_messages(mlpack, n):
    """They come only before a system message, and the roles have 25."""
    start = f"{{% if messages[0].role == 'system' %}}{{{{ 'x' * {n - 25} }}}}{{% endif %}}"
    return with_template(mlpack, start)


@pytest.mark.parametrize("check", limit)
def test_both_sides(mlpack, check):
    check(mlpack)


def chains(depth):
    """Each is short enough, and has the one before it as its first operand."""
    return (
        "7"
        if depth == 0
        else f"({chains(depth - 1)}{'.a' * 150}{'|d' * 150}{'*1' * 150}{'~1' * 150}{'+1' * 150})"
    )


LONG = "{% set long = 'a' * 1000 * 500 %}{% set many = range(9000) %}"
OFTEN = "{% for i in many %}BODY{% endfor %}"


@pytest.mark.parametrize(
    ("template", "words"),
    [
        pytest.param("{% if 0 %}{{" + chains(240) + "}}{% endif %}", "4096 signs", id="deep chains"),
        pytest.param(
            "{% macro f() %}{% if 0 %}"
            + "{% elif 0 %}" * 390
            + "{% else %}{{ f() }}{% endif %}{% endmacro %}{{ f() }}",
            "400 deep",
            id="branches in a recursion",
        ),
        pytest.param(
            LONG + "{% set s = namespace(all=[{'a': long}]) %}{% for i in range(14) %}"
            "{% set s.all = s.all + s.all %}{% endfor %}{{ s.all | map(attribute='a') | length }}",
            "steps",
            id="copies of a member",
        ),
        pytest.param(LONG + "{{ many | select('eq', long) | length }}", "steps", id="copies of an argument"),
        pytest.param(LONG + OFTEN.replace("BODY", "{% set long = 1 %}"), "steps", id="copies of a variable"),
        pytest.param(LONG + "{{ (long ~ long).strip('b' * 99999 ~ 'a') }}", "steps", id="stripping"),
        pytest.param(LONG + "{{ long ~ 'b' in long ~ long }}", "steps", id="searching"),
        pytest.param(LONG + "{{ (long ~ long).split(long ~ 'b') | length }}", "steps", id="splitting"),
        pytest.param(
            LONG + OFTEN.replace("BODY", "{{ i | d(" + "1," * 4000 + ") }}"), "steps", id="arguments"
        ),
    ],
)
def test_short_templates_that_ask_for_much(mlpack, template, words):
    assert words in capped(mlpack, next(with_template(mlpack, template)), status=1).stderr
