"""Runs a pyopencl kernel over each partition of a catalog entry, and checks it against the CPU."""

from pathlib import Path

import numpy as np
import pyopencl as cl

import sourcebook as sb

SPREAD = """
kernel void spread(global const float *rows, ulong width, global float *out) {
    global const float *row = rows + get_global_id(0) * width;
    float least = row[0], most = row[0];
    for (ulong i = 1; i < width; i++) {
        least = fmin(least, row[i]);
        most = fmax(most, row[i]);
    }
    out[get_global_id(0)] = most - least;
}
"""

scans = sb.open_catalog(Path(__file__).parent.parent / "catalogs" / "demo.yaml")["scans"]
device = sb.device.default_device()
spread = cl.Kernel(cl.Program(device.context, SPREAD).build(), "spread")

for index, scan in enumerate(sb.device.to_device(scans, device)):
    rows, width = scan.shape
    spreads = sb.device.Buffer(device, rows * 4)
    spread(device.queue, (rows,), None, scan.memory, np.uint64(width), spreads.memory)

    found = spreads.numpy(rows, np.float32)
    np.testing.assert_array_equal(found, np.ptp(scans.read_partition(index), axis=1))
    print(f"partition {index}: {rows} spreads on {device} equal the CPU's")
