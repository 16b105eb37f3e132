//! Reads, adds and removes the attributes in a header.

use sourcebook_core::plugin::unpadded;
use sourcebook_core::{Array, DType, Element, Error, Result};
use sourcebook_hdf5_format::attribute;
use sourcebook_hdf5_format::cursor::Widths;
use sourcebook_hdf5_format::dataspace::{NULL, SCALAR};
use sourcebook_hdf5_format::datatype::{self, Datatype, TypeClass};
use sourcebook_hdf5_format::names::decode_name;
use sourcebook_hdf5_format::{pytables, time_units};

use super::global_heap::Collection;
use super::header::{Header, Message, kind};
use super::{part, types};
use crate::disk::Disk;
use crate::element::ElementType;
use crate::errors::damaged;
use crate::{Attribute, Values};

fn message(name: &str, datatype: &[u8], dataspace: &[u8], value: &[u8]) -> Result<Message> {
    let data = attribute::encode(name, datatype, dataspace, value);
    Message::checked(kind::ATTRIBUTE, data, "the attribute")
}

/// A string attribute. It is marked as UTF-8, since PyTables unpickles other strings that end in a full stop.
pub(crate) fn text(name: &str, text: &str) -> Result<Message> {
    let dataspace = if text.is_empty() { &NULL[..] } else { &SCALAR };
    message(name, &datatype::encode::utf8(text.len().max(1)), dataspace, text.as_bytes())
}

/// A list of strings of variable length, which are put into the global heap.
pub(crate) fn texts(disk: &mut Disk, name: &str, texts: &[String]) -> Result<Message> {
    // An empty string would be stored as a null pointer, on which PyTables crashes.
    let rows = Vec::from_iter(texts.iter().map(|text| if text.is_empty() { "\0" } else { text }));
    let references = Collection::default().put(disk, &rows, 1)?;
    let dataspace = types::dataspace(&[texts.len()], None)?;
    message(name, &datatype::encode::any_utf8()?, &dataspace, &references)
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
    let Some((_, parts)) = header.attribute(name) else { return Ok(None) };
    if parts.has_shared_datatype || parts.has_shared_dataspace {
        return Err(Error::unsupported("it shares its type or shape with other nodes"));
    }
    // The class of the node says nothing of an attribute, so it is left empty.
    let class = pytables_class(header).map(|_| "");
    let datatype = Datatype::parse(parts.datatype, Widths::FULL, class)?;
    let is_utf8 =
        matches!(datatype.class, TypeClass::String { is_utf8: true }) && datatype.shape.is_empty();
    let element = ElementType::new(datatype)?;
    let Some(space) = super::dataspace(parts.dataspace)? else {
        return Ok(Some(match element.dtype {
            _ if is_utf8 => Attribute::Text(String::new()),
            DType::Bytes(_) => Array::zeros(element.dtype, &[])?.into(),
            _ => Array::zeros(element.dtype, &[0])?.into(),
        }));
    };
    let len = space.shape.iter().try_fold(element.size, |len, axis| len.checked_mul(*axis));
    let len = len.ok_or_else(|| damaged("an attribute of impossible shape"))?;
    let mut bytes = part(parts.value, 0, len)?.to_vec();
    if is_utf8 && space.shape.is_empty() {
        return Ok(Some(Attribute::Text(decode_name(&bytes))));
    }
    element.make_native(&mut bytes);
    let shape = [space.shape, element.shape].concat();
    Ok(Some(Array::from_bytes(element.dtype, &shape, &bytes)?.into()))
}

/// What PyTables calls the node, if it or this writer made it.
pub(crate) fn pytables_class(header: &Header) -> Option<String> {
    pytables::class(|name| get_text(header, name))
}

/// One of PyTables' own strings, which it marks as UTF-8 or not.
pub(crate) fn get_text(header: &Header, name: &str) -> Option<String> {
    let (_, parts) = header.attribute(name).filter(|(_, parts)| !parts.has_shared_datatype)?;
    let datatype = Datatype::parse(parts.datatype, Widths::FULL, None).ok()?;
    let TypeClass::String { .. } = datatype.class else { return None };
    // An empty string has no value at all.
    let value = parts.value.get(..datatype.stored.dtype().size()).unwrap_or_default();
    Some(decode_name(unpadded(value)))
}

/// Adds or replaces an attribute.
pub(crate) fn set(disk: &mut Disk, header: &mut Header, new: Message) -> Result<()> {
    let parts = new.as_attribute().ok_or_else(|| damaged("an attribute that is cut short"))?;
    let old = header.attribute(&decode_name(parts.name)).map(|(at, _)| at);
    let has_same_form = |at: &usize| {
        let old = &header.messages()[*at].data;
        old.len() == new.data.len() && old[..parts.value_at] == new.data[..parts.value_at]
    };
    // A longer value could reach a reader half written.
    if let Some(at) = old.filter(has_same_form).filter(|_| parts.value.len() <= 8) {
        return header.patch_at(disk, at, parts.value_at, parts.value);
    }
    rewrite(disk, header, |messages| match old {
        Some(at) => messages[at] = new,
        None => messages.push(new),
    })
}

/// Removes an attribute, and says whether there was one.
pub(crate) fn remove(disk: &mut Disk, header: &mut Header, name: &str) -> Result<bool> {
    let Some((at, _)) = header.attribute(name) else { return Ok(false) };
    rewrite(disk, header, |messages| drop(messages.remove(at))).map(|()| true)
}

fn rewrite(
    disk: &mut Disk,
    header: &mut Header,
    change: impl FnOnce(&mut Vec<Message>),
) -> Result<()> {
    // If no reader is there, this frees the old block for the next change to reuse.
    disk.when_alone(|disk, _| header.rewrite(disk, change))
}
