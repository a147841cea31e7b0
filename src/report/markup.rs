//! Users' text inside SVG and HTML, and the writing of such files.

use std::io::Write;
use std::path::Path;

use crate::draws::Staged;
use crate::error::Result;

/// At most `most` characters that XML allows. A longer text loses its middle, since names often
/// differ only in their last index.
pub(super) fn shortened(text: &str, most: usize) -> String {
    let (len, kept) = (text.chars().count(), most.saturating_sub(1));
    let allowed = text.chars().map(|character| match character {
        '\t' | '\n' | '\r' => ' ',
        '\0'..' ' | '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER,
        other => other,
    });
    match len <= most {
        true => allowed.collect(),
        false => allowed.clone().take(kept - kept / 2).chain(['…']).chain(allowed.skip(len - kept / 2)).collect(),
    }
}

/// [`shortened`], as the content of an element. It is not fit for an attribute.
pub(super) fn escaped(text: &str, most: usize) -> String {
    shortened(text, most).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

pub(super) fn write(path: &Path, markup: &str) -> Result<()> {
    Staged::write(path, |file| file.write_all(markup.as_bytes()))?.commit()
}
