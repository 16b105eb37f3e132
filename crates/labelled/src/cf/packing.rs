//! Masks and scales.

use sourcebook_core::DType;
use sourcebook_core::dataset::{Attribute, Attributes};

use super::number::{Number, SIGNED, UNSIGNED, is_integer, is_real};

const FILLS: [&str; 2] = ["_FillValue", "missing_value"];
const SCALE: &str = "scale_factor";
const OFFSET: &str = "add_offset";
const SIGNEDNESS: &str = "_Unsigned";

/// How a variable's stored numbers stand for its values.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Packing {
    /// The type that the stored bytes are taken as, if `_Unsigned` changes it.
    pub(super) viewed: Option<DType>,
    /// The stored numbers that stand for a missing value. NaN is not listed.
    pub(super) fills: Vec<Number>,
    pub(super) scale: Option<Scale>,
    /// The attributes that cannot be applied, such as a scale that is text.
    pub(super) unusable: Attributes,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Scale {
    factor: Option<f64>,
    offset: Option<f64>,
    /// The type of the result, to which each step is rounded.
    dtype: DType,
}

impl Packing {
    pub(super) fn of(dtype: &DType, attributes: &Attributes, is_time: bool) -> Self {
        let mut packing = Self::default();
        if matches!(dtype, DType::Bytes(_) | DType::Unicode(_)) {
            return packing;
        }
        let find = |name: &str| attributes.iter().find(|(own, _)| own == name);
        let signedness = find(SIGNEDNESS).and_then(|(_, attribute)| attribute.as_text());
        let counterpart = |from: &[DType], to: &[DType]| {
            from.iter().position(|own| own == dtype).map(|index| to[index].clone())
        };
        packing.viewed = match signedness {
            Some("true") => counterpart(&SIGNED, &UNSIGNED),
            Some("false") => counterpart(&UNSIGNED, &SIGNED),
            _ => None,
        };
        let viewed = packing.viewed.clone().unwrap_or_else(|| dtype.clone());

        let mut numbers = |name: &str, most: usize| {
            let named = find(name)?;
            let found = Number::all_in(&named.1).filter(|it| is_real(dtype) && it.0.len() <= most);
            packing.unusable.extend(found.is_none().then(|| named.clone()));
            found
        };
        let [fill_value, missing] = FILLS.map(|name| numbers(name, usize::MAX).map(|it| it.0));
        let [factor, offset] = [SCALE, OFFSET].map(|name| {
            let (all, dtype) = numbers(name, 1)?;
            Some((all.first()?.to_f64(), dtype))
        });

        let has_fill = fill_value.is_some() || missing.is_some();
        let fill_value = fill_value.into_iter().flatten().map(|fill| packing.view(fill));
        let fills = Vec::from_iter(fill_value.chain(missing.into_iter().flatten()));
        packing.fills = fills.into_iter().filter(|fill| !fill.is_nan()).collect();
        packing.fills.dedup();

        if factor.is_some() || offset.is_some() {
            let dtype = match (factor.as_ref().map(|it| &it.1), offset.as_ref().map(|it| &it.1)) {
                // xarray takes floats whose fill value is NaN for already converted.
                _ if has_fill && packing.fills.is_empty() && !is_integer(&viewed) && !is_time => {
                    viewed
                }
                (Some(DType::Float32), None) => DType::Float32,
                (Some(DType::Float32), Some(DType::Float32)) => match viewed {
                    DType::Int32 | DType::UInt32 => DType::Float64,
                    _ => DType::Float32,
                },
                _ => DType::Float64,
            };
            packing.scale =
                Some(Scale { factor: factor.map(|it| it.0), offset: offset.map(|it| it.0), dtype });
        }
        packing
    }

    /// Whether it masks or scales, and so gives floats.
    pub(super) fn gives_floats(&self) -> bool {
        self.scale.is_some() || !self.fills.is_empty()
    }

    /// Why unpacking would give wrong values, if it would.
    pub(super) fn obstacle(&self) -> Option<String> {
        let (name, _) = self.unusable.iter().find(|(name, _)| name == SCALE || name == OFFSET)?;
        Some(format!("its attribute '{name}' is not one real number that applies to its type"))
    }

    /// Whether unpacking has used up an attribute of a variable of real numbers.
    pub(super) fn applies(&self, attribute: &(String, Attribute)) -> bool {
        let name = attribute.0.as_str();
        is_packing(name) && self.unusable.iter().all(|(unusable, _)| unusable != name)
    }

    pub(super) fn unpacked_type(&self, stored: &DType) -> DType {
        let viewed = self.viewed.as_ref().unwrap_or(stored);
        match &self.scale {
            Some(scale) => scale.dtype.clone(),
            None if self.fills.is_empty() || !is_integer(viewed) => viewed.clone(),
            None if viewed.size() <= 2 => DType::Float32,
            None => DType::Float64,
        }
    }

    /// The value of one stored element.
    pub(super) fn unpack(&self, stored: &DType, bytes: &[u8]) -> Number {
        let number = Number::read(self.viewed.as_ref().unwrap_or(stored), bytes);
        match &self.scale {
            _ if self.fills.contains(&number) => Number::Float(f64::NAN),
            Some(scale) => {
                let mut value = [number.to_f64()];
                scale.apply(&mut value);
                Number::Float(value[0])
            }
            None => number,
        }
    }

    /// As [`unpack`](Self::unpack), for many numbers that have been read as floats.
    pub(super) fn unpack_floats(&self, values: &mut [f64]) {
        for fill in self.fills.iter().map(|fill| fill.to_f64()) {
            values
                .iter_mut()
                .for_each(|value| *value = if *value == fill { f64::NAN } else { *value });
        }
        if let Some(scale) = &self.scale {
            scale.apply(values);
        }
    }

    /// A number of the stored type, as its bits read in the viewed one.
    fn view(&self, number: Number) -> Number {
        let (Some(viewed), Number::Integer(_)) = (&self.viewed, number) else { return number };
        let mut bytes = vec![0; viewed.size()];
        number.write(viewed, &mut bytes);
        Number::read(viewed, &bytes)
    }
}

pub(super) fn is_packing(name: &str) -> bool {
    FILLS.contains(&name) || [SCALE, OFFSET, SIGNEDNESS].contains(&name)
}

impl Scale {
    fn apply(&self, values: &mut [f64]) {
        // Adding minus zero changes no value, not even the sign of a zero.
        let factor = self.factor.unwrap_or(1.0);
        let offset = self.offset.unwrap_or(-0.0);
        if self.dtype == DType::Float64 {
            return values.iter_mut().for_each(|value| *value = *value * factor + offset);
        }
        let single = |value: f64| f64::from(value as f32);
        values.iter_mut().for_each(|it| *it = single(single(single(*it) * factor) + offset));
    }
}
