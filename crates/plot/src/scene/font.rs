//! DejaVu Sans, built in, so that a PNG looks the same on a machine with no fonts.

use std::sync::LazyLock;

use ab_glyph::{Font, FontRef, GlyphId, PxScale, ScaleFont};

static FONT: LazyLock<FontRef<'static>> = LazyLock::new(|| {
    FontRef::try_from_slice(dejavu::sans::regular()).expect("the built-in font is valid")
});

/// `size` is the em, as in SVG. The library counts the height of a line instead.
fn scale(size: f32) -> PxScale {
    PxScale::from(size * FONT.height_unscaled() / FONT.units_per_em().unwrap_or(1.0))
}

/// A character that the font lacks is spelled by its number, since all empty boxes look alike.
fn glyphs(text: &str) -> impl Iterator<Item = GlyphId> {
    text.chars().flat_map(|c| match FONT.glyph_id(c) {
        GlyphId(0) => {
            format!("\\u{:04x}", u32::from(c)).chars().map(|c| FONT.glyph_id(c)).collect()
        }
        found => vec![found],
    })
}

pub(crate) fn text_width(text: &str, size: f32) -> f32 {
    glyphs(text).map(|glyph| FONT.as_scaled(scale(size)).h_advance(glyph)).sum()
}

/// Calls `cover` with each pixel that the text touches, and how much of it, from 0 to 1.
pub(super) fn draw(
    text: &str,
    size: f32,
    (mut x, y): (f32, f32),
    mut cover: impl FnMut(i64, i64, f32),
) {
    for id in glyphs(text) {
        if let Some(outline) =
            FONT.outline_glyph(id.with_scale_and_position(scale(size), (x, y.round())))
        {
            let corner = outline.px_bounds().min;
            outline.draw(|x, y, part| {
                cover(
                    corner.x as i64 + i64::from(x),
                    corner.y as i64 + i64::from(y),
                    part.min(1.0),
                );
            });
        }
        x += FONT.as_scaled(scale(size)).h_advance(id);
    }
}
