//! The parts of Python that Intake's templates rely on, and Intake's functions `env` and `shell`.

use minijinja::value::{Rest, from_args};
use minijinja::{AutoEscape, Environment, ErrorKind, State, UndefinedBehavior, Value};
use sourcebook_core::{Error, Result};

use super::cost;

/// The filter that stands in for `%` after text.
pub(super) const PERCENT: &str = "_percent";
/// `zfill`, `rjust` and `ljust` make text without spending fuel, so their width is limited.
const MAX_WIDTH: usize = 4096;

pub(super) fn environment(may_read_env: bool) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    // A namespace can hold itself, and printing it would never end.
    environment.remove_global("namespace");
    // It prints every variable at once, and Jinja has no such function.
    environment.remove_global("debug");
    cost::add_charges(&mut environment);
    environment.set_unknown_method_callback(method);
    environment.add_filter(PERCENT, percent);
    for name in ["env", "client_env"] {
        environment.add_function(name, move |name: String, fallback: Option<String>| {
            env(&name, fallback.as_deref(), may_read_env).map_err(raise)
        });
    }
    for name in ["shell", "client_shell"] {
        environment.add_function(name, |_: Rest<Value>| Err::<String, _>(raise(shell_refused())));
    }
    environment
}

pub(crate) fn env(name: &str, fallback: Option<&str>, may_read_env: bool) -> Result<String> {
    if !may_read_env {
        return Err(Error::invalid_argument(format!(
            "env({name}) is refused: the catalog is remote and not trusted (--trust, trust=True or SOURCEBOOK_TRUST), or was opened with `getenv` false"
        )));
    }
    match (std::env::var(name), fallback) {
        (Ok(value), _) => Ok(value),
        (Err(std::env::VarError::NotPresent), Some(fallback)) => Ok(fallback.to_owned()),
        (Err(std::env::VarError::NotPresent), None) => Err(Error::invalid_argument(format!(
            "the environment variable {name} is not set; set it, or give a fallback, as in env({name}, \"value\")"
        ))),
        (Err(error), _) => Err(Error::invalid_argument(error).at(name)),
    }
}

pub(crate) fn shell_refused() -> Error {
    Error::unsupported(
        "shell() is refused: a catalog is data, and runs no program; pass the value as a parameter or through env()",
    )
}

/// Carries one of our errors through the engine.
fn raise(error: Error) -> minijinja::Error {
    minijinja::Error::from(ErrorKind::InvalidOperation).with_source(error)
}

fn percent(
    state: &mut State<'_, '_>,
    format: Value,
    values: Value,
) -> Result<Value, minijinja::Error> {
    let mut args = vec![format];
    match values.is_tuple() {
        true => args.extend(values.try_iter()?),
        false => args.push(values),
    }
    if args.iter().any(Value::is_undefined) {
        return Err(ErrorKind::UndefinedError.into());
    }
    state.apply_filter("format", &args)
}

/// Calls one of Python's methods. The string methods that `minijinja-contrib` lacks are implemented
/// here.
fn method(
    state: &mut State<'_, '_>,
    value: &Value,
    name: &str,
    args: &[Value],
) -> Result<Value, minijinja::Error> {
    cost::charge_method(state, value, name, args)?;
    let padding = |text: &str, width: usize, fill: char| match width {
        0..=MAX_WIDTH => Ok(fill.to_string().repeat(width.saturating_sub(text.chars().count()))),
        _ => Err(minijinja::Error::new(
            ErrorKind::InvalidOperation,
            format!("a width may be {MAX_WIDTH} at most"),
        )),
    };
    match (value.as_str(), name) {
        (Some(text), "zfill") => {
            let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
            Ok(format!("{sign}{}{digits}", padding(text, from_args::<(usize,)>(args)?.0, '0')?)
                .into())
        }
        (Some(text), "rjust" | "ljust") => {
            let (width, fill): (usize, Option<char>) = from_args(args)?;
            let padding = padding(text, width, fill.unwrap_or(' '))?;
            Ok(if name == "rjust" { padding + text } else { format!("{text}{padding}") }.into())
        }
        (Some(text), "removeprefix") => {
            Ok(text.strip_prefix(from_args::<(&str,)>(args)?.0).unwrap_or(text).into())
        }
        (Some(text), "removesuffix") => {
            Ok(text.strip_suffix(from_args::<(&str,)>(args)?.0).unwrap_or(text).into())
        }
        _ => minijinja_contrib::pycompat::unknown_method_callback(state, value, name, args),
    }
}
