//! Pickles, parsed as plain values. Nothing that one names is ever imported or called.

mod item;
mod parse;

use std::cell::Cell;

use sourcebook_core::plugin::StoredType;
use sourcebook_core::{DType, Error, ErrorKind, Result};

pub use self::item::Id;
use self::item::Item;
use crate::value::{Instance, Value, nested, scalar};

const MAX_DEPTH: usize = 32;
/// A pickle can refer to one value many times. This limits how much larger than its bytes it may expand.
const MAX_GROWTH: usize = 1024;

pub struct Pickle<'a> {
    items: Vec<Item<'a>>,
    root: Id,
    /// The bytes that may still be expanded.
    room: Cell<usize>,
}

impl<'a> Pickle<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let (items, root) =
            parse::parse(bytes).ok_or_else(|| Error::invalid_data("its pickle is damaged"))?;
        Ok(Self { items, root, room: Cell::new(bytes.len().saturating_mul(MAX_GROWTH)) })
    }

    pub fn value(&self) -> Result<Value> {
        self.value_of(self.root)
    }

    pub fn value_of(&self, id: Id) -> Result<Value> {
        self.unfold(id, 0)
    }

    /// The shape and the elements, in C order, if the pickle is a NumPy array of objects.
    pub fn object_array(&self) -> Option<(Vec<usize>, &[Id])> {
        let Item::Call(call) = &self.items[self.root] else { return None };
        let Item::Tuple(state) = &self.items[call.state?] else { return None };
        let [_, shape, _, _, elements] = state[..] else { return None };
        let Item::List(elements) = &self.items[elements] else { return None };
        Some((shape_of(&self.value_of(shape).ok()?)?, elements))
    }

    /// An item's text without a copy, if it is text.
    pub fn text(&self, id: Id) -> Result<Option<&str>> {
        let Item::Text(text) = &self.items[id] else { return Ok(None) };
        self.spend(text.len() / 8).map(|()| Some(&**text))
    }

    fn spend(&self, bytes: usize) -> Result<()> {
        let left = self.room.get().checked_sub(bytes).ok_or_else(|| {
            Error::new(
                ErrorKind::TooLarge,
                format!("its pickle unfolds to more than {MAX_GROWTH} times its size"),
            )
        })?;
        self.room.set(left);
        Ok(())
    }

    fn unfold(&self, id: Id, depth: usize) -> Result<Value> {
        if depth > MAX_DEPTH {
            let cause = format!("its pickle holds itself, or nests more than {MAX_DEPTH} deep");
            return Err(Error::new(ErrorKind::TooLarge, cause));
        }
        self.spend(size_of::<Value>())?;
        let all = |ids: &[Id]| {
            ids.iter().map(|id| self.unfold(*id, depth + 1)).collect::<Result<Vec<_>>>()
        };
        Ok(match &self.items[id] {
            Item::None => Value::None,
            Item::Bool(value) => Value::Bool(*value),
            Item::Int(number) => Value::Int(*number),
            Item::Float(number) => Value::Float(*number),
            Item::Text(text) => self.spend(text.len()).map(|()| Value::Text(text.to_string()))?,
            Item::Bytes(bytes) => self.spend(bytes.len()).map(|()| Value::Bytes(bytes.to_vec()))?,
            Item::List(ids) => Value::List(all(ids)?),
            Item::Tuple(ids) => Value::Tuple(all(ids)?),
            Item::Dict(ids) => dictionary(all(ids)?),
            Item::Global(class) => {
                self.spend(class.len())?;
                simplified(
                    Instance { class: class.clone(), arguments: Vec::new(), state: Value::None },
                    Vec::new(),
                )
            }
            Item::Call(call) => {
                let callable = self.unfold(call.callable, depth + 1)?;
                let class = callable
                    .as_instance()
                    .map(|instance| instance.class.clone())
                    .unwrap_or_default();
                let Value::Tuple(arguments) = self.unfold(call.arguments, depth + 1)? else {
                    return Err(Error::invalid_data("its pickle is damaged"));
                };
                let state = all(call.state.as_slice())?.pop().unwrap_or_default();
                simplified(Instance { class, arguments, state }, all(&call.added)?)
            }
        })
    }
}

fn dictionary(items: Vec<Value>) -> Value {
    let mut items = items.into_iter();
    Value::Dict(std::iter::from_fn(|| items.next().zip(items.next())).collect())
}

fn shape_of(shape: &Value) -> Option<Vec<usize>> {
    shape.items().iter().map(Value::as_int).collect()
}

/// Some calls stand for plain values, such as NumPy's numbers, or bytes in an old protocol.
fn simplified(mut instance: Instance, added: Vec<Value>) -> Value {
    let module = instance.class.split('.').next().unwrap_or_default();
    let value = match (module, instance.name(), &instance.arguments[..], instance.state.items()) {
        ("_codecs", "encode", [Value::Text(text), _], _) => text
            .chars()
            .map(|letter| u8::try_from(letter).ok())
            .collect::<Option<_>>()
            .map(Value::Bytes),
        ("builtins" | "__builtin__", "bytes", [], _) => Some(Value::Bytes(Vec::new())),
        ("builtins" | "__builtin__", "set" | "frozenset", [items], _) => Some(items.clone()),
        ("builtins" | "__builtin__", "getattr", [Value::Instance(owner), Value::Text(name)], _) => {
            instance.class = format!("{}.{name}", owner.class);
            None
        }
        ("collections", "OrderedDict", [], _) => Some(dictionary(added)),
        ("pandas", "NA" | "NaT" | "_nat_unpickle" | "__nat_unpickle", ..) => Some(Value::None),
        ("numpy", "scalar", [dtype, data], _) => {
            numpy_array(dtype, &Value::Tuple(Vec::new()), data)
        }
        ("numpy", "_frombuffer", [data, dtype, shape, order], _)
            if order.as_text() == Some("C") =>
        {
            numpy_array(dtype, shape, data)
        }
        ("numpy", "_reconstruct", _, [_, shape, dtype, Value::Bool(false), data]) => {
            numpy_array(dtype, shape, data)
        }
        _ => None,
    };
    value.unwrap_or_else(|| Value::Instance(Box::new(instance)))
}

fn numpy_array(dtype: &Value, shape: &Value, data: &Value) -> Option<Value> {
    let shape = shape_of(shape).filter(|shape| shape.len() <= MAX_DEPTH)?;
    let mut bytes = match data {
        Value::List(objects) => return nested(objects.clone(), &shape),
        Value::Bytes(bytes) => bytes.clone(),
        other => other.as_text()?.as_bytes().to_vec(),
    };
    let described = dtype.as_instance()?;
    let is_big_endian = described.state.items().get(1)?.as_text() == Some(">");
    let dtype: DType = described.arguments.first()?.as_text()?.parse().ok()?;
    if bytes.is_empty() && shape.is_empty() {
        return scalar(&dtype, &[]).filter(|_| dtype.size() == 0);
    }
    bytes.len().checked_rem(dtype.size()).filter(|rest| *rest == 0)?;
    StoredType::new(dtype.clone(), is_big_endian).make_native(&mut bytes);
    nested(
        bytes.chunks_exact(dtype.size()).map(|cell| scalar(&dtype, cell)).collect::<Option<_>>()?,
        &shape,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(bytes: &[u8]) -> Result<String> {
        Ok(Pickle::parse(bytes)?.value()?.to_string())
    }

    #[test]
    fn a_call_is_only_described() {
        assert_eq!(value(b"cos\nsystem\n(S'touch x'\ntR.").unwrap(), "<os.system>");
    }

    #[test]
    fn python_2_spelled_things_its_own_way() {
        assert_eq!(
            value(b"(lp1\nS'a\\xff'\np2\naI01\na(L7L\ntp3\nag2\na.").unwrap(),
            r"[b'a\xff', True, (7,), b'a\xff']"
        );
    }

    #[test]
    fn a_list_that_holds_itself_or_doubles_for_ever_is_refused() {
        assert_eq!(value(b"]q\0h\0a.").unwrap_err().kind(), ErrorKind::TooLarge);
        let doubling = [&b"N"[..], &b"2\x86".repeat(30), b"."].concat();
        assert_eq!(value(&doubling).unwrap_err().kind(), ErrorKind::TooLarge);
    }
}
