//! Runs an OpenCL kernel over each partition of a catalog entry, and checks it against the CPU.
#![allow(unsafe_code, reason = "nothing can check that a kernel matches its arguments")]

use std::error::Error;

use sourcebook::device::opencl3::kernel::{ExecuteKernel, Kernel};
use sourcebook::device::opencl3::program::Program;
use sourcebook::device::{Buffer, default_device, to_device};
use sourcebook::ndarray::{Array1, Axis};

const SPREAD: &str = "
kernel void spread(global const float *rows, ulong width, global float *out) {
    global const float *row = rows + get_global_id(0) * width;
    float least = row[0], most = row[0];
    for (ulong i = 1; i < width; i++) {
        least = fmin(least, row[i]);
        most = fmax(most, row[i]);
    }
    out[get_global_id(0)] = most - least;
}";

fn main() -> Result<(), Box<dyn Error>> {
    let catalog = concat!(env!("CARGO_MANIFEST_DIR"), "/catalogs/demo.yaml");
    let scans = sourcebook::open_catalog(catalog)?.open("scans")?;
    let device = default_device()?;
    let program = Program::create_and_build_from_source(device.context()?, SPREAD, "")?;
    let kernel = Kernel::create(&program, "spread")?;

    for (index, part) in to_device(&scans, &device)?.enumerate() {
        let scan = part?.into_array()?;
        let rows = scan.shape()[0];
        let width = scan.shape()[1];
        let spreads = Buffer::new(&device, rows * size_of::<f32>())?;
        // SAFETY: the kernel reads `rows` by `width` floats, and writes `rows` of them.
        unsafe {
            ExecuteKernel::new(&kernel)
                .set_arg(&*scan.buffer().memory()?)
                .set_arg(&(width as u64))
                .set_arg(&*spreads.memory()?)
                .set_global_work_size(rows)
                .enqueue_nd_range(device.queue()?)?;
        }
        let mut found = Array1::<f32>::zeros(rows);
        spreads.read_into(&mut found)?;

        let on_host = scans.read_partition(index)?.into_array()?;
        let expected = on_host.view::<f32>()?.map_axis(Axis(1), |row| {
            row.fold(f32::MIN, |a, b| a.max(*b)) - row.fold(f32::MAX, |a, b| a.min(*b))
        });
        assert_eq!(found.into_dyn(), expected);
        println!("partition {index}: {rows} spreads on {device} equal the CPU's");
    }
    Ok(())
}
