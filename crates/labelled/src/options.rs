//! The arguments of the drivers, which are intake-xarray's and xarray's.

use serde::Deserialize;
use serde_json::Value;
use sourcebook_core::plugin::path_fields::{PathField, Switch};
use sourcebook_core::plugin::{Args, field_names, parse_arguments};
use sourcebook_core::{Error, Mapping, Result};

use crate::cf::Goal;

/// Mappings whose members count as arguments, unless those are given directly.
const NESTED: [&str; 2] = ["xarray_kwargs", "backend_kwargs"];
/// These only matter once xarray has the dataset, or tune the libraries that xarray would read with.
const PASSED_OVER: [&str; 21] = [
    "autoclose",
    "cache",
    "cache_members",
    "chunked_array_type",
    "chunks",
    "concat_characters",
    "create_default_indexes",
    "decode_coords",
    "decode_timedelta",
    "decode_vlen_strings",
    "engine",
    "from_array_kwargs",
    "inline_array",
    "invalid_netcdf",
    "lock",
    "mask_and_scale",
    "mmap",
    "mode",
    "open_local",
    "parallel",
    "phony_dims",
];
/// These only choose the [`Goal`].
pub(crate) const OF_GOAL: [&str; 5] =
    ["_for_xarray", "decode", "decode_cf", "decode_times", "use_cftime"];
/// These would change the result, and are not built.
const REFUSED: [&str; 4] =
    ["attrs_file", "chunk_store", "preprocess", "use_zarr_fill_value_as_mask"];

#[derive(Deserialize)]
pub(crate) struct Options {
    pub(crate) key: Option<String>,
    group: Option<String>,
    #[serde(default)]
    decode: bool,
    pub(crate) consolidated: Option<bool>,
    zarr_format: Option<u8>,
    zarr_version: Option<u8>,
    pub(crate) path_as_pattern: Option<Switch>,
    anon: Option<bool>,
    #[serde(default)]
    pub(crate) drop_variables: Vec<String>,
    pub(crate) combine: Option<Combine>,
    #[serde(default)]
    pub(crate) concat_dim: Vec<String>,
    pub(crate) data_vars: Option<Choice>,
    pub(crate) coords: Option<Choice>,
    compat: Option<Compat>,
    join: Option<Join>,
    #[serde(default)]
    pub(crate) combine_attrs: CombineAttributes,
    errors: Option<String>,
    decode_cf: Option<Value>,
    decode_times: Option<Value>,
    use_cftime: Option<Value>,
    #[serde(default, rename = "_for_xarray")]
    is_for_xarray: bool,
    /// For a worker whose path is a list: the fields that the pattern gave each file.
    #[serde(rename = "_fields")]
    fields: Option<Value>,
    /// For a worker that opens one file of a joined variable: the length of that variable's partitions.
    #[serde(rename = "_partition_rows")]
    pub(crate) partition_rows: Option<usize>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Combine {
    ByCoords,
    Nested,
}

/// Which variables that lack a joined dimension are given it.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(crate) enum Choice {
    Minimal,
    Different,
    All,
    Named(Vec<String>),
}

/// All but `override` require that the files agree on a static variable.
#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Compat {
    Identical,
    Equals,
    BroadcastEquals,
    NoConflicts,
    Override,
}

/// All but `override` require that the files agree on their other coordinates, and then mean the same.
#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Join {
    Exact,
    Outer,
    Inner,
    Left,
    Right,
    Override,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CombineAttributes {
    #[default]
    Override,
    Drop,
    DropConflicts,
    NoConflicts,
    Identical,
}

impl TryFrom<Value> for Choice {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let expected = format!("expected minimal, different, all or a list of names, not {value}");
        match value.as_str() {
            Some("minimal") => Ok(Self::Minimal),
            Some("different") => Ok(Self::Different),
            Some("all") => Ok(Self::All),
            Some(text) => serde_json::from_str(text).map(Self::Named).map_err(|_| expected),
            None => serde_json::from_value(value).map(Self::Named).map_err(|_| expected),
        }
    }
}

/// The names of the arguments that every driver of labelled datasets takes.
pub fn argument_names() -> Vec<&'static str> {
    [&field_names::<Options>()[..], &NESTED, &PASSED_OVER].concat()
}

impl Options {
    /// Call it before anything looks at the locations, since `anon` changes how they are reached.
    pub(crate) fn parse(args: &Args) -> Result<Self> {
        let options = Self::of(args.config().args.clone())?;
        if let Some(anon) = options.anon {
            args.add_storage_option("anon", anon.into());
        }
        Ok(options)
    }

    pub(crate) fn of(values: Mapping) -> Result<Self> {
        let mut values = flattened(values)?;
        if let Some(name) = REFUSED.iter().find(|name| values.contains_key(**name)) {
            return Err(Error::unsupported(format!("xarray's argument '{name}' is not supported")));
        }
        let own = argument_names();
        let is_common =
            |name: &str| ["path", "urlpath", "storage_options", "metadata"].contains(&name);
        let is_known = |name: &str| own.contains(&name) || is_common(name) || name.starts_with('_');
        if let Some(name) = values.keys().find(|name| !is_known(name)) {
            return Err(Error::invalid_argument(Error::unknown_name("argument", name, own)));
        }
        values.retain(|name, _| !PASSED_OVER.contains(&name.as_str()));

        let options: Self = parse_arguments(values)?;
        if options.errors.as_deref().is_some_and(|errors| errors != "raise") {
            return Err(Error::unsupported("the argument 'errors' can only be 'raise'"));
        }
        Ok(options)
    }

    /// The path of the group or variable, without slashes at its ends.
    pub(crate) fn path(&self) -> String {
        let parts = self.group.iter().chain(&self.key).flat_map(|path| path.split('/'));
        Vec::from_iter(parts.filter(|part| !part.is_empty())).join("/")
    }

    pub(crate) fn zarr_format(&self) -> Option<u8> {
        self.zarr_format.or(self.zarr_version)
    }

    pub(crate) fn fields(&self) -> Result<Option<Vec<Vec<PathField>>>> {
        self.fields.as_ref().map(Vec::deserialize).transpose().map_err(Error::invalid_argument)
    }

    pub(crate) fn goal(&self) -> Goal {
        let times = !is(&self.decode_times, false) && !is(&self.decode_cf, false);
        match (self.is_for_xarray, self.decode) {
            (true, _) => Goal::ForXarray { times, as_cftime: is(&self.use_cftime, true) },
            (false, true) => Goal::Decoded { times },
            (false, false) => Goal::Stored,
        }
    }

    pub(crate) fn compares_static_variables(&self) -> bool {
        self.compat != Some(Compat::Override)
    }

    pub(crate) fn compares_indexes(&self) -> bool {
        self.join != Some(Join::Override)
    }
}

/// Whether one of xarray's switches, which may also be a mapping, is set to this boolean.
fn is(switch: &Option<Value>, wanted: bool) -> bool {
    let spells = |text: &str| text.eq_ignore_ascii_case(&wanted.to_string());
    switch.as_ref().is_some_and(|value| *value == wanted || value.as_str().is_some_and(spells))
}

fn flattened(mut values: Mapping) -> Result<Mapping> {
    values.retain(|_, value| !value.is_null());
    for name in NESTED {
        let nested: Option<Mapping> = match values.shift_remove(name) {
            None => continue,
            // A command line gives text.
            Some(Value::String(json)) => serde_json::from_str(&json).ok(),
            Some(other) => serde_json::from_value(other).ok(),
        };
        let no_mapping = || Error::invalid_argument(format!("argument '{name}' must be a mapping"));
        for (inner, value) in
            nested.ok_or_else(no_mapping)?.into_iter().filter(|it| !it.1.is_null())
        {
            if ["path", "urlpath", "storage_options"].contains(&inner.as_str()) {
                return Err(Error::invalid_argument(format!(
                    "give '{inner}' beside '{name}', not in it"
                )));
            }
            values.entry(inner).or_insert(value);
        }
    }
    Ok(values)
}
