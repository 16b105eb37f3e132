"""What the builder writes loads to the same values here and in PyYAML, which reads YAML 1.1."""

import json
from pathlib import Path

import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

import sourcebook as sb

WORDS = [
    *["no", "On", "y", "~", "null", "=", "<<", "0x", "0b", "---", "2020-01-02", " 1:02:03", "e+"],
    *"0179_.:-+?#'\"\\[{,&*!|>%@` \t\n\r\0\x1b\x7f\x85\xa0\u2028\u202e\ufeff\uffffé😀",
]
TEXTS = st.lists(st.sampled_from(WORDS), max_size=4).map("".join) | st.text(max_size=6)
NUMBERS = st.integers(-(2**63), 2**64 - 1) | st.floats(allow_nan=False, allow_infinity=False)
VALUES = st.recursive(
    TEXTS | NUMBERS | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXTS, inner, max_size=4),
    max_leaves=12,
)


@settings(max_examples=300)
@given(VALUES)
@example({"k" * 2000: {"\xa0" * 200: [[], {}, [[1e21, -0.0]]]}, "long": "word " * 50})
@example([first + second for first in WORDS for second in WORDS])
@example({first + second: 1 for first in WORDS for second in WORDS})
def test_any_value_loads_as_itself(value):
    Path("c.yaml").unlink(missing_ok=True)
    catalog = sb.CatalogBuilder(metadata={"value": value}).save("c.yaml")
    in_pyyaml = yaml.safe_load(Path("c.yaml").read_bytes())
    # JSON tells 1 from 1.0 and from True, and shows the order of keys.
    assert json.dumps(in_pyyaml["metadata"]["value"]) == json.dumps(value)
    assert json.dumps(catalog.metadata["value"]) == json.dumps(value)


@settings(max_examples=100)
@given(
    VALUES, st.sampled_from(['{"sources": {"old": {"driver": "x"}}}', "sources:\n    old: {}\n"])
)
@example([1e-9, 1e21, *WORDS], '{"sources": {}}')
def test_any_value_is_added_as_itself(value, text):
    Path("c.yaml").write_text(text)
    sb.CatalogBuilder().add_entry("new", "x", value=value).add_to("c.yaml")
    load = json.loads if text.startswith("{") else yaml.safe_load
    for reader in {load, yaml.safe_load}:
        found = reader(Path("c.yaml").read_bytes())["sources"]["new"]["value"]
        assert json.dumps(found) == json.dumps(value)
