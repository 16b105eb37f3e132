"""All of Intake's format: the same results where it is right, and right ones where it is not."""

import json
import warnings
from pathlib import Path

import intake
import jsonschema
import numpy as np
import pytest
import tables
import yaml

from support import DEMO, ROOT, as_json, fails, run

PARAMETERS = {
    "n": {"type": "int", "default": 7},
    "x": {"type": "float", "default": 2},
    "s": {"type": "str", "default": "Hello_World"},
    "form": {"type": "str", "default": "%03d"},
    "flag": {"type": "bool", "default": True},
    "names": {"type": "mlist", "default": ["a", "b"], "allowed": ["a", "b", "c"]},
    "table": {"type": "dict", "default": {"k": 1}},
    "d": {"type": "datetime", "default": "1982.03.04"},
    "moment": {"type": "datetime", "default": "2020-02-29T05:06:07.25+01:00"},
    "epoch": {"type": "datetime"},
    "home": {"type": "str", "default": "env(DATA_ROOT)"},
}
TEMPLATES = [
    "{{ n }} {{ x }} {{ flag }} {{ names }} {{ table }} {{ none }}",
    "{{ n / 2 }} {{ n % 4 }} {{ home }}",
    "{{ '%02d' % n }} {{ '%s-%05.1f' % (s, x) }} {{ form % (n + 1) }} {{ '%d' % -n ~ '%' }}",
    '{{ "%02d"|format(n) }} {{ "{:03d}/{}".format(n, s) }} {{ "%(k)d" % table }}',
    "{{ s[0] }} {{ s[:4] }} {{ s[:-2] }} {{ s[::-1] }} {{ s[:3].upper() }} {{ s.lower() }}",
    "{{ s.split('_')[1] }} {{ s.replace('_', '/') }}",
    "{{ (n|string).zfill(3) }} {{ '-'.join(names) }}",
    "{% with t = {'a': 'x', 'b': 'y'} -%}\n  {{ t[names[1]] }}\n{%- endwith %}\n",
    "{{ d }} {{ moment }} {{ epoch }} {{ d.year }}/{{ '%02d' % d.month }}",
    "{{ d.dayofyear }} {{ d.date() }} {{ moment.isoformat() }}",
    "{{ d.strftime('%Y%m%d_%Hz %j %b %y %%f') }} {{ moment.strftime('%S.%f%z') }}",
    "{{ env(DATA_ROOT) }} {{ env('DATA_ROOT') }} {{ env(UNSET, 'other') }} {{ env(UNSET, bare) }}",
    "no template, but a last newline\n",
    "{{ CATALOG_DIR }}x {{ sibling }} {{ unknown|default('fallback') }} {year}",
]


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("DATA_ROOT", "/data")
    monkeypatch.delenv("UNSET", raising=False)


def write(name="c.yaml", shared=None, **sources):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(
        yaml.safe_dump({"metadata": {"parameters": shared or {}}, "sources": sources})
    )


def entry(path, parameters=None, driver="numpy", **args):
    described = {name: {"description": "", **it} for name, it in (parameters or {}).items()}
    return {"driver": driver, "parameters": described, "args": {"path": path, **args}}


def nested(path, parameters=None, **args):
    return entry(path, parameters, "yaml_file_cat", **args)


def rendered(name, catalog="c.yaml", **values):
    given = [part for key, value in values.items() for part in ("-p", f"{key}={value}")]
    return as_json("describe", catalog, name, *given)["args"]["path"]


@pytest.mark.parametrize("template", TEMPLATES, ids=range(len(TEMPLATES)))
@pytest.mark.parametrize(
    "values", [{}, {"n": "0x10", "x": "1e-3", "d": "2021-12-31 23:00", "names": "['c', 'a']"}]
)
def test_templates_render_as_in_intake(template, values):
    write(x=entry(template, PARAMETERS, sibling="beside"))
    with warnings.catch_warnings(action="ignore"):
        _, expected = intake.open_catalog("c.yaml")._entries["x"]._create_open_args(dict(values))
    assert rendered("x", **values) == expected["path"]


def test_where_intake_is_silently_wrong():
    parameters = {"flag": {"type": "bool"}, "d": {"type": "datetime", "default": 20200102}}
    parameters |= {"root": {"type": "str", "default": "env(DATA_ROOT)/raw"}}
    write(
        x=entry("{{ flag }} {{ d.year }} {{ root }}", parameters),
        unset=entry("{{ env(UNSET) }}/a.npy"),
        undefined=entry("{{ yaer }}.npy", {"year": {"type": "int"}}),
        no_default=entry("{{ picks }}", {"picks": {"type": "mlist", "allowed": ["a"]}}),
    )
    assert rendered("x", flag="false") == "False 2020 /data/raw"
    assert rendered("x", root="env(DATA_ROOT)").endswith(" env(DATA_ROOT)")
    fails("describe", "c.yaml", "unset", saying="variable UNSET is not set")
    fails("describe", "c.yaml", "undefined", saying="'yaer'; did you mean 'year'?")
    assert rendered("undefined", yaer=1) == "1.npy"
    fails("describe", "c.yaml", "no_default", saying="'picks'")
    fails("describe", "c.yaml", "no_default", "-p", "picks=a,z", saying="unknown value 'z'")
    fails("describe", "c.yaml", "x", "-p", "d=01/02/2020", saying="starts with its year")


def test_dates_have_bounds():
    write(x=entry("{{ d }}", {"d": {"type": "datetime", "default": "today", "min": "1981.09.01"}}))
    assert rendered("x") > "2020"
    fails("describe", "c.yaml", "x", "-p", "d=1981-08-31T23:59", saying="below the minimum")


def test_shell_is_refused_and_nothing_is_imported():
    sources = {
        "a": entry("{{ shell(touch) }}"),
        "b": entry("x", {"p": {"default": "shell(touch ran)"}}),
    }
    Path("c.yaml").write_text(
        yaml.safe_dump({"plugins": {"source": [{"module": "gone"}]}, "sources": sources})
    )
    for name in sources:
        fails("describe", "c.yaml", name, saying="shell() is refused")
    assert run("list", "c.yaml").stderr == "" and not Path("ran").exists()


def test_the_precedence_of_parameters():
    own = {"a": {"type": "str", "default": "own"}}
    path = "{{ a }} {{ b }} {{ c }} {{ d }}"
    inner = {name: {"default": "inner"} for name in "abc"} | {"unused": {"default": "env(UNSET)"}}
    write("sub/v1.yaml", inner, x=entry(path, own))
    version = {"version": {"type": "int", "default": 1}}
    passed = {"d": {"type": "str", "default": "passed"}}
    write(
        shared={name: {"default": "parent"} for name in "ab"},
        sub=nested("sub/v{{ version }}.yaml", version, user_parameters=passed),
    )
    assert rendered("sub.x") == rendered("sub/x") == "own parent inner passed"
    assert rendered("sub.x", a=1, b=2, c=3, d=4, version=1) == "1 2 3 4"
    fails("describe", "c.yaml", "sub.x", "-p", "version=2", saying="v2.yaml: no such file")


def test_a_nested_catalog_has_its_own_folder_and_is_loaded_on_first_use():
    write("sub/inner.yaml", x=entry("{{ CATALOG_DIR }}a.npy"))
    write(
        sub=nested("{{ CATALOG_DIR }}/sub/inner.yaml"),
        gone=nested("gone.yaml"),
        loop=nested("sub/../c.yaml"),
    )
    assert (
        rendered("sub.x")
        == rendered("loop.loop.sub.x").replace("sub/../", "")
        == f"{Path.cwd()}/sub/a.npy"
    )
    assert len(as_json("list", "c.yaml")) == 3
    listed = run("list", "c.yaml", "--recursive", "--json")
    assert [it["name"] for it in json.loads(listed.stdout)] == ["gone", "loop", "sub", "sub/x"]
    assert (
        listed.returncode == 1
        and "gone.yaml" in listed.stderr
        and "includes itself" in listed.stderr
    )


def test_globs_and_folders_of_catalogs():
    write("cats/a.yaml", {"n": {"default": 1}}, x=entry("{{ n }}"))
    write("cats/b.yml", y=entry("y"))
    Path("cats/environment.yml").write_text("dependencies: [numpy]")
    for location in ["cats", "cats/?.y*ml"]:
        assert [it["name"] for it in as_json("list", location)] == ["x", "y"]
        assert (rendered("x", location, n=2), rendered("y", location, n=2)) == ("2", "y")
    write(all=entry("cats", driver="yaml_files_cat", flatten=False))
    assert [it["name"] for it in as_json("list", "c.yaml", "-r")] == [
        "all",
        "all/a",
        "all/a/x",
        "all/b",
        "all/b/y",
    ]
    write("cats/c.yaml", x=entry("again"))
    fails("list", "cats", saying=["'x' is in both", "a.yaml", "c.yaml"])


def test_aliases():
    for number in range(3):
        np.save(f"{number}.npy", [number])
    write("other/o.yaml", far=entry("../{{ n }}.npy", {"n": {"type": "int"}}))

    def alias(target, parameters=None, **args):
        return {
            "driver": "intake.source.derived.AliasSource",
            "parameters": parameters,
            "args": {"target": target, **args},
        }

    write(
        shared={"n": {"default": 0}},
        base=entry("{{ n }}.npy"),
        plain=alias("base"),
        two=alias("plain", kwargs={"n": 2}),
        chosen=alias("{{ pick }}", {"pick": {"default": "a"}}, mapping={"a": "base", "b": "two"}),
        far=alias("{{ CATALOG_DIR }}/other/o.yaml:far", kwargs={"n": 1}),
        loop=alias("loop"),
        slip=alias("bsae"),
    )
    for what, value in [
        ("plain", 0),
        ("two", 2),
        ("chosen", 0),
        ("far", 1),
        ("plain -p n=1", 1),
        ("chosen -p pick=b", 2),
    ]:
        assert as_json("head", "c.yaml", *what.split()) == [value]
    assert as_json("describe", "c.yaml", "plain")["args"] == {"target": "base"}
    fails("head", "c.yaml", "loop", saying="leads to itself")
    fails("head", "c.yaml", "slip", saying=["entry 'slip'", "did you mean 'base'?"])


def test_driver_lists_mappings_and_class_paths():
    np.save("a.npy", [1, 2])
    labelled = {
        "other": {"class": "zarr"},
        "ours": {"class": "intake.source.npy:NPySource", "args": {"chunks": 1}},
    }
    write(
        listed=entry("a.npy", driver=["zarr", "intake.source.npy.NPySource"]),
        labelled=entry("a.npy", driver=labelled),
        off=entry("a.npy", driver=None),
    )
    assert [(it["name"], it["driver"]) for it in as_json("list", "c.yaml")] == [
        ("labelled", "zarr"),
        ("listed", "zarr"),
    ]
    assert as_json("head", "c.yaml", "listed") == [1, 2]
    assert as_json("inspect", "c.yaml", "labelled")["npartitions"] == 2
    fails(
        "head",
        "c.yaml",
        "labelled",
        "-p",
        "plugin=other",
        saying=["a.npy", "neither an archive"],
    )


def test_version_2_as_intake_writes_it():
    np.save("a-1.npy", [1])
    np.save("a-2.npy", [2])
    with tables.open_file("a.h5", "w") as file:
        file.create_array("/", "x", [3])
        file.create_array("/", "y", [4])
    catalog = intake.entry.Catalog()
    readers = intake.readers
    catalog["array"] = readers.NumpyReader(
        readers.datatypes.NumpyFile("{CATALOG_DIR}/a-{n}.npy"), metadata={"description": "One"}
    )
    catalog["node"] = readers.datatypes.HDF5("{CATALOG_DIR}/a.h5", path="/y")
    catalog["computed"] = readers.NumpyReader(readers.datatypes.NumpyFile("a-1.npy")).apply(len)
    catalog["zarr"] = readers.datatypes.Zarr("a.zarr")
    catalog.user_parameters["n"] = 1
    catalog.aliases.update(array="array", computed="computed")
    catalog.to_yaml_file("c.yaml")
    listed = {it["name"]: it for it in as_json("list", "c.yaml")}
    assert sorted(listed) == sorted(intake.open_catalog("c.yaml"))
    assert (listed["array"]["driver"], listed["array"]["description"]) == (
        "intake.readers.readers:NumpyReader",
        "One",
    )
    for what, value in [("array", 1), ("array -p n=2", 2), ("node", 4)]:
        assert as_json("head", "c.yaml", *what.split()) == [value]
    fails("head", "c.yaml", "computed", saying="Pipeline")
    fails("head", "c.yaml", "zarr", saying="a.zarr")


def test_many_templates_share_one_limit_of_work():
    write(x=entry(["{% for a in range(9999) %}{% endfor %}"] * 1000))
    fails("describe", "c.yaml", "x", saying="limit of")


def test_the_json_schema_knows_every_driver_and_argument():
    schema = json.loads((ROOT / "docs/catalog.schema.json").read_text())
    jsonschema.validate(yaml.safe_load(DEMO.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"sources": {"x": entry("a.npy", combine="stak")}}, schema)
    offered = schema["$defs"]["entry"]["properties"]["driver"]["anyOf"][0]["enum"]
    drivers = {driver["name"]: driver["arguments"] for driver in as_json("drivers")}
    assert sorted(offered) == sorted(drivers)
    for name in ["numpy", "hdf5", "tar_images"]:
        (rule,) = [
            it
            for it in schema["$defs"]["entry"]["allOf"]
            if it["if"]["properties"]["driver"].get("const") == name
        ]
        assert sorted(rule["then"]["properties"]["args"]["properties"]) == sorted(drivers[name])
