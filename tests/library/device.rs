//! Device buffers from Rust. `scripts/test` runs these once it has found PoCL.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use sourcebook::device::opencl3::command_queue::CommandQueue;
use sourcebook::device::opencl3::context::Context;
use sourcebook::device::opencl3::memory::ClMem;
use sourcebook::device::{self, Buffer, Device, arrays_to_device, columns_to_device, to_device};
use sourcebook::ndarray::{Array2, arr1, arr2, s};
use sourcebook::vision::Loader;
use sourcebook::{Array, DType, Error, ErrorKind, Result, Source};

/// A device in a context of its own, so that no other test touches its pool.
fn own_device() -> Device {
    let found = device::default_device().unwrap();
    let context = Context::from_device(&found.context().unwrap().default_device().into()).unwrap();
    Device::from_queue(&CommandQueue::create_default(&context, 0).unwrap()).unwrap()
}

fn demo(entry: &str) -> Result<Source> {
    sourcebook::open_catalog(concat!(env!("CARGO_MANIFEST_DIR"), "/catalogs/demo.yaml"))?
        .open(entry)
}

#[test]
#[ignore = "needs an OpenCL driver"]
fn arrays_of_any_strides_go_and_return_in_logical_order() -> Result<()> {
    let buffer = Buffer::new(&own_device(), 24)?;
    buffer.set(&arr2(&[[1, 2, 3], [4, 5, 6]]).slice(s![..;-1, ..]).t())?;
    assert_eq!(buffer.read(&[6], DType::Int32)?.as_slice::<i32>()?, [4, 1, 5, 2, 6, 3]);

    let mut out = Array2::<i32>::zeros((2, 3));
    buffer.read_into(&mut out.view_mut().reversed_axes())?;
    assert_eq!(out, arr2(&[[4, 5, 6], [1, 2, 3]]));

    let refused = buffer.set(&arr1(&[0u8; 25])).unwrap_err();
    assert_eq!(refused.to_string(), "the array has 25 bytes, but the buffer has 24");
    buffer.set_from(&buffer)?;
    buffer.read_into(&mut out)?;
    assert_eq!(out, arr2(&[[4, 1, 5], [2, 6, 3]]));
    Ok(())
}

#[test]
#[ignore = "needs an OpenCL driver"]
fn threads_wait_for_the_one_callback() -> Result<()> {
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    let buffer = Buffer::new(&own_device(), 3)?.on_initialize(move |buffer| {
        counted.fetch_add(1, Relaxed);
        std::thread::sleep(std::time::Duration::from_millis(20));
        buffer.set_bytes(b"abc")
    });
    for round in 1..=2 {
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    assert_eq!(buffer.read(&[3], DType::UInt8).unwrap().as_bytes(), b"abc")
                });
            }
        });
        assert_eq!(calls.load(Relaxed), round);
        buffer.free();
    }
    Ok(())
}

#[test]
#[ignore = "needs an OpenCL driver"]
fn memory_stays_out_of_the_pool_while_it_is_held() -> Result<()> {
    let device = own_device();
    let memory = Buffer::new(&device, 100)?.memory()?;
    assert_eq!(memory.context().unwrap(), device.context()?.get());
    assert_eq!((device.pool().usage().in_use, device.pool().usage().idle), (100, 0));
    drop(memory);
    assert_eq!((device.pool().usage().in_use, device.pool().usage().idle), (0, 100));
    Ok(())
}

#[test]
#[ignore = "needs an OpenCL driver"]
fn arrays_tables_and_image_batches_arrive_whole() -> Result<()> {
    let device = own_device();
    let scans = demo("scans")?;
    let weather = demo("weather")?;
    let sent = to_device(&scans, &device)?.map(|part| part?.into_array()?.read());
    let read = scans.partitions().map(|block| block?.data.into_array());
    assert_eq!(sent.collect::<Result<Vec<_>>>()?, read.collect::<Result<Vec<_>>>()?);

    let part = to_device(&weather, &device)?.next().unwrap()?;
    assert_eq!(part.column_names(), ["hour", "temperature", "humidity", "raining"]);
    assert_eq!(part.column("hour")?.read()?.as_slice::<i32>()?[..4], [0, 0, 0, 1]);
    assert!(columns_to_device(&weather, ["station"], &device).is_err());

    let shapes = demo("shapes")?;
    let batches = || {
        let batches = Loader::new(10).batches(&shapes).unwrap();
        batches.map(|batch| batch.map(|batch| vec![batch.pixels, batch.labels]))
    };
    let sent = arrays_to_device(batches(), &device)?
        .map(|part| part?.arrays().iter().map(|array| array.read()).collect());
    assert_eq!(sent.collect::<Result<Vec<Vec<_>>>>()?, batches().collect::<Result<Vec<_>>>()?);
    Ok(())
}

#[test]
#[ignore = "needs an OpenCL driver"]
fn a_stream_reads_one_part_ahead_and_keeps_an_error_in_its_place() -> Result<()> {
    let asked = AtomicUsize::new(0);
    let groups = std::iter::repeat_with(|| match asked.fetch_add(1, Relaxed) {
        2 => Err(Error::invalid_data("the third is broken")),
        number => Ok([Array::from_slice(&[], &[number as u8])?]),
    });
    let mut parts = arrays_to_device(groups, &own_device())?;
    for number in 0..2 {
        assert_eq!(parts.next().unwrap()?.into_array()?.read()?.as_bytes(), [number]);
        assert_eq!(asked.load(Relaxed), usize::from(number) + 2);
    }
    assert_eq!(parts.next().unwrap().unwrap_err().kind(), ErrorKind::InvalidData);
    assert!(parts.next().is_none());
    Ok(())
}
