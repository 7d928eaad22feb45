//! Small things done to text that people and models read.

use std::borrow::Cow;
use std::path::{MAIN_SEPARATOR, Path};

/// Makes text from a server or a repository safe for a terminal.
///
/// Control characters, and characters that hide or reorder text, are spelled out. Line feeds and
/// tabs stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    // With no early exit, this looks at many bytes at a time.
    let is_plain = text.bytes().fold(true, |is_plain, byte| {
        is_plain & matches!(byte, b' '..=b'~' | b'\n' | b'\t')
    });
    if is_plain || !text.contains(is_unprintable) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for character in text.replace("\r\n", "\n").chars() {
        if is_unprintable(character) {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    Cow::Owned(safe)
}

/// Makes valid JSON safe for a terminal without changing its value, by means of `\u` escapes.
pub fn printable_json(json: &str) -> Cow<'_, str> {
    // Results can be large. These three scans are much faster than decoding each character.
    let is_plain = json.is_ascii() && !json.contains('\r') && !json.contains('\x7f');
    if is_plain || !json.contains(is_unprintable) {
        return Cow::Borrowed(json);
    }
    let mut safe = String::with_capacity(json.len() + 8);
    for character in json.chars() {
        if character == '\r' {
            // Valid JSON has a raw CR only between tokens, and the others only in strings.
            safe.push(' ');
        } else if is_unprintable(character) {
            for unit in character.encode_utf16(&mut [0; 2]) {
                safe.push_str(&format!("\\u{unit:04x}"));
            }
        } else {
            safe.push(character);
        }
    }
    Cow::Owned(safe)
}

/// Like [`printable`], for text that must stay on one line, such as a name.
pub fn printable_line(text: &str) -> String {
    let text = printable(text);
    if text.contains(['\n', '\t']) {
        text.replace('\n', "\\n").replace('\t', " ")
    } else {
        text.into_owned()
    }
}

/// Whether `character` can control a terminal, or hide or reorder text.
pub fn is_unprintable(character: char) -> bool {
    match character {
        '\n' | '\t' => false,
        '\u{61c}'
        | '\u{200b}'
        | '\u{200e}'..='\u{200f}'
        | '\u{2028}'..='\u{202e}'
        | '\u{2060}'..='\u{2069}'
        | '\u{e0000}'..='\u{e007f}' => true,
        _ => character.is_control(),
    }
}

/// `text` as the start of a sentence.
pub fn capitalized(text: &str) -> String {
    let mut characters = text.chars();
    let first = characters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(characters).collect()
}

/// The first line of `text` that is not blank.
pub fn first_line(text: &str) -> &str {
    text.lines()
        .map(str::trim)
        .find(|line| !line.is_empty())
        .unwrap_or_default()
}

/// At most `limit` characters of `text`, the last one `…` if some were cut.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    let mut starts = text
        .char_indices()
        .map(|(start, _)| start)
        .skip(limit.saturating_sub(1));
    match (starts.next(), starts.next()) {
        (Some(cut), Some(_)) => Cow::Owned(format!("{}…", &text[..cut])),
        _ => Cow::Borrowed(text),
    }
}

/// The candidate that `typed` most likely meant, if any is close.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Comparing two names takes the product of their lengths, and a peer chooses both.
    const MAX_BYTES: usize = 256;
    if typed.len() > MAX_BYTES {
        return None;
    }
    let typed = typed.to_lowercase();
    let scored = candidates
        .into_iter()
        .filter(|name| name.len() <= MAX_BYTES)
        .map(|name| (strsim::jaro_winkler(&typed, &name.to_lowercase()), name));
    scored
        .filter(|(score, _)| *score > 0.75)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

/// Roughly how many tokens a model spends on `text`.
pub fn approximate_tokens(text: &str) -> usize {
    text.len().div_ceil(4)
}

/// A path with `/` between its parts, which every system reads.
pub(crate) fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(MAIN_SEPARATOR, "/")
}
