//! Renders the Jinja templates in arguments and metadata.

use std::collections::HashSet;

use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde_json::Value;
use sourcebook_core::{Error, ErrorKind, Mapping, Result};

/// The work that one template may do: a unit is one instruction, or about 64 bytes of data.
const FUEL: u64 = 100_000;
const MAX_TEMPLATE_BYTES: usize = 32 << 10;
/// The engine recurses once for each link of a chain such as `1+1+…`, with no limit of its own.
const STACK_PER_BYTE: usize = 8 << 10;
/// A template this short fits any thread's stack.
const SHORT_TEMPLATE_BYTES: usize = 128;

pub(crate) struct Renderer<'a> {
    environment: Environment<'static>,
    variables: &'a Mapping,
    context: minijinja::Value,
    used: HashSet<String>,
}

impl<'a> Renderer<'a> {
    pub(crate) fn new(variables: &'a Mapping) -> Self {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_fuel(Some(FUEL));
        // A namespace can hold itself, and printing it would never end.
        environment.remove_global("namespace");
        Self { environment, variables, context: Serde(variables).into(), used: HashSet::new() }
    }

    /// Renders every text within a value once. What a variable holds is never rendered.
    pub(crate) fn render(&mut self, value: &Value) -> Result<Value> {
        Ok(match value {
            Value::String(text)
                if ["{{", "{%", "{#"].iter().any(|opening| text.contains(opening)) =>
            {
                self.text(text)?.into()
            }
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

    fn text(&mut self, source: &str) -> Result<String> {
        if source.len() <= SHORT_TEMPLATE_BYTES {
            return self.evaluate(source);
        } else if source.len() > MAX_TEMPLATE_BYTES {
            let cause = format!(
                "a template may take {MAX_TEMPLATE_BYTES} bytes, and this takes {}",
                source.len()
            );
            return Err(Error::new(ErrorKind::TooLarge, cause));
        }
        std::thread::scope(|scope| {
            let roomy = std::thread::Builder::new().stack_size(source.len() * STACK_PER_BYTE);
            let evaluated = roomy.spawn_scoped(scope, || self.evaluate(source))?.join();
            evaluated.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn evaluate(&mut self, source: &str) -> Result<String> {
        let invalid = |error: minijinja::Error| {
            let cause = error.detail().map_or_else(
                || error.kind().to_string(),
                |detail| format!("{}: {detail}", error.kind()),
            );
            Error::invalid_data(format!(
                "in the template {:?}: {cause}",
                String::from_iter(source.chars().take(200))
            ))
        };
        let template = self.environment.template_from_str(source).map_err(invalid)?;
        let names = template.undeclared_variables(false);
        let rendered = template.render(&self.context).map_err(|error| {
            let is_global =
                |name: &str| self.environment.globals().any(|(global, _)| global == name);
            let missing = names
                .iter()
                .filter(|name| !self.variables.contains_key(*name) && !is_global(name))
                .min();
            match (error.kind(), missing) {
                (minijinja::ErrorKind::OutOfFuel, _) => {
                    invalid(error).with_kind(ErrorKind::TooLarge)
                }
                (minijinja::ErrorKind::UnknownFunction, _) | (_, None) => invalid(error),
                (_, Some(name)) => Error::unknown_name("variable", name, self.variables.keys())
                    .with_kind(ErrorKind::InvalidArgument),
            }
        });
        self.used.extend(names);
        rendered
    }
}
