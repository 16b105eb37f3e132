import json
import os
import pickle
import runpy
import subprocess
from pathlib import Path

import pytest

import sourcebook as sb
from support import ROOT, as_json, example, output, python, run


def test_devices_are_what_pyopencl_sees(pocl, cl):
    seen = [d for platform in cl.get_platforms() for d in platform.get_devices()]
    ours = [(d.name, d.memory, d.max_buffer_size) for d in sb.device.devices()]
    assert sorted(ours) == sorted((d.name, d.global_mem_size, d.max_mem_alloc_size) for d in seen)
    assert [d.kind for d in pocl] == ["cpu", "cpu"] and pocl[0] != pocl[1]
    assert sb.device.devices() == sb.device.devices() and sb.device.hint() is None
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(pocl[0])


def test_the_command_lists_name_kind_and_memory(pocl, monkeypatch):
    monkeypatch.setenv("POCL_MEMORY_LIMIT", "1")
    listed = [d for d in as_json("devices") if d["platform"] == pocl[0].platform]
    expected = [(d.name, "cpu", 1 << 30) for d in pocl]
    assert [(d["name"], d["kind"], d["memory"]) for d in listed] == expected
    assert f"{pocl[0].name}  cpu   1.00 GiB" in output("devices")


@pytest.mark.parametrize("missing", ["driver", "loader"])
def test_without_opencl_there_is_an_empty_list_and_a_hint(missing, monkeypatch):
    Path("empty").mkdir()
    monkeypatch.setenv("OCL_ICD_VENDORS", str(Path("empty").resolve()))
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    if missing == "loader":
        # A file that is no library ends the search for one.
        Path("empty/libOpenCL.so.1").write_bytes(bytes(1000))
        monkeypatch.setenv("LD_LIBRARY_PATH", "empty", prepend=os.pathsep)
        monkeypatch.delenv("OPENCL_DYLIB_PATH", raising=False)
    result = run("devices", "--json")
    assert (result.returncode, json.loads(result.stdout)) == (0, [])
    assert result.stderr.startswith("hint: no OpenCL") and "pocl-opencl-icd" in result.stderr
    assert missing == "driver" or "loader" in result.stderr
    assert output("devices") == ""
    said = python("""
        import sourcebook as sb
        assert sb.device.devices() == []
        try:
            sb.device.to_device([])
        except sb.Error as error:
            assert str(error) == sb.device.hint()
            print("hint:", error)
    """)
    assert said == result.stderr


def test_importing_the_package_loads_no_device_code():
    python("""
        import sys, sourcebook
        assert not {"sourcebook.device", "numpy"} & set(sys.modules)
        sourcebook.device.devices()
        assert "pyopencl" not in sys.modules
    """)


def test_a_forked_child_gets_an_error_and_harms_nothing(pocl):
    python("""
        import os, sourcebook as sb
        device = sb.device.default_device()
        buffer = sb.device.Buffer(device, 3)
        buffer.set(b"abc")
        stream = sb.device.to_device([b"x"] * 5, device)
        part = next(stream)
        if (child := os.fork()) == 0:
            uses = [part.numpy, lambda: buffer.set(b"xyz"), lambda: list(stream)]
            for use in [*uses, lambda: sb.device.Buffer(device, 1).int_ptr]:
                try:
                    use()
                    os._exit(1)
                except sb.Error as error:
                    assert "spawn" in str(error)
            buffer.free()
            del buffer, stream, part, uses
            device.pool.clear()
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
        assert buffer.numpy(3, "u1").tobytes() == b"abc" and len(list(stream)) == 4
    """)


def test_the_examples_agree_with_the_cpu(pocl, capsys):
    runpy.run_path(str(ROOT / "examples" / "device_kernel.py"))
    assert capsys.readouterr().out == example("device_kernel")
    assert example("device_kernel").count("equal the CPU's") == 9


def test_the_test_command_fails_without_pocl_if_it_is_required():
    Path("scripts").mkdir()
    Path("scripts/test").write_text((ROOT / "scripts" / "test").read_text())
    Path("scripts/pocl.sh").write_text("find_pocl() { false; }")
    Path(".venv/bin").mkdir(parents=True)
    for program in ["scripts/setup", "scripts/develop", ".venv/bin/pytest", ".venv/bin/cargo"]:
        Path(program).symlink_to("/bin/true")

    def outcome(required):
        path = f"{Path('.venv/bin').resolve()}{os.pathsep}{os.environ['PATH']}"
        env = {**os.environ, "PATH": path, "SOURCEBOOK_REQUIRE_OPENCL": required}
        return subprocess.run(["bash", "scripts/test"], env=env, capture_output=True, text=True)

    assert outcome("1").returncode == 1
    assert outcome("").returncode == 0 and "OpenCL tests did not run" in outcome("").stdout
