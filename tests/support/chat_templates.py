"""Chat templates in the styles that models have, and Jinja2 set up as `transformers` does."""

import json

import jinja2.sandbox

TEMPLATES = {
    "a default system message": (
        "{% for m in messages %}{% if loop.first and m['role'] != 'system' %}"
        "{{ '<|start|>system\nBe brief.<|end|>\n' }}"
        "{% endif %}{{ '<|start|>' + m['role'] + '\n' + m['content'] + '<|end|>' + '\n' }}{% endfor %}"
        "{% if add_generation_prompt %}{{ '<|start|>assistant\n' }}{% endif %}"
    ),
    "trimmed, with a system message apart": """{{- bos_token }}
{%- if messages[0].role == 'system' %}
    {%- set rules = messages[0].content | trim %}
    {%- set messages = messages[1:] %}
{%- else %}
    {%- set rules = "" %}
{%- endif %}
{#- Tools are left out. #}
{%- if tools is defined and tools is not none %}{{ tools | tojson(indent=4) }}{% endif %}
{{- "RULES " ~ rules ~ eos_token }}
{%- for message in messages if message.role in ['user', 'assistant'] %}
    {{- message.role | upper }}: {{ message.content.strip() + eos_token }}
{% endfor %}
{%- if add_generation_prompt %}ASSISTANT: {% endif %}""",
    "turns that alternate": """{% set state = namespace(turns=0) %}
{% macro named(role) %}{{ 'model' if role == 'assistant' else role }}{% endmacro %}
{% for message in messages %}
  {% if (message.role == 'user') != (loop.index0 % 2 == 0) %}
    {{ raise_exception('Turns must alternate.') }}
  {% elif message.content is string %}
    {% set state.turns = state.turns + 1 %}
[{{ named(message.role) }}]{{ message.content }}{{ eos_token }}
  {% endif %}
{% endfor %}
{% if state.turns == messages | length %}[model]{% endif %}""",
}


def render(template, messages, **tokens):
    def fail(message):
        raise jinja2.TemplateError(message)

    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
    environment.filters["tojson"], environment.globals["raise_exception"] = json.dumps, fail
    messages = [{"role": role, "content": content} for role, content in messages]
    return environment.from_string(template).render(messages=messages, add_generation_prompt=True, **tokens)
