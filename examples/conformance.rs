//! Runs the conformance suite on a source given as JSON: `'{"args": {"path": "a.npy", "chunks": 3}}'`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let config = serde_json::from_str(&std::env::args().nth(1).ok_or("give a configuration")?)?;
    sourcebook::conformance::check(&sourcebook::registry().open(&config)?)?;
    println!("conforms");
    Ok(())
}
