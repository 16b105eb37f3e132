//! Which of a sample's fields is its image, and which its label, if no argument says so.

use super::names::IMAGE_EXTENSIONS;

pub(crate) const CLASS: &str = "cls";

/// A field whose name starts with one of these, or has a later word that does, is likely the photograph.
const PHOTOGRAPH_WORDS: [&str; 6] = ["color", "colour", "image", "img", "input", "rgb"];
/// And with one of these, it likely says something about the photograph.
const ANNOTATION_WORDS: [&str; 14] = [
    "alpha", "annot", "depth", "disp", "edge", "flow", "gt", "instance", "label", "mask", "normal",
    "seg", "target", "thumb",
];

/// A field's name without its extension, and the extension.
fn split(field: &str) -> (&str, &str) {
    field.rsplit_once('.').unwrap_or(("", field))
}

pub(crate) fn is_image(field: &str) -> bool {
    IMAGE_EXTENSIONS.contains(&split(field).1)
}

pub(crate) fn is_label(field: &str) -> bool {
    split(field).1 == CLASS
}

/// The image that is most likely the one to train on. The choice depends only on the names.
pub(crate) fn best_image<'a>(fields: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let rank = |field: &'a str| {
        let (stem, extension) = split(field);
        let has_word = |starts: &[&str]| {
            let mut words = stem.split(|c: char| !c.is_alphabetic());
            words.any(|word| starts.iter().any(|start| word.starts_with(start)))
        };
        let is_annotation = has_word(&ANNOTATION_WORDS);
        let is_other = !stem.is_empty() && !has_word(&PHOTOGRAPH_WORDS);
        // Masks and depth maps are hardly ever stored with loss.
        let is_lossless = !matches!(extension, "jpg" | "jpeg");
        let position = IMAGE_EXTENSIONS.iter().position(|known| *known == extension);
        (is_annotation, is_other, is_lossless, !stem.is_empty(), position, field)
    };
    // A single image is never ranked.
    let better =
        |one: &'a str, other: &'a str| std::cmp::min_by_key(one, other, |field| rank(field));
    fields.filter(|field| is_image(field)).reduce(better)
}

pub(crate) fn best_label<'a>(fields: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let rank =
        |field: &&'a str| (*field != CLASS, !matches!(split(field).0, "label" | "class"), *field);
    fields.filter(|field| is_label(field)).min_by_key(rank)
}
