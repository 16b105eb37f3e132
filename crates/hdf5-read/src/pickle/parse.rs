//! Follows a pickle's opcodes, of protocols 0 to 5. A call is recorded as data, and never made.

use std::borrow::Cow;
use std::collections::HashMap;

use sourcebook_hdf5_format::cursor::little_endian;

use super::item::{Id, Item};

/// Gives all items and the outermost one, or `None` unless the input is one whole pickle.
pub(super) fn parse(input: &[u8]) -> Option<(Vec<Item<'_>>, Id)> {
    let mut machine = Machine { input, ..Machine::default() };
    loop {
        match machine.take(1)?[0] {
            b'.' if machine.input.is_empty() && machine.stack.len() == 1 => {
                return Some((machine.items, machine.stack[0]));
            }
            opcode => machine.step(opcode)?,
        }
    }
}

#[derive(Default)]
struct Machine<'a> {
    input: &'a [u8],
    items: Vec<Item<'a>>,
    stack: Vec<Id>,
    marks: Vec<usize>,
    /// Python numbers what it remembers from 0 up; anything else goes in `odd_memo`.
    memo: Vec<Id>,
    odd_memo: HashMap<usize, Id>,
}

impl<'a> Machine<'a> {
    fn take(&mut self, len: usize) -> Option<&'a [u8]> {
        self.input.split_off(..len)
    }

    fn size(&mut self, width: usize) -> Option<usize> {
        usize::try_from(little_endian(self.take(width)?)).ok()
    }

    fn counted(&mut self, width: usize) -> Option<&'a [u8]> {
        self.size(width).and_then(|len| self.take(len))
    }

    fn line(&mut self) -> Option<&'a [u8]> {
        let len = self.input.iter().position(|byte| *byte == b'\n')?;
        Some(&self.take(len + 1)?[..len])
    }

    fn text_line(&mut self) -> Option<&'a str> {
        std::str::from_utf8(self.line()?).ok()
    }

    fn last(&mut self, count: usize) -> Option<Vec<Id>> {
        Some(self.stack.split_off(self.stack.len().checked_sub(count)?))
    }

    fn since_mark(&mut self) -> Option<Vec<Id>> {
        let mark = self.marks.pop()?;
        self.last(self.stack.len().checked_sub(mark)?)
    }

    fn add(&mut self, item: Item<'a>) -> Id {
        self.items.push(item);
        self.items.len() - 1
    }

    fn global(&mut self) -> Option<Item<'a>> {
        Some(Item::Global(format!("{}.{}", self.text_line()?, self.text_line()?)))
    }

    fn extend(&mut self, more: Vec<Id>) -> Option<()> {
        match &mut self.items[*self.stack.last()?] {
            Item::List(items) | Item::Dict(items) => items.extend(more),
            Item::Call(call) => call.added.extend(more),
            _ => return None,
        }
        Some(())
    }

    fn remember(&mut self, key: usize) -> Option<()> {
        let top = *self.stack.last()?;
        let is_next = key == self.memo.len();
        match self.memo.get_mut(key) {
            Some(slot) => *slot = top,
            None if is_next => self.memo.push(top),
            None => drop(self.odd_memo.insert(key, top)),
        }
        Some(())
    }

    fn recall(&mut self, key: usize) -> Option<()> {
        self.stack.push(*self.memo.get(key).or(self.odd_memo.get(&key))?);
        Some(())
    }

    fn step(&mut self, opcode: u8) -> Option<()> {
        match opcode {
            0x80 => self.take(1).map(drop),
            0x95 => self.take(8).map(drop),
            0x98 => Some(()),
            b'(' => {
                self.marks.push(self.stack.len());
                Some(())
            }
            b'0' => self.stack.pop().map(drop),
            b'1' => self.since_mark().map(drop),
            b'2' => self.stack.last().copied().map(|top| self.stack.push(top)),
            b'a' => self.last(1).and_then(|more| self.extend(more)),
            b's' => self.last(2).and_then(|more| self.extend(more)),
            b'e' | b'u' | 0x90 => self.since_mark().and_then(|more| self.extend(more)),
            b'p' => self.text_line()?.parse().ok().and_then(|key| self.remember(key)),
            b'q' => self.size(1).and_then(|key| self.remember(key)),
            b'r' => self.size(4).and_then(|key| self.remember(key)),
            0x94 => self.remember(self.memo.len()),
            b'g' => self.text_line()?.parse().ok().and_then(|key| self.recall(key)),
            b'h' => self.size(1).and_then(|key| self.recall(key)),
            b'j' => self.size(4).and_then(|key| self.recall(key)),
            b'b' => {
                let state = self.stack.pop()?;
                let Item::Call(call) = &mut self.items[*self.stack.last()?] else { return None };
                call.state = Some(state);
                Some(())
            }
            _ => {
                let id = self.item(opcode).map(|item| self.add(item))?;
                self.stack.push(id);
                Some(())
            }
        }
    }

    fn item(&mut self, opcode: u8) -> Option<Item<'a>> {
        let text = |bytes| std::str::from_utf8(bytes).ok().map(|text| Item::Text(text.into()));
        Some(match opcode {
            b'N' => Item::None,
            0x88 | 0x89 => Item::Bool(opcode == 0x88),
            b'I' | b'L' => match self.text_line()? {
                digits @ ("00" | "01") => Item::Bool(digits == "01"),
                digits => Item::Int(digits.trim_end_matches('L').parse().ok()?),
            },
            b'J' => signed(self.take(4)?)?,
            b'K' => Item::Int(self.size(1)? as i128),
            b'M' => Item::Int(self.size(2)? as i128),
            0x8A => signed(self.counted(1)?)?,
            0x8B => signed(self.counted(4)?)?,
            b'F' => Item::Float(self.text_line()?.parse().ok()?),
            b'G' => Item::Float(f64::from_be_bytes(self.take(8)?.try_into().ok()?)),
            b'S' => old_string(unquote(self.line()?)?),
            b'T' => old_string(self.counted(4)?.to_vec()),
            b'U' => old_string(self.counted(1)?.to_vec()),
            b'V' => Item::Text(unescape(self.line()?)?.into()),
            0x8C => text(self.counted(1)?)?,
            b'X' => text(self.counted(4)?)?,
            0x8D => text(self.counted(8)?)?,
            b'C' => Item::Bytes(self.counted(1)?.into()),
            b'B' => Item::Bytes(self.counted(4)?.into()),
            0x8E | 0x96 => Item::Bytes(self.counted(8)?.into()),
            b']' | 0x8F => Item::List(Vec::new()),
            b'l' | 0x91 => Item::List(self.since_mark()?),
            b')' => Item::Tuple(Vec::new()),
            b't' => Item::Tuple(self.since_mark()?),
            0x85..=0x87 => Item::Tuple(self.last(usize::from(opcode - 0x84))?),
            b'}' => Item::Dict(Vec::new()),
            b'd' => Item::Dict(self.since_mark()?),
            b'c' => self.global()?,
            0x93 => {
                let [module, name] = self.last(2)?[..] else { return None };
                let (Item::Text(module), Item::Text(name)) =
                    (&self.items[module], &self.items[name])
                else {
                    return None;
                };
                Item::Global(format!("{:.200}.{:.200}", module, name))
            }
            b'R' | 0x81 | 0x92 => {
                let parts = self.last(if opcode == 0x92 { 3 } else { 2 })?;
                Item::call(parts[0], parts[1])
            }
            b'i' => {
                let class = self.global()?;
                let arguments = Item::Tuple(self.since_mark()?);
                Item::call(self.add(class), self.add(arguments))
            }
            _ => return None,
        })
    }
}

fn signed(bytes: &[u8]) -> Option<Item<'static>> {
    let mut all = [if bytes.last().is_some_and(|last| *last >= 0x80) { 0xFF } else { 0 }; 16];
    all.get_mut(..bytes.len())?.copy_from_slice(bytes);
    Some(Item::Int(i128::from_le_bytes(all)))
}

/// Python 2 had one type for text and for bytes.
fn old_string(bytes: Vec<u8>) -> Item<'static> {
    String::from_utf8(bytes).map_or_else(
        |error| Item::Bytes(Cow::Owned(error.into_bytes())),
        |text| Item::Text(text.into()),
    )
}

fn hexadecimal(rest: &mut &[u8], digits: usize) -> Option<u32> {
    u32::from_str_radix(std::str::from_utf8(rest.split_off(..digits)?).ok()?, 16).ok()
}

/// A string literal of Python 2.
fn unquote(line: &[u8]) -> Option<Vec<u8>> {
    let ([b'\'', inner @ .., b'\''] | [b'"', inner @ .., b'"']) = line else { return None };
    let mut rest = inner;
    let mut bytes = Vec::new();
    while let Some(&byte) = rest.split_off_first() {
        bytes.push(match (byte == b'\\').then(|| rest.split_off_first()).flatten() {
            None => byte,
            Some(b'x') => hexadecimal(&mut rest, 2)? as u8,
            Some(b'n') => b'\n',
            Some(b'r') => b'\r',
            Some(b't') => b'\t',
            Some(other) => *other,
        });
    }
    Some(bytes)
}

/// Python's `raw-unicode-escape`: Latin-1, with `\u` and `\U` for the rest.
fn unescape(mut rest: &[u8]) -> Option<String> {
    let mut text = String::new();
    while let Some(&byte) = rest.split_off_first() {
        text.push(match (byte, rest) {
            (b'\\', [mark @ (b'u' | b'U'), after @ ..]) => {
                rest = after;
                char::from_u32(hexadecimal(&mut rest, if *mark == b'u' { 4 } else { 8 })?)?
            }
            _ => char::from(byte),
        });
    }
    Some(text)
}
