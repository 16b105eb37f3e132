# Sourced from the root. `find_pocl` succeeds if PoCL, the OpenCL driver for the CPU, can be used.
# Where it is missing, it is installed with apt as root, or else into .venv with micromamba.

# This asks the loader itself, so that no fault of ours can pass for a missing driver.
has_pocl() {
    .venv/bin/python - 2>/dev/null <<'PYTHON'
import ctypes as c, os, sys

loader = c.CDLL(os.environ.get("OPENCL_DYLIB_PATH") or "libOpenCL.so.1")
platforms, name, CL_PLATFORM_NAME = (c.c_void_p * 64)(), c.create_string_buffer(1024), 0x902
loader.clGetPlatformIDs(len(platforms), platforms, None)
for platform in filter(None, platforms):
    loader.clGetPlatformInfo(c.c_void_p(platform), CL_PLATFORM_NAME, c.c_size_t(1024), name, None)
    if name.value == b"Portable Computing Language":
        sys.exit(0)
sys.exit(1)
PYTHON
}

use_own_pocl() {
    local prefix="$PWD/.venv/pocl"
    [[ -d "$prefix/etc/OpenCL/vendors" ]] || return
    export OCL_ICD_VENDORS="$prefix/etc/OpenCL/vendors" OPENCL_DYLIB_PATH="$prefix/lib/libOpenCL.so.1"
    has_pocl && return
    unset OCL_ICD_VENDORS OPENCL_DYLIB_PATH
    return 1
}

install_pocl_with_apt() {
    [[ $EUID == 0 ]] && command -v apt-get >/dev/null || return
    echo "Installing PoCL with apt."
    # One unreachable source fails the update, though the others may have the package.
    apt-get update -qq || true
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
        pocl-opencl-icd ocl-icd-libopencl1 >/dev/null && has_pocl
}

install_pocl_with_micromamba() {
    command -v micromamba >/dev/null || return
    echo "Installing PoCL into .venv/pocl with micromamba."
    micromamba create --quiet --yes --prefix "$PWD/.venv/pocl" --channel conda-forge \
        pocl-cpu ocl-icd && use_own_pocl
}

find_pocl() {
    has_pocl || use_own_pocl || install_pocl_with_apt || install_pocl_with_micromamba
}
