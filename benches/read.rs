//! The Rust side of `benches/run.py`: for each path on stdin, times opening it and reading it whole.

use std::time::Instant;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    if !std::env::args().any(|argument| argument == "--serve") {
        println!("Run scripts/bench, which measures this beside the peers.");
        return Ok(());
    }
    for path in std::io::stdin().lines() {
        let path = path?;
        let start = Instant::now();
        let array = sourcebook::open(path)?.read()?.into_array()?;
        let seconds = start.elapsed().as_secs_f64();
        let checksum = crc32fast::hash(array.as_bytes());
        drop(array);
        println!("{seconds} {checksum}");
    }
    Ok(())
}
