"""OpenCL buffers, and streams from a source into them.

    device = sb.device.devices()[0]
    for part in source.to_device(device):
        kernel(device.queue, part.shape, None, part.memory)

OpenCL is loaded on first use. pyopencl is needed only to run kernels of your own.
"""

from ._buffer import Buffer, DeviceArray
from ._device import Device, Pool, default_device, devices, hint
from ._stream import DeviceTable, to_device

__all__ = [
    "Buffer",
    "Device",
    "DeviceArray",
    "DeviceTable",
    "Pool",
    "default_device",
    "devices",
    "hint",
    "to_device",
]
