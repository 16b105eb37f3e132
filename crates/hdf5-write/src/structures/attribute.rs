//! Attribute messages.

use sourcebook_core::{Array, DType, Element, Error, Result};
use sourcebook_hdf5_format::time_units;

use super::header::{Header, Message, kind};
use super::{Put, count, damaged, part, types};
use crate::disk::Disk;
use crate::element::ElementType;
use crate::{Attribute, Values};

const SCALAR: [u8; 8] = [1, 0, 0, 0, 0, 0, 0, 0];
const NO_VALUE: [u8; 4] = [2, 0, 0, 2];

struct Parts<'a> {
    name: &'a [u8],
    datatype: &'a [u8],
    dataspace: &'a [u8],
    value_at: usize,
}

fn split(message: &Message) -> Option<Parts<'_>> {
    let data = Some(&*message.data).filter(|_| message.kind == kind::ATTRIBUTE)?;
    let version = *data.first()?;
    let mut at = 8 + usize::from(version == 3);
    let mut next = |len_at| {
        let bytes = part(data, at, count(data, len_at, 2).ok()?).ok()?;
        at += bytes.len().next_multiple_of(if version == 1 { 8 } else { 1 });
        Some(bytes)
    };
    let name = next(2)?.strip_suffix(&[0])?;
    let datatype = next(4)?;
    let dataspace = next(6)?;
    Some(Parts { name, datatype, dataspace, value_at: at })
}

pub(crate) fn name(message: &Message) -> Option<&[u8]> {
    split(message).map(|parts| parts.name)
}

fn find<'h>(header: &'h Header, name: &[u8]) -> Option<(usize, Parts<'h>)> {
    let mut messages = header.messages().iter().enumerate();
    messages.find_map(|(at, message)| Some((at, split(message).filter(|own| own.name == name)?)))
}

/// Which message is a table's `NROWS`, and where in it the value lies.
pub(super) fn row_count(header: &Header) -> Option<(usize, usize)> {
    let (at, parts) = find(header, b"NROWS")?;
    let is_int64 = parts.datatype.starts_with(&[0x10, 8, 0, 0, 8, 0, 0, 0]);
    let has_value = header.messages()[at].data.len() >= parts.value_at + 8;
    (is_int64 && has_value).then_some((at, parts.value_at))
}

fn message(name: &str, datatype: &[u8], dataspace: &[u8], value: &[u8]) -> Result<Message> {
    let mut data = Vec::with_capacity(64 + name.len() + value.len());
    data.number(1, 2).count(name.len() + 1, 2).count(datatype.len(), 2).count(dataspace.len(), 2);
    data.bytes(name.as_bytes()).bytes(&[0]).pad().bytes(datatype).pad().bytes(dataspace).pad();
    data.bytes(value);
    Message::checked(kind::ATTRIBUTE, data, "the attribute")
}

/// Marked as UTF-8, since PyTables unpickles other strings that end in a full stop.
pub(crate) fn text(name: &str, text: &str) -> Result<Message> {
    let dataspace = if text.is_empty() { &NO_VALUE[..] } else { &SCALAR };
    message(name, &types::utf8(text.len().max(1)), dataspace, text.as_bytes())
}

pub(crate) fn scalar<T: Element>(name: &str, value: T) -> Result<Message> {
    message(name, &types::datatype(&T::DTYPE)?, &SCALAR, bytemuck::bytes_of(&value))
}

pub(crate) fn encode(name: &str, value: &Attribute) -> Result<Message> {
    let array = match value {
        Attribute::Text(value) => return text(name, value),
        Attribute::Array(array) => array,
    };
    if time_units::describe(array.dtype())?.is_some() {
        return Err(Error::unsupported("an attribute cannot hold times; store them as text"));
    }
    let datatype = types::datatype(array.dtype())?;
    let dataspace = types::dataspace(array.shape(), None)?;
    message(
        name,
        &datatype,
        &dataspace,
        &Values::from(array).converted(&types::stored_form(array.dtype())?)?,
    )
}

pub(crate) fn get(header: &Header, name: &str) -> Result<Option<Attribute>> {
    let Some((at, parts)) = find(header, name.as_bytes()) else { return Ok(None) };
    let element = ElementType::parse(parts.datatype, None)?;
    let is_utf8 = parts.datatype.starts_with(&[0x13]) && parts.datatype[1] >> 4 == 1;
    let Some(space) = super::dataspace(parts.dataspace)? else {
        return Ok(Some(match element.dtype {
            _ if is_utf8 => Attribute::Text(String::new()),
            DType::Bytes(_) => Array::zeros(element.dtype, &[])?.into(),
            _ => Array::zeros(element.dtype, &[0])?.into(),
        }));
    };
    let len = space.shape.iter().try_fold(element.size, |len, axis| len.checked_mul(*axis));
    let len = len.ok_or_else(|| damaged("an attribute of impossible shape"))?;
    let mut bytes = part(&header.messages()[at].data, parts.value_at, len)?.to_vec();
    if is_utf8 && space.shape.is_empty() {
        return Ok(Some(Attribute::Text(String::from_utf8_lossy(&bytes).into_owned())));
    }
    element.make_native(&mut bytes);
    let shape = [space.shape, element.shape].concat();
    Ok(Some(Array::from_bytes(element.dtype, &shape, &bytes)?.into()))
}

/// One of PyTables' own strings, which it marks as UTF-8 or not.
pub(crate) fn get_text(header: &Header, name: &str) -> Option<String> {
    let (at, parts) =
        find(header, name.as_bytes()).filter(|(_, parts)| parts.datatype.starts_with(&[0x13]))?;
    let value =
        part(&header.messages()[at].data, parts.value_at, count(parts.datatype, 4, 4).ok()?);
    let value = sourcebook_core::plugin::unpadded(value.unwrap_or_default());
    Some(String::from_utf8_lossy(value).into_owned())
}

/// Adds or replaces an attribute.
pub(crate) fn set(disk: &mut Disk, header: &mut Header, new: Message) -> Result<()> {
    let parts = split(&new).ok_or_else(|| damaged("an attribute that is cut short"))?;
    let old = find(header, parts.name).map(|(at, _)| at);
    let has_same_form = |at: &usize| {
        let old = &header.messages()[*at].data;
        old.len() == new.data.len() && old[..parts.value_at] == new.data[..parts.value_at]
    };
    // A longer value could reach a reader half written.
    if let Some(at) = old.filter(has_same_form).filter(|_| new.data.len() - parts.value_at <= 8) {
        return header.patch_at(disk, at, parts.value_at, &new.data[parts.value_at..]);
    }
    rewrite(disk, header, |messages| match old {
        Some(at) => messages[at] = new,
        None => messages.push(new),
    })
}

/// Says whether there was one.
pub(crate) fn remove(disk: &mut Disk, header: &mut Header, name: &str) -> Result<bool> {
    let Some((at, _)) = find(header, name.as_bytes()) else { return Ok(false) };
    rewrite(disk, header, |messages| drop(messages.remove(at))).map(|()| true)
}

fn rewrite(
    disk: &mut Disk,
    header: &mut Header,
    change: impl FnOnce(&mut Vec<Message>),
) -> Result<()> {
    // So that the next change can reuse the old block.
    disk.when_alone(|disk, _| header.rewrite(disk, change))
}
