import os

import pytest

import sourcebook as sb

# PoCL then offers two devices. It reads this when it is first asked for them.
os.environ.setdefault("POCL_DEVICES", "pthread pthread")


@pytest.fixture
def cl(pocl):
    import pyopencl

    return pyopencl


@pytest.fixture
def device(pocl, cl):
    """A device in a context of its own, so that its pool starts empty."""
    return sb.device.Device.from_queue(cl.CommandQueue(cl.Context([pocl[0].queue.device])))
