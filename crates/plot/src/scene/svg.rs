use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sourcebook_core::Result;

use super::{Anchor, Position, Scene, Shape, png, size_of};
use crate::colour::Rgb;

impl Scene<'_> {
    pub(crate) fn to_svg(&self) -> Result<String> {
        let Self { width, height, .. } = self;
        let shapes = self.shapes.iter().map(element).collect::<Result<Vec<_>>>()?.join("\n");
        Ok(format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="DejaVu Sans, Verdana, sans-serif">
<rect width="{width}" height="{height}" fill="white"/>
{shapes}
</svg>
"#
        ))
    }
}

fn element(shape: &Shape<'_>) -> Result<String> {
    Ok(match shape {
        Shape::Lines { runs, colour, width } => {
            let run = |run: &Vec<Position>| {
                format!(
                    "M{}",
                    Vec::from_iter(run.iter().map(|(x, y)| format!("{x:.1},{y:.1}"))).join(" ")
                )
            };
            let path = String::from_iter(runs.iter().map(run));
            let colour = hex(*colour);
            format!(
                r#"<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width}" stroke-linejoin="bevel"/>"#
            )
        }
        Shape::Dots { centres, colour, radius } => {
            let dot =
                |(x, y): &Position| format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="{radius}"/>"#);
            format!(
                r#"<g fill="{}">{}</g>"#,
                hex(*colour),
                String::from_iter(centres.iter().map(dot))
            )
        }
        Shape::Text { text, at: (x, y), anchor, size, colour } => {
            let anchor = match anchor {
                Anchor::Start => "start",
                Anchor::Middle => "middle",
                Anchor::End => "end",
            };
            let text = escape(text);
            let colour = hex(*colour);
            format!(
                r#"<text x="{x:.1}" y="{y:.1}" font-size="{size}" text-anchor="{anchor}" fill="{colour}">{text}</text>"#
            )
        }
        Shape::Picture { pixels, corner: (x, y) } => {
            let (width, height) = size_of(pixels);
            let data = BASE64_STANDARD.encode(png::encode(pixels.as_bytes(), (width, height))?);
            format!(
                r#"<image x="{x}" y="{y}" width="{width}" height="{height}" xlink:href="data:image/png;base64,{data}"/>"#
            )
        }
    })
}

fn hex([red, green, blue]: Rgb) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}

/// Control characters are escaped already. XML forbids two more.
fn escape(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    text.replace(['\u{FFFE}', '\u{FFFF}'], "\u{FFFD}")
}
