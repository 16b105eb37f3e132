use sourcebook_core::{Error, ErrorKind, Interrupt, Result};
use tiny_skia::{Color, FillRule, LineJoin, Paint, PathBuilder, Pixmap, Stroke, Transform};

use super::{Anchor, Position, Scene, Shape, font, size_of, text_width};
use crate::colour::Rgb;

/// The rasteriser's time grows faster than the number of edges in a row, so long lines go in pieces.
/// They overlap, which hides the seams.
const POINTS_PER_PATH: usize = 64;

impl Scene<'_> {
    pub(crate) fn to_png(&self) -> Result<Vec<u8>> {
        let canvas = Pixmap::new(self.width, self.height);
        let mut canvas = canvas.ok_or_else(|| Error::invalid_argument("the plot has no pixels"))?;
        canvas.fill(Color::WHITE);
        for shape in &self.shapes {
            Interrupt::check()?;
            draw(shape, &mut canvas);
        }
        // The canvas is opaque, so alpha can be dropped.
        let mut rgb = Vec::with_capacity(canvas.data().len() / 4 * 3);
        canvas.data().chunks_exact(4).for_each(|pixel| rgb.extend_from_slice(&pixel[..3]));
        encode(&rgb, (self.width, self.height))
    }
}

pub(super) fn encode(rgb: &[u8], (width, height): (u32, u32)) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width, height);
    encoder.set_color(png::ColorType::Rgb);
    let written = encoder.write_header().and_then(|mut writer| {
        writer.write_image_data(rgb)?;
        writer.finish()
    });
    written.map_err(|error| Error::new(ErrorKind::Internal, error))?;
    Ok(bytes)
}

fn draw(shape: &Shape<'_>, canvas: &mut Pixmap) {
    match shape {
        Shape::Lines { runs, colour, width } => {
            let stroke = Stroke { width: *width, line_join: LineJoin::Bevel, ..Stroke::default() };
            let pieces = runs.iter().flat_map(|run| {
                let starts = (0..run.len().saturating_sub(1)).step_by(POINTS_PER_PATH);
                starts.map(|start| &run[start..run.len().min(start + POINTS_PER_PATH + 3)])
            });
            for path in pieces.filter_map(path_through) {
                canvas.stroke_path(&path, &paint(*colour), &stroke, Transform::identity(), None);
            }
        }
        Shape::Dots { centres, colour, radius } => {
            for path in
                centres.iter().filter_map(|(x, y)| PathBuilder::from_circle(*x, *y, *radius))
            {
                canvas.fill_path(
                    &path,
                    &paint(*colour),
                    FillRule::Winding,
                    Transform::identity(),
                    None,
                );
            }
        }
        Shape::Text { text, at: (x, y), anchor, size, colour } => {
            let before = match anchor {
                Anchor::Start => 0.0,
                Anchor::Middle => text_width(text, *size) / 2.0,
                Anchor::End => text_width(text, *size),
            };
            font::draw(text, *size, (x - before, *y), |x, y, part| {
                for (old, new) in pixel(canvas, x, y).into_iter().flatten().zip(colour) {
                    *old = (f32::from(*old) * (1.0 - part) + f32::from(*new) * part).round() as u8;
                }
            });
        }
        Shape::Picture { pixels, corner: (left, top) } => {
            let width = size_of(pixels).0;
            for (at, rgb) in (0..).zip(pixels.as_bytes().chunks_exact(3)) {
                if let Some(to) =
                    pixel(canvas, (left + at % width).into(), (top + at / width).into())
                {
                    to.copy_from_slice(rgb);
                }
            }
        }
    }
}

fn path_through(points: &[Position]) -> Option<tiny_skia::Path> {
    let mut path = PathBuilder::new();
    path.move_to(points[0].0, points[0].1);
    points[1..].iter().for_each(|(x, y)| path.line_to(*x, *y));
    path.finish()
}

fn paint([red, green, blue]: Rgb) -> Paint<'static> {
    let mut paint = Paint::default();
    paint.set_color_rgba8(red, green, blue, 255);
    paint
}

/// A pixel's red, green and blue, if it is on the canvas.
fn pixel(canvas: &mut Pixmap, x: i64, y: i64) -> Option<&mut [u8]> {
    let width = i64::from(canvas.width());
    let height = i64::from(canvas.height());
    let is_inside = (0..width).contains(&x) && (0..height).contains(&y);
    is_inside.then(|| &mut canvas.data_mut()[(4 * (y * width + x)) as usize..][..3])
}
