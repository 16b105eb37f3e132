//! The arguments that a catalog itself is opened with.

use sourcebook_core::{Error, ErrorKind, Parameter, Result, SourceConfig};

use crate::parameter;

/// What a catalog may be opened with, besides its own parameters. Intake's `ttl`, `getshell` and
/// `persist_mode` change nothing here.
const ARGUMENTS: [&str; 12] = [
    "path",
    "urlpath",
    "storage_options",
    "metadata",
    "name",
    "description",
    "user_parameters",
    "flatten",
    "getenv",
    "getshell",
    "ttl",
    "persist_mode",
];

/// Fails on an unknown argument, and on a value that its parameter does not allow.
pub(crate) fn check(config: &SourceConfig, parameters: &[Parameter]) -> Result<()> {
    let valid = || parameters.iter().map(|parameter| parameter.name.as_str()).chain(ARGUMENTS);
    if let Some(name) = config.args.keys().find(|name| valid().all(|known| known != *name)) {
        return Err(
            Error::unknown_name("parameter", name, valid()).with_kind(ErrorKind::InvalidArgument)
        );
    }
    let mut given =
        parameters.iter().filter_map(|declared| Some((declared, config.args.get(&declared.name)?)));
    given.try_for_each(|(declared, value)| match ARGUMENTS.contains(&declared.name.as_str()) {
        true => Ok(()),
        false => parameter::value(declared, Some(value), false).map(drop),
    })
}

/// Whether an argument of a catalog sets the parameter of that name.
pub(crate) fn sets_parameter(name: &str) -> bool {
    !ARGUMENTS.contains(&name)
}
