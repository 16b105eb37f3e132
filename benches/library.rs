//! Measures what only Rust callers use: an owned `ndarray` array, and rows as structs.
//!
//! `cargo bench --bench library` prints a table. It needs 1 GiB of disk under `target/`. With
//! `-- --small`, it checks the benchmark itself on a hundredth of the data.

use std::error::Error;
use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use sourcebook::arrow_array::cast::AsArray;
use sourcebook::arrow_array::types::{Float32Type, Int32Type, Int64Type, UInt8Type};
use sourcebook::hdf5::{File, Mode, Options};
use sourcebook::ndarray::Array3;
use sourcebook::{DType, Selection, Table};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ROUNDS: usize = 7;
/// 512 planes of `f32` take 512 MiB.
const PLANES: usize = 512;
const PLANE_SIDE: usize = 512;
const ROWS: usize = 10_000_000;
const STATIONS: [&str; 3] = ["harbour", "airfield", "summit"];

/// The columns of the demo's weather table, and a time.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Stored {
    time: i64,
    hour: i32,
    station: String,
    temperature: f32,
    humidity: u8,
    raining: bool,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Numbers {
    time: i64,
    hour: i32,
    temperature: f32,
    humidity: u8,
    raining: bool,
}

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    if let [flag, reader, path] = arguments.as_slice()
        && flag == "--peak-memory"
    {
        let before = peak_bytes()?;
        black_box(read_array(reader, Path::new(path))?);
        println!("{}", peak_bytes()? - before);
        return Ok(());
    }
    let divisor = if arguments.iter().any(|argument| argument == "--small") { 100 } else { 1 };
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    println!("| Task | Peer | Sourcebook | Ratio |\n|---|---|---|---|");
    owned_array(&folder.path().join("array.npy"), PLANES / divisor)?;
    rows_into_structs(&folder.path().join("table.h5"), ROWS / divisor)
}

fn read_array(reader: &str, path: &Path) -> Result<Array3<f32>> {
    Ok(match reader {
        "sourcebook" => sourcebook::open(path)?.read()?.into_array()?.into_ndarray()?,
        _ => ndarray_npy::read_npy(path)?,
    })
}

/// The most memory that this process has had, as Linux reports it.
fn peak_bytes() -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no VmHWM")?;
    Ok(line.trim_end_matches("kB").trim().parse::<u64>()? << 10)
}

fn owned_array(path: &Path, planes: usize) -> Result<()> {
    let shape = (planes, PLANE_SIDE, PLANE_SIDE);
    let array = Array3::from_shape_fn(shape, |(plane, row, column)| (plane * row + column) as f32);
    ndarray_npy::write_npy(path, &array)?;
    let bytes = array.len() * size_of::<f32>();
    drop(array);

    compare(
        &format!("An owned array of {} MiB, beside `ndarray_npy::read_npy`", bytes >> 20),
        || read_array("sourcebook", path),
        || read_array("ndarray-npy", path),
    )?;
    // Each reader gets a process of its own, because a peak cannot be measured twice.
    let peak = |reader| -> Result<f64> {
        let mut command = Command::new(std::env::current_exe()?);
        let output = command.args(["--peak-memory", reader]).arg(path).output()?;
        Ok(String::from_utf8(output.stdout)?.trim().parse::<f64>()? / bytes as f64)
    };
    let ours = peak("sourcebook")?;
    let peer = peak("ndarray-npy")?;
    println!("| Its peak memory, over its size | {peer:.3} | {ours:.3} | {:.2} |", peer / ours);
    Ok(())
}

fn rows_into_structs(path: &Path, count: usize) -> Result<()> {
    let row = |index: usize| Stored {
        time: index as i64 * 60,
        hour: (index / 3) as i32,
        station: STATIONS[index % 3].to_owned(),
        temperature: (index % 400) as f32 / 10.0,
        humidity: (index % 100) as u8,
        raining: index.is_multiple_of(7),
    };
    let file = File::open(path, Mode::Replace)?;
    let written = file.create_table("/readings", &DType::of_row(&row(0), 8)?, &Options::new())?;
    for start in (0..count).step_by(100_000) {
        written.append_serialized(&Vec::from_iter((start..count).take(100_000).map(row)))?;
    }
    file.close()?;

    let source = sourcebook::open(path)?;
    let table = source.read()?.into_table()?;
    compare(
        &format!("{count} rows of five numbers into structs, beside a loop over the columns"),
        || Ok(table.deserialize::<Numbers>()?),
        || Ok(numbers_by_hand(&table)),
    )?;
    compare(
        "The same with a `String` in each row",
        || Ok(table.deserialize::<Stored>()?),
        || stored_by_hand(&table),
    )?;
    drop(table);
    let numbers = Selection::all().columns(["time", "hour", "temperature", "humidity", "raining"]);
    compare(
        "The five numbers from an HDF5 file, beside a read and that loop",
        || Ok(source.deserialize::<Numbers>(&Selection::all())?),
        || Ok(numbers_by_hand(&source.read_selection(&numbers)?.into_table()?)),
    )
}

fn numbers_by_hand(table: &Table) -> Vec<Numbers> {
    let mut rows = Vec::with_capacity(table.num_rows());
    for batch in table.batches() {
        let time = batch["time"].as_primitive::<Int64Type>();
        let hour = batch["hour"].as_primitive::<Int32Type>();
        let temperature = batch["temperature"].as_primitive::<Float32Type>();
        let humidity = batch["humidity"].as_primitive::<UInt8Type>();
        let raining = batch["raining"].as_boolean();
        rows.extend((0..batch.num_rows()).map(|row| Numbers {
            time: time.value(row),
            hour: hour.value(row),
            temperature: temperature.value(row),
            humidity: humidity.value(row),
            raining: raining.value(row),
        }));
    }
    rows
}

fn stored_by_hand(table: &Table) -> Result<Vec<Stored>> {
    let mut rows = Vec::with_capacity(table.num_rows());
    for batch in table.batches() {
        let time = batch["time"].as_primitive::<Int64Type>();
        let hour = batch["hour"].as_primitive::<Int32Type>();
        let station = batch["station"].as_binary::<i32>();
        let temperature = batch["temperature"].as_primitive::<Float32Type>();
        let humidity = batch["humidity"].as_primitive::<UInt8Type>();
        let raining = batch["raining"].as_boolean();
        for row in 0..batch.num_rows() {
            rows.push(Stored {
                time: time.value(row),
                hour: hour.value(row),
                station: str::from_utf8(station.value(row))?.to_owned(),
                temperature: temperature.value(row),
                humidity: humidity.value(row),
                raining: raining.value(row),
            });
        }
    }
    Ok(rows)
}

/// Checks that both give the same result, times them in turns, and prints their medians.
fn compare<T: PartialEq>(
    task: &str,
    ours: impl Fn() -> Result<T>,
    peer: impl Fn() -> Result<T>,
) -> Result<()> {
    if ours()? != peer()? {
        return Err(format!("{task}: the results differ").into());
    }
    let mut own_times = Vec::new();
    let mut peer_times = Vec::new();
    for _ in 0..ROUNDS {
        own_times.push(milliseconds(&ours)?);
        peer_times.push(milliseconds(&peer)?);
    }
    let [ours, peer] = [own_times, peer_times].map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    });
    println!("| {task} | {peer:.0} ms | {ours:.0} ms | {:.2}x |", peer / ours);
    Ok(())
}

/// The time does not include dropping the result.
fn milliseconds<T>(work: impl Fn() -> Result<T>) -> Result<f64> {
    let start = Instant::now();
    let _result = black_box(work()?);
    Ok(start.elapsed().as_secs_f64() * 1000.0)
}
