//! Renders the Jinja templates in arguments and metadata.

mod cost;
mod formats;
mod measure;
mod python;
mod rewrite;
mod tokens;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::error::Error as _;

use minijinja::Environment;
use minijinja::value::Serde;
use serde_json::Value;
use sourcebook_core::plugin::guarded;
use sourcebook_core::{Error, ErrorKind, Mapping, Parameter, Result};

pub(crate) use self::python::{env, shell_refused};
use crate::datetime::DateTime;

/// The work that one entry's templates may do: a unit is one instruction, or about 64 bytes of data.
const FUEL: u64 = 200_000;
const MAX_TEMPLATE_BYTES: usize = 32 << 10;
/// Compiling a chain of operators takes quadratic time, which fuel does not count.
const MAX_TOKENS: usize = 2000;
/// The engine recurses once for each link of a chain such as `1+1+…`, with no limit of its own.
const STACK_PER_BYTE: usize = 8 << 10;
/// A template this short fits any thread's stack.
const SHORT_TEMPLATE_BYTES: usize = 128;

pub(crate) fn is_template(text: &str) -> bool {
    ["{{", "{%", "{#"].iter().any(|opening| text.contains(opening))
}

pub(crate) struct Renderer {
    environment: Environment<'static>,
    variables: BTreeMap<String, minijinja::Value>,
    /// The parameters that have no valid value, which matters only if a template names one.
    invalid_parameters: HashMap<String, Error>,
    used: HashSet<String>,
    fuel: u64,
}

impl Renderer {
    pub(crate) fn new(may_read_env: bool) -> Self {
        let environment = python::environment(may_read_env);
        Self {
            environment,
            variables: BTreeMap::new(),
            invalid_parameters: HashMap::new(),
            used: HashSet::new(),
            fuel: FUEL,
        }
    }

    pub(crate) fn set(&mut self, name: &str, value: &Value) {
        self.variables.insert(name.to_owned(), Serde(value).into());
    }

    /// A null leaves the variable undefined.
    pub(crate) fn set_parameter(&mut self, parameter: &Parameter, value: Result<Value>) {
        let name = parameter.name.clone();
        self.variables.remove(&name);
        match value {
            Ok(Value::Null) => {}
            Ok(Value::String(text)) if parameter.type_name == "datetime" => {
                self.variables.extend(
                    DateTime::parse(&text)
                        .ok()
                        .map(|time| (name, minijinja::Value::from_object(time))),
                );
            }
            Ok(value) => self.set(&name, &value),
            Err(error) => drop(self.invalid_parameters.insert(name, error)),
        }
    }

    /// Renders every text within a value once. What a variable holds is never rendered.
    pub(crate) fn render(&mut self, value: &Value) -> Result<Value> {
        Ok(match value {
            Value::String(text) if is_template(text) => self.text(text)?.into(),
            // Intake renders every text, and so drops the newline that ends a block scalar.
            Value::String(text) => text
                .strip_suffix('\n')
                .filter(|rest| !rest.trim().is_empty())
                .unwrap_or(text)
                .into(),
            Value::Array(items) => {
                items.iter().map(|item| self.render(item)).collect::<Result<_>>()?
            }
            Value::Object(map) => {
                let pairs = map.iter().map(|(key, item)| Ok((key.clone(), self.render(item)?)));
                pairs.collect::<Result<Mapping>>()?.into()
            }
            other => other.clone(),
        })
    }

    /// Whether a template rendered so far names this variable.
    pub(crate) fn has_used(&self, name: &str) -> bool {
        self.used.contains(name)
    }

    /// Renders one template. A long one gets a thread whose stack is large enough for it.
    fn text(&mut self, source: &str) -> Result<String> {
        if source.len() <= SHORT_TEMPLATE_BYTES {
            return self.evaluate(source);
        } else if source.len() > MAX_TEMPLATE_BYTES {
            let cause = format!(
                "a template may take {MAX_TEMPLATE_BYTES} bytes, and this takes {}",
                source.len()
            );
            return Err(Error::new(ErrorKind::TooLarge, cause));
        } else if tokens::count_tokens(source) > MAX_TOKENS {
            let cause = format!("a template's expressions may have {MAX_TOKENS} words and signs");
            return Err(Error::new(ErrorKind::TooLarge, cause));
        }
        std::thread::scope(|scope| {
            let builder = std::thread::Builder::new().stack_size(source.len() * STACK_PER_BYTE);
            let evaluated = builder.spawn_scoped(scope, || self.evaluate(source))?.join();
            evaluated.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn evaluate(&mut self, source: &str) -> Result<String> {
        let is_text =
            |name: &str| self.variables.get(name).is_some_and(|value| value.as_str().is_some());
        let rewritten = rewrite::for_minijinja(source, is_text);
        let measured = measure::with_measures(&rewritten.text);
        self.environment.set_fuel(Some(self.fuel));
        let template = self
            .environment
            .template_from_str(&measured)
            .map_err(|error| describe(source, &error))?;
        let names = template.undeclared_variables(false);
        if let Some(name) =
            names.iter().filter(|name| self.invalid_parameters.contains_key(*name)).min()
        {
            return Err(self
                .invalid_parameters
                .remove(name)
                .unwrap_or_else(|| Error::invalid_argument(name)));
        }
        // The engine's own arithmetic can overflow, as for a slice with the lowest integer as its step.
        let rendered =
            guarded(|| Ok(template.render_captured(self.variables.clone()))).map_err(|panic| {
                in_template(source, ErrorKind::InvalidData, "the engine fails on it")
                    .with_source(panic)
            })?;
        let rendered = rendered.map_err(|error| {
            let is_known = |name: &String| {
                self.variables.contains_key(name)
                    || rewritten.bare_words.contains(name)
                    || self.environment.globals().any(|(global, _)| global == name)
            };
            match names.iter().filter(|name| !is_known(name)).min() {
                Some(name)
                    if matches!(
                        error.kind(),
                        minijinja::ErrorKind::UndefinedError | minijinja::ErrorKind::UnknownMethod
                    ) =>
                {
                    Error::unknown_name("variable", name, self.variables.keys())
                        .with_kind(ErrorKind::InvalidArgument)
                }
                _ => describe(source, &error),
            }
        })?;
        let spent = rendered.state().fuel_levels().map_or(0, |(spent, _)| spent);
        self.fuel = self.fuel.saturating_sub(spent + source.len() as u64 / 64);
        self.used.extend(names);
        Ok(rendered.into_output())
    }
}

fn describe(source: &str, error: &minijinja::Error) -> Error {
    if let Some(ours) = error.source().and_then(|source| source.downcast_ref::<Error>()) {
        return Error::new(ours.kind(), ours);
    }
    let is_limit = error.kind() == minijinja::ErrorKind::OutOfFuel;
    let cause = match error.detail() {
        _ if is_limit => {
            format!("the entry's templates are past the limit of {FUEL} steps of work")
        }
        Some(detail) => format!("{}: {detail}", error.kind()),
        None => error.kind().to_string(),
    };
    in_template(source, if is_limit { ErrorKind::TooLarge } else { ErrorKind::InvalidData }, &cause)
}

fn in_template(source: &str, kind: ErrorKind, cause: &str) -> Error {
    let start = String::from_iter(source.chars().take(200));
    Error::new(kind, format!("in the template {start:?}: {cause}"))
}
