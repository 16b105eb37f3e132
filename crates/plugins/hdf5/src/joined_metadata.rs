//! The metadata of joined nodes. It is the first node's, without what would misdescribe the others' values.

use sourcebook_core::Mapping;
use sourcebook_core::plugin::storage::notice;

/// The attributes that say what stored values mean: packing, fill, units, calendars and flags. These are
/// the names of CF, of NASA's products, of NWB and of openPMD, in lower case and without underscores.
const BEARING_ON_VALUES: [&str; 32] = [
    "addoffset",
    "baseline",
    "calendar",
    "codemissingvalue",
    "conversion",
    "fill",
    "fillvalue",
    "flagmasks",
    "flagmeanings",
    "flagvalues",
    "gain",
    "intercept",
    "leapmonth",
    "leapyear",
    "missingvalue",
    "monthlengths",
    "nodata",
    "nulldataspace",
    "offset",
    "scale",
    "scalefactor",
    "scalingfactor",
    "slope",
    "timezone",
    "unit",
    "unitdimension",
    "units",
    "unitsi",
    "unsigned",
    "validmax",
    "validmin",
    "validrange",
];

pub(crate) fn bears_on_values(name: &str) -> bool {
    let letters = || name.bytes().filter(u8::is_ascii_alphabetic).map(|it| it.to_ascii_lowercase());
    BEARING_ON_VALUES.iter().any(|known| known.bytes().eq(letters()))
}

/// The attributes that bear on the values and differ between nodes, which each come with their place.
/// An attribute differs too if some node lacks it. A notice names them as attributes of `owner`.
pub(crate) fn report_differences(nodes: &[(&str, &Mapping)], owner: &str) -> Vec<String> {
    let Some(((first_place, first), others)) = nodes.split_first() else { return Vec::new() };
    let mut names = Vec::<String>::new();
    let mut first_to_differ = None;
    for (place, other) in others {
        for name in first.keys().chain(other.keys()) {
            if bears_on_values(name) && !is_same(first, other, name) && !names.contains(name) {
                names.push(name.clone());
                first_to_differ.get_or_insert(place);
            }
        }
    }
    if let Some(place) = first_to_differ {
        notice(format!(
            "the metadata leaves out what differs between {owner}: {}. The values are joined as they \
             are stored, so read each node with its own attributes (compare {first_place} with {place})",
            names.join(", ")
        ));
    }
    names
}

/// An integer and a float of one value are the same.
fn is_same(one: &Mapping, other: &Mapping, name: &str) -> bool {
    match (one.get(name), other.get(name)) {
        (Some(one), Some(other)) if one.is_f64() != other.is_f64() => {
            one.as_f64() == other.as_f64()
        }
        (one, other) => one == other,
    }
}
