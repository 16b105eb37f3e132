//! Charges fuel for what the engine would otherwise allocate or compute before it counts it.

use minijinja::value::{Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, Value, filters};

use super::formats::{self, Style};

/// The filter that charges for the size of a value, and passes it on.
pub(super) const MEASURE: &str = "_measure";
const BYTES_PER_FUEL: usize = 64;
/// What an item of a list takes in memory, and about what a number takes as text.
const ITEM_BYTES: usize = 24;
/// `pprint` indents each item by this much for each level.
const INDENT_BYTES: usize = 4;
/// Above the nesting that a catalog's own values may have.
const MAX_DEPTH: usize = 100;
/// The most characters of a number in fixed notation, without its precision.
const NUMBER_BYTES: usize = 512;

/// About how many bytes a call takes, or as much work. It gets the value and then the arguments.
type Cost = fn(&State<'_, '_>, &[Value]) -> Result<usize, Error>;

pub(super) fn add_charges(environment: &mut Environment<'static>) {
    environment.add_filter(MEASURE, |state: &State<'_, '_>, value: Value| {
        measure(state, &value, 0).map(|_| value)
    });
    let costly: [(&str, Value, Cost); 7] = [
        ("batch", Value::from_function(filters::batch), of_batching),
        ("format", Value::from_function(filters::format), of_printf),
        ("lines", Value::from_function(filters::lines), of_splitting),
        ("sort", Value::from_function(filters::sort), of_sorting),
        ("split", Value::from_function(filters::split), of_splitting),
        ("sum", Value::from_function(filters::sum), of_summing),
        ("trim", Value::from_function(filters::trim), of_stripping),
    ];
    for (name, filter, cost) in costly {
        environment.add_filter(
            name,
            move |state: &mut State<'_, '_>, args: Rest<ValueOrKwargs>| {
                let args = args.into_values();
                charge(state, cost(state, &args)?)?;
                filter.call(state, &args)
            },
        );
    }
}

/// Charges for a call of one of Python's methods.
pub(super) fn charge_method(
    state: &State<'_, '_>,
    value: &Value,
    name: &str,
    args: &[Value],
) -> Result<(), Error> {
    let cost: Cost = match name {
        "format" => |state, args| of_formatting(state, args, Style::Braces),
        "split" | "splitlines" => of_splitting,
        "strip" | "lstrip" | "rstrip" => of_stripping,
        _ => return Ok(()),
    };
    charge(state, cost(state, &[std::slice::from_ref(value), args].concat())?)
}

fn charge(state: &State<'_, '_>, bytes: usize) -> Result<(), Error> {
    state.consume_fuel((bytes / BYTES_PER_FUEL) as u64)
}

/// About how long a value is as text. It charges that as it goes, so that it stops when the fuel runs out.
fn measure(state: &State<'_, '_>, value: &Value, depth: usize) -> Result<usize, Error> {
    if !matches!(value.kind(), ValueKind::Seq | ValueKind::Map | ValueKind::Iterable) {
        let bytes = value.as_str().map_or(0, str::len);
        return charge(state, bytes).map(|()| bytes);
    } else if depth == MAX_DEPTH {
        let cause = format!("a value may be nested {MAX_DEPTH} levels deep");
        return Err(Error::new(ErrorKind::InvalidOperation, cause));
    }
    let mut total = 0;
    let mut unpaid = 0;
    // What cannot be iterated over is no longer than its name.
    for item in value.try_iter().into_iter().flatten() {
        let own = ITEM_BYTES + INDENT_BYTES * depth;
        total += own + measure(state, &item, depth + 1)?;
        if value.kind() == ValueKind::Map {
            total += measure(state, &value.get_item(&item).unwrap_or_default(), depth + 1)?;
        }
        unpaid += own;
        charge(state, unpaid)?;
        unpaid %= BYTES_PER_FUEL;
    }
    Ok(total)
}

fn text_len(args: &[Value], at: usize) -> usize {
    args.get(at).and_then(Value::as_str).map_or(0, str::len)
}

/// The last batch is filled up, which `map` can ask for without end.
fn of_batching(_: &State<'_, '_>, args: &[Value]) -> Result<usize, Error> {
    let filled = args.get(1).filter(|_| args.len() > 2).and_then(Value::as_usize);
    Ok(filled.unwrap_or(0).saturating_mul(ITEM_BYTES))
}

/// Each byte may become an item.
fn of_splitting(_: &State<'_, '_>, args: &[Value]) -> Result<usize, Error> {
    Ok(text_len(args, 0) * ITEM_BYTES)
}

/// Each character is looked for among those to strip.
fn of_stripping(_: &State<'_, '_>, args: &[Value]) -> Result<usize, Error> {
    Ok(text_len(args, 0).saturating_mul(text_len(args, 1)) / BYTES_PER_FUEL)
}

/// Each item gets a copy of every attribute that it is sorted by.
fn of_sorting(state: &State<'_, '_>, args: &[Value]) -> Result<usize, Error> {
    let [items, options] = args else { return Ok(0) };
    let attributes = options.get_attr("attribute").unwrap_or_default();
    let commas = attributes.as_str().map_or(0, |names| names.matches(',').count());
    let bytes = measure(state, items, 0)? + text_len(args, 0) * ITEM_BYTES;
    Ok(bytes.saturating_mul(commas))
}

/// Anything but numbers is added by copying all that came before.
fn of_summing(state: &State<'_, '_>, args: &[Value]) -> Result<usize, Error> {
    let named = args.last().and_then(|options| options.get_attr("start").ok());
    let start = named.filter(|start| !start.is_undefined()).or(args.get(2).cloned());
    let Some(start) = start.filter(|start| start.len().is_some()) else { return Ok(0) };
    let count = args[0].try_iter().map_or(0, Iterator::count);
    let bytes = measure(state, &start, 0)? + measure(state, &args[0], 0)?;
    Ok(bytes.saturating_mul(count) / BYTES_PER_FUEL)
}

fn of_printf(state: &State<'_, '_>, args: &[Value]) -> Result<usize, Error> {
    of_formatting(state, args, Style::Percent)
}

/// Any field may name the longest argument.
fn of_formatting(state: &State<'_, '_>, args: &[Value], style: Style) -> Result<usize, Error> {
    let Some(format) = args.first().and_then(Value::as_str) else { return Ok(0) };
    let fields = formats::fields(format, style)?;
    let mut longest = NUMBER_BYTES;
    for value in &args[1..] {
        longest = longest.max(measure(state, value, 0)?);
    }
    Ok(fields.count.saturating_mul(longest).saturating_add(fields.padding))
}
