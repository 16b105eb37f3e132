//! The grid of chunks that covers a dataset.

/// Where each chunk that a box touches starts, in C order.
pub fn chunk_origins<'a>(
    corner: &'a [usize],
    shape: &'a [usize],
    chunk_shape: &'a [usize],
) -> impl Iterator<Item = Vec<usize>> + 'a {
    let first = Vec::from_iter(corner.iter().zip(chunk_shape).map(|(at, len)| at - at % len));
    std::iter::successors(Some(first.clone()), move |origin| {
        let has_next =
            |&axis: &usize| origin[axis] + chunk_shape[axis] < corner[axis] + shape[axis];
        let axis = (0..origin.len()).rfind(has_next)?;
        Some([&origin[..axis], &[origin[axis] + chunk_shape[axis]], &first[axis + 1..]].concat())
    })
}
