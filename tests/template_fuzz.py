"""Renders hostile and random templates under a cap on memory. Its arguments are a seed and a count.

An abort or a panic ends the process, whose last line then shows the template.
"""

import json
import random
import resource
import sys
from pathlib import Path

import sourcebook as sb

BIG = "{% set s = 'ab ' * 300000 %}"
DOUBLED = "{% set a = [1, 2] %}"
HOSTILE = [
    "{{ '{:1000000000d}'.format(1) }}",
    "{{ '{:}>9999999999}'.format(1) }}",
    "{{ '{0[}]:9999999999}'.format({'}': 1}) }}",
    "{{ '%+.70000f' % 1 }}",
    "{{ '%.65535e'|format(1.5) }}",
    "{{ ['%9999999999d']|map('format', 1)|list }}",
    "{{ '%(é)s' % {'é': 1} }}",
    "{{ ('{0:60000}' * 60000).format(1) }}",
    BIG + "{{ ('{0}' * 9999).format(s) }}",
    BIG + "{{ ('%(a)s' * 9999) % {'a': s} }}",
    BIG + "{{ [s] * 99999 }}",
    BIG + "{{ (s,) * 99999 ~ '' }}",
    BIG + "{{ ''.join([s] * 99999) }}",
    BIG + "{{ [" + "s, " * 900 + "] }}",
    BIG + "{{ [1]|batch(9999, s)|string }}",
    BIG + "{{ range(9999)|map(attribute='x', default=s)|join }}",
    BIG + "{% filter slice(9999, s) %}a{% endfilter %}",
    BIG + "{{ ([{'a': s}] * 2)|sort(attribute='a,' * 9999) }}",
    BIG + "{{ s.strip('x' * 999999 ~ s) }}",
    "{{ ([[1] * 99999999] * 99999999) ~ '' }}",
    "{% raw %}endraw {{ '{% endraw %}{{ [[1] * 99999999] * 99999999 }}",
    "{{ ('a' * 4000000).split('') }}",
    "{{ range(99999)|map('string')|map('batch', 99999, 1)|list }}",
    "{{ ([[1]] * 50000)|sum(start=[]) }}",
    "{{ d.strftime('%255Y' * 999999) }}",
    DOUBLED + "{% set a = [a, a] %}" * 60 + "{{ a }}",
    DOUBLED + "{% set a = a, a %}" * 60 + "{{ a is startingwith 'x' }}",
    DOUBLED + "{% set a = a + a %}" * 60,
    DOUBLED + "{% set a = dict(x=a, y=a) %}" * 60 + "{{ a|pprint }}",
    DOUBLED + "{% set a = a|chain(a) %}" * 60 + "{{ a in 'x' }}",
]
NUMBERS = "0 1 2 -1 7 255 4096 65000 65535 70000 99999999 9999999999 9223372036854775807 "
LOWEST = "-9223372036854775808"
NUMBERS += f"{LOWEST} 2**127 1.5 -0.0 1e308 1e-320"
ATOMS = "n s l d none true '' 'é' 'a,b' '\\n' [] {} {'a':s} (n,s) range(99999)"
FILTERS = (
    "abs attr batch bool capitalize chain count default dictsort e first float format groupby "
    "indent int items join last length lines list lower map max min pprint reject rejectattr "
    "replace reverse round safe select selectattr slice sort split string sum title trim unique "
    "upper zip"
)
METHODS = (
    "capitalize count endswith find format get items join keys ljust lstrip removeprefix replace "
    "rfind rjust split splitlines startswith strftime strip title upper values zfill"
)
KEYWORDS = "attribute default start width precision reverse d"
TESTS = "divisibleby eq in lt odd startingwith upper"


class Templates:
    def __init__(self, seed):
        self.rng = random.Random(seed)

    def word(self, words):
        return self.rng.choice(words.split())

    def maybe(self, text):
        return self.rng.choice(["", text])

    def format(self):
        width = self.maybe(self.word(NUMBERS))
        precision = self.maybe("." + self.word(NUMBERS))
        flags = self.maybe(self.word("+ - # 0 +#0"))
        kind = self.word("d f e g s c x b Y z")
        name = self.maybe(self.word("0 a 0[0] 0[é] 0.year"))
        fill = self.maybe(self.word("> é^ }< 9>"))
        grouping = self.maybe(self.word(", _"))
        in_braces = f"{{{name}:{fill}{flags}{width}{grouping}{precision}{kind}}}"
        after_percent = f"%{self.maybe(self.word('(a) (é) ( %'))}{flags}{width}{precision}{kind}"
        value = self.word(f"{NUMBERS} {ATOMS}")
        return self.rng.choice(
            [
                f"'{in_braces}'.format({value})",
                f"'{after_percent}' % {value}",
                f"d.strftime('{after_percent}')",
                f"'{in_braces}{after_percent}'",
            ]
        )

    def arguments(self, depth):
        given = [self.expression(depth - 1) for _ in range(self.rng.choice([0, 0, 1, 1, 2]))]
        if self.rng.random() < 0.1:
            given.insert(0, repr(self.word(FILTERS)))
        if self.rng.random() < 0.1:
            given.append(f"{self.word(KEYWORDS)}={self.expression(0)}")
        return ", ".join(given)

    def expression(self, depth):
        if depth <= 0:
            return self.word(self.rng.choice([NUMBERS, ATOMS]))
        inner = self.expression(depth - self.rng.choice([1, 1, 2]))
        forms = [
            self.format,
            lambda: f"({inner})|{self.word(FILTERS)}({self.arguments(depth - 1)})",
            lambda: f"({inner})|{self.word(FILTERS)}({self.arguments(depth - 1)})",
            lambda: f"({inner}).{self.word(METHODS)}({self.arguments(depth - 1)})",
            lambda: f"{inner} {self.word('* * + ~ % ** // == in')} {self.expression(depth - 1)}",
            lambda: f"[{inner}, {self.expression(0)}]",
            lambda: f"({inner})[{':'.join(self.maybe(self.word(NUMBERS)) for _ in range(3))}]",
            lambda: f"({inner}) is {self.word(TESTS)}({self.arguments(1)})",
        ]
        return self.rng.choice(forms)()

    def template(self):
        first = self.maybe(f"{{% set s = {self.expression(1)} %}}")
        return f"{first}{{{{ {self.expression(self.rng.randrange(1, 4))} }}}}"


def catalog_of(templates):
    parameters = {"d": {"type": "datetime", "default": "2020-02-29"}}
    sources = {
        str(number): {
            "driver": "numpy",
            "parameters": parameters,
            "args": {"path": template, "n": 3, "s": "b é a", "l": [3, 1, 2]},
        }
        for number, template in enumerate(templates)
    }
    Path("c.yaml").write_text(json.dumps({"sources": sources}))
    return sb.open_catalog("c.yaml")


def main(seed, count):
    generator = Templates(seed)
    templates = HOSTILE + [generator.template() for _ in range(count)]
    catalog = catalog_of(templates)
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + (512 << 20),) * 2)
    rendered = 0
    for name, template in zip(catalog, templates, strict=True):
        print(template[:300], flush=True)
        try:
            catalog[name].describe()
        except sb.Error as error:
            assert not isinstance(error, sb.InternalError), error
            # The engine's panics are caught too. Negating this step is the only one that is known.
            assert "the engine fails" not in str(error) or LOWEST in template, error
        else:
            assert template not in HOSTILE
            rendered += 1
    assert rendered > count / 8


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
