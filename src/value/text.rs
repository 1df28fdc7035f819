//! Columns of text from cells.

use polars::prelude::*;
use polars_arrow::array::{Utf8ViewArray, View};
use polars_arrow::bitmap::BitmapBuilder;

/// Takes no more memory than the texts need, where Polars' builder may take twice as much. They must fit in 4 GiB.
#[allow(unsafe_code)]
pub fn text_column<'a>(name: &str, cells: impl ExactSizeIterator<Item = Option<&'a str>> + Clone) -> Column {
    let is_long = |text: &&str| text.len() > View::MAX_INLINE_SIZE as usize;
    let mut buffer = Vec::with_capacity(cells.clone().flatten().filter(is_long).map(str::len).sum());
    let (mut present, mut bytes) = (BitmapBuilder::with_capacity(cells.len()), 0);
    let view = |cell: Option<&str>| {
        let text = cell.unwrap_or_default();
        let view = View::new_from_bytes(text.as_bytes(), 0, buffer.len() as u32);
        present.push(cell.is_some());
        bytes += text.len();
        if is_long(&text) {
            buffer.extend_from_slice(text.as_bytes());
        }
        view
    };
    let views: Vec<_> = cells.map(view).collect();
    let (length, present) = (buffer.len(), present.into_opt_validity());
    assert!(u32::try_from(length).is_ok(), "a chunk has more than 4 GiB of text");
    let buffers = Vec::from_iter((length > 0).then(|| buffer.into())).into();
    // SAFETY: each view holds a whole `str`, or points to its copy in the one buffer.
    let texts = unsafe {
        Utf8ViewArray::new_unchecked(ArrowDataType::Utf8View, views.into(), buffers, present, Some(bytes), length)
    };
    StringChunked::with_chunk(name.into(), texts).into_column()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_long_and_missing_texts_read_back() {
        let cells = [Some("twelve bytes"), None, Some("thirteen byte"), Some(""), Some("ยาวกว่าสิบสองไบต์")];
        let values = text_column("x", cells.into_iter());
        assert_eq!(values.str().unwrap().iter().collect::<Vec<_>>(), cells);
    }
}
