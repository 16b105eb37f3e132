use indicatif::BinaryBytes;
use serde_json::json;
use sourcebook::device::{Device, devices, hint};

use crate::output::{Outcome, Output, note};
use crate::table::{self, Column};

pub(super) fn run(output: &mut Output) -> Outcome {
    let devices = devices();
    if let Some(hint) = hint() {
        note(&format!("hint: {hint}"));
    }
    if output.wants_json {
        let entry = |device: &Device| {
            json!({
                "name": device.name(),
                "kind": device.kind().to_string(),
                "memory": device.memory(),
                "max_buffer_size": device.max_buffer_size(),
                "platform": device.platform(),
            })
        };
        return output.json(&devices.iter().map(entry).collect());
    }
    if devices.is_empty() {
        return Ok(());
    }
    let column =
        |title, cell: fn(&Device) -> String| Column::titled(title, devices.iter().map(cell));
    let columns = [
        column("name", Device::to_string),
        column("kind", |device| device.kind().to_string()),
        column("memory", |device| BinaryBytes(device.memory()).to_string()),
        column("largest buffer", |device| BinaryBytes(device.max_buffer_size()).to_string()),
        column("platform", |device| device.platform().to_owned()),
    ];
    table::print(&columns, output)
}
