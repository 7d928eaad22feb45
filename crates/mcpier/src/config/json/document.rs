//! A JSON file as people save it, with a byte order mark, comments or trailing commas.
//!
//! These extras are overwritten with spaces in a copy, so an offset means the same in both texts.
//! Values stay unparsed slices, so a file of many megabytes costs one quick pass.

use std::cell::OnceCell;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::config::{ConfigError, Diagnostic, Place};
use crate::store::is_missing;

const MAX_FILE_BYTES: u64 = 256 * 1024 * 1024;

/// Reads a JSON file that may have comments, trailing commas or a byte order mark; `None` if it is
/// missing or empty.
pub fn read_jsonc(file: &Path) -> Result<Option<serde_json::Value>, ConfigError> {
    match Document::open(file)? {
        Some(document) if !document.is_blank() => Ok(Some(document.read()?)),
        _ => Ok(None),
    }
}

/// The text of a regular file; `None` if there is no such file.
pub(crate) fn read_regular(
    file: &Path,
    metadata: io::Result<fs::Metadata>,
) -> Result<Option<String>, ConfigError> {
    let text = match metadata {
        // A checkout can hold a link to a device or a pipe, which would never end.
        Ok(metadata) if !metadata.is_file() => Err(io::Error::other("it is not a regular file")),
        Ok(metadata) => read_text(file, metadata.len()),
        Err(error) => Err(error),
    };
    match text {
        Ok(text) => Ok(Some(text)),
        Err(error) if is_missing(&error) => Ok(None),
        Err(cause) => Err(ConfigError::Read {
            file: file.to_owned(),
            cause,
        }),
    }
}

/// The text of a file that the caller named, which may be a pipe.
pub(crate) fn read_passed(file: &Path) -> Result<String, ConfigError> {
    read_text(file, 0).map_err(|cause| ConfigError::Read {
        // What was taken for a path may be mistyped JSON, with a secret in it.
        file: crate::config::secret::hide("", &file.to_string_lossy()).into(),
        cause,
    })
}

fn read_text(file: &Path, expected_bytes: u64) -> io::Result<String> {
    let too_large = || io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20));
    if expected_bytes > MAX_FILE_BYTES {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(usize::try_from(expected_bytes).unwrap_or_default());
    let mut limited = fs::File::open(file)?.take(MAX_FILE_BYTES + 1);
    limited.read_to_end(&mut bytes)?;
    if limited.limit() == 0 {
        return Err(too_large());
    }
    String::from_utf8(bytes)
        .map_err(|_| io::Error::other("it is not UTF-8; save it in that encoding"))
}

pub(crate) struct Document {
    pub file: PathBuf,
    pub text: String,
    /// The copy with spaces, or `None` once the text is known to need none.
    plain: OnceCell<Option<String>>,
}

impl Document {
    pub fn new(file: impl Into<PathBuf>, text: String) -> Self {
        Self {
            file: file.into(),
            text,
            plain: OnceCell::new(),
        }
    }

    /// `None` if there is no such file.
    pub fn open(file: &Path) -> Result<Option<Self>, ConfigError> {
        let text = read_regular(file, fs::metadata(file))?;
        Ok(text.map(|text| Self::new(file, text)))
    }

    /// The text as strict JSON.
    pub fn plain(&self) -> &str {
        self.plain
            .get_or_init(|| Some(blank_extras(&self.text)))
            .as_ref()
            .unwrap_or(&self.text)
    }

    pub fn is_blank(&self) -> bool {
        !self.text.trim_start().starts_with('{') && self.plain().trim().is_empty()
    }

    /// Reads the whole document. One that is blank reads as an empty object.
    pub fn read<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Diagnostic> {
        if self.plain.get().is_none()
            && let Ok(value) = serde_json::from_str(&self.text)
        {
            self.plain.get_or_init(|| None);
            return Ok(value);
        }
        let text = if self.is_blank() { "{}" } else { self.plain() };
        serde_json::from_str(text).map_err(|error| self.explain(text, &error))
    }

    /// Reads a part of the document.
    pub fn read_part<'a, T: Deserialize<'a>>(&self, part: &'a RawValue) -> Result<T, Diagnostic> {
        serde_json::from_str(part.get()).map_err(|error| self.explain(part.get(), &error))
    }

    /// Reads a member of `object`. A missing or null member reads as the default.
    pub fn read_member<'a, T: Deserialize<'a> + Default>(
        &self,
        object: &Members<'a>,
        name: &str,
    ) -> Result<T, Diagnostic> {
        match object.get(name) {
            Some(value) => self.read_part(value),
            None => Ok(T::default()),
        }
    }

    /// The bytes that a slice of either text covers.
    pub fn span(&self, part: &str) -> Range<usize> {
        let within = |text: &String| {
            part.as_ptr()
                .addr()
                .checked_sub(text.as_ptr().addr())
                .filter(|at| *at < text.len())
        };
        let start = within(&self.text)
            .or_else(|| within(self.plain.get()?.as_ref()?))
            .unwrap_or_default();
        start..start + part.len()
    }

    pub fn place(&self, part: &RawValue) -> Place {
        Place::new(&self.file, &self.text, self.span(part.get()))
    }

    fn explain(&self, part: &str, error: &serde_json::Error) -> Diagnostic {
        let line_start: usize = part
            .split_inclusive('\n')
            .take(error.line().saturating_sub(1))
            .map(str::len)
            .sum();
        let at = if error.is_eof() {
            part.trim_end().len()
        } else {
            self.span(part).start + line_start + error.column().saturating_sub(1)
        };
        let full = error.to_string();
        let cause = full
            .rsplit_once(" at line ")
            .map_or(&*full, |(cause, _)| cause);
        let diagnostic = match cause.rsplit_once(", expected ").filter(|_| error.is_data()) {
            // The part that is left out quotes the value, which may be a secret.
            Some((_, wanted)) => {
                let wanted = wanted
                    .replace("a sequence", "a list")
                    .replace("a map", "an object");
                Diagnostic::error(format!("this should be {wanted}"))
            }
            None if error.is_data() => Diagnostic::error(cause),
            None => Diagnostic::error(format!("this is not valid JSON: {cause}"))
                .help(syntax_help(&self.text, at, error)),
        };
        diagnostic.at(Place::new(&self.file, &self.text, at..at + 1))
    }
}

fn syntax_help(text: &str, at: usize, error: &serde_json::Error) -> &'static str {
    let (before, after) = text.split_at(text.floor_char_boundary(at));
    match after.chars().next() {
        _ if error.is_eof() => "close every `{`, `[` and `\"` that is open",
        Some('`') => "remove the ``` lines around it",
        _ if before.ends_with('\\') => "write a backslash as `\\\\`, or use `/` in a path",
        Some('\'' | '“' | '”' | '‘' | '’') => "put names and text in plain double quotes",
        Some(':') if !text.trim_start().starts_with('{') => "put `{` and `}` around the whole text",
        Some('"') => "check for a missing comma before this",
        Some(letter) if letter.is_alphabetic() || letter == '$' => {
            "put names and text in plain double quotes"
        }
        _ => "check the commas, quotes and brackets here",
    }
}

/// Overwrites with spaces what JSON does not allow and people write anyway.
fn blank_extras(text: &str) -> String {
    let mut plain = text.as_bytes().to_vec();
    let mut at = 0;
    // Where the last byte is that is neither white space nor part of a comment.
    let mut last = 0;
    let mut last_is_comma_after_value = false;
    while let Some(&byte) = plain.get(at) {
        let blanks = match &plain[at..] {
            // A byte order mark, and the no-break space in text that is copied from a web page.
            [0xef, 0xbb, 0xbf, ..] => 3,
            [0xc2, 0xa0, ..] => 2,
            rest @ [b'/', b'/', ..] => memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len()),
            [b'/', b'*', rest @ ..] => memchr::memmem::find(rest, b"*/").map_or(0, |end| end + 4),
            _ => 0,
        };
        if blanks > 0 || byte.is_ascii_whitespace() {
            for byte in &mut plain[at..at + blanks] {
                if *byte != b'\n' {
                    *byte = b' ';
                }
            }
            at += blanks.max(1);
            continue;
        }
        if last_is_comma_after_value && matches!(byte, b'}' | b']') {
            plain[last] = b' ';
        }
        last_is_comma_after_value = byte == b',' && !matches!(plain[last], b'{' | b'[' | b',');
        last = at;
        at = if byte == b'"' {
            end_of_string(&plain, at + 1)
        } else {
            at + 1
        };
    }
    String::from_utf8(plain).expect("only whole characters were overwritten")
}

fn end_of_string(bytes: &[u8], mut at: usize) -> usize {
    while let Some(offset) = bytes
        .get(at..)
        .and_then(|rest| memchr::memchr2(b'"', b'\\', rest))
    {
        if bytes[at + offset] == b'"' {
            return at + offset + 1;
        }
        at += offset + 2;
    }
    bytes.len()
}

/// One member of an object, as slices of its document.
pub(crate) struct Member<'a> {
    pub name: String,
    pub key: &'a RawValue,
    pub value: &'a RawValue,
}

/// An object opened one level deep, with any repeated name kept.
#[derive(Default)]
pub(crate) struct Members<'a>(pub Vec<Member<'a>>);

impl<'a> Members<'a> {
    /// The index of the last member of that name, which is the one that JavaScript keeps.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.0.iter().rposition(|member| member.name == name)
    }

    /// A member's value, unless it is missing or null.
    pub fn get(&self, name: &str) -> Option<&'a RawValue> {
        self.position(name)
            .map(|at| self.0[at].value)
            .filter(|value| value.get() != "null")
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Members<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(MembersVisitor)
    }
}

struct MembersVisitor;

impl<'de> Visitor<'de> for MembersVisitor {
    type Value = Members<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some((name, key)) = next_name(&mut map)? {
            let value = map.next_value()?;
            members.push(Member { name, key, value });
        }
        Ok(Members(members))
    }
}

/// The next member's name, and its key as it is written.
pub(crate) fn next_name<'de, A: MapAccess<'de>>(
    map: &mut A,
) -> Result<Option<(String, &'de RawValue)>, A::Error> {
    let Some(key) = map.next_key::<&RawValue>()? else {
        return Ok(None);
    };
    let name = serde_json::from_str(key.get()).map_err(serde::de::Error::custom)?;
    Ok(Some((name, key)))
}
