"""No template crashes or fills the memory, and the limits change no ordinary result."""

import json
import subprocess
import sys
from pathlib import Path

import jinja2
import pytest

import sourcebook as sb
import template_fuzz

ORDINARY = [
    "{{- n -}} {{ -n * 2 }} {{ -7 // 2 * n }} {{ 2 * -n ** 2 }} {{ 1e-3 * n }} {{ n - -1 + 1 }}",
    "{{ -n|abs * 2 }} {{ s ~ n * 2 ~ 'x' }} {{ [n] * 2 + l }} {{ '-' * n }} {{ n % 2 * 5 }}",
    "{{ 'a' if n * 2 >= 6 and not n != 3 else 'b' }}{{ 'c' if n is even }}",
    "{{ n is not none }} {{ n is divisibleby 3 }} {{ n not in l }} {{ n is not in l[1:] }}",
    "{{ x is defined }} {{ x|default(n)|string|upper }} {{ x is undefined or x.y }}",
    "{{ {'a': l, 'b': (n, s)}['b'][-1][::2] }} {{ dict(a=n * 2, **{'b': 1}).a }} {{ (n,)[0] }}",
    "{%- for a, (b, c) in [(1, (2, n))] if a > 0 -%} {{ loop.index }}{{ b * c }} {%+ endfor %}",
    "{% for a in [[1, [2]], 3] recursive %}{{ a if a is number else loop(a) }}{% endfor %}",
    "{% for a in l %}{{ loop.previtem|default(0) }}{{ loop.nextitem|default(9) }}{% endfor %}",
    "{% set a, b = n, n * 2 %}{% set c | upper | trim %} x {% endset %}{{ a }}{{ b }}{{ c }}",
    "{% with a = n + 1, b = [s] %}{{ a }}{{ b|join }}{% endwith %}",
    "{% filter upper|replace('A', 'b' * 2) %}a{% endfilter %}{% raw %}{{ a * b }}{% endraw %}",
    "{% if n < 2 %}a{% elif l|length * 2 == 6 %}b{% else %}c{% endif %}{# a * b #}",
    "{{ l|sort(reverse=true)|batch(2, 0)|map('sum')|join('-') }} {{ [l, l]|sum(start=[]) }}",
    "{{ '{0:03d}{{}}{a:>6.2f} at 12:99999999'.format(n, a=1.5) }} {{ '{}{}'.format(*l) }}",
    "{{ '%5s%%99999999' % n }} {{ '%(a).2f' % {'a': n} }} {{ '%s-%s'|format(n, s.split()[0]) }}",
    "{{ '{:5000}'.format(n)|length }} {{ range(9999)|join(',')|length }} {{ s.strip('ab') }}",
]


@pytest.mark.parametrize("template", ORDINARY)
def test_ordinary_templates_render_as_in_jinja(template):
    expected = jinja2.Template(template).render(n=3, s="b é a", l=[3, 1, 2])
    assert template_fuzz.catalog_of([template])["0"].describe()["args"]["path"] == expected


def test_hostile_and_random_templates_under_a_cap_on_memory():
    command = [sys.executable, template_fuzz.__file__, "0", "600"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout.splitlines()[-1:]


def test_a_wide_format_names_the_limit():
    with pytest.raises(sb.InvalidDataError, match=r"argument 'path'.* 65000 at most"):
        template_fuzz.catalog_of(["{{ '%+.70000f' % 1 }}"])["0"].describe()


def test_the_placeholders_of_version_2_share_one_limit():
    data = {
        "datatype": "intake.readers.datatypes:NumpyFile",
        "kwargs": {"url": ["{long}"] * 9999},
        "user_parameters": {"long": {"default": "a" * 500_000, "dtype": "str"}},
    }
    catalog = {"version": 2, "entries": {}, "data": {"a": data}, "aliases": {"x": "a"}}
    Path("c.yaml").write_text(json.dumps(catalog))
    with pytest.raises(sb.InvalidDataError, match="placeholders fill more than 12 MiB"):
        sb.open_catalog("c.yaml").x.describe()
