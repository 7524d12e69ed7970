//! Reads lists of signers ahead of the JSON parser.
//!
//! Such lists are nine tenths of a certificate's text, and the parser takes three times as long to pass over one as
//! this takes to read it. So each is cut out and leaves `[]` behind. The parser alone still decides what is a field: a
//! list counts only if the parser gives back that very `[]` as a field's value.

use serde_json::value::RawValue;

use crate::protocol::limits::MAX_VALIDATORS;

/// The observers and the relays.
const LISTS: usize = 2;

/// The rest of the text is copied, so a record with more than this beside its lists is left to the parser.
const LONGEST_REST: usize = 1 << 20;

/// A list that was cut out.
pub(super) struct List {
    pub indices: Vec<u64>,
    /// Where its `[]` stands in the rest of the text.
    offset: usize,
}

impl List {
    /// Whether `value`, which was parsed from `rest`, stands in this list's place.
    pub fn is(&self, value: &RawValue, rest: &str) -> bool {
        value.get().as_ptr() == rest[self.offset..].as_ptr()
    }
}

/// The rest of the text, and its first lists of plain numbers, if it has any.
pub(super) fn cut_out(json: &str) -> Option<(String, Vec<List>)> {
    let bytes = json.as_bytes();
    let found = memchr::memchr_iter(b'[', bytes).filter_map(|at| Some((at, read(&bytes[at + 1..])?)));
    let found: Vec<_> = found.take(LISTS).collect();
    let listed: usize = found.iter().map(|(_, (_, length))| length).sum();
    if json.len() - listed > LONGEST_REST {
        return None;
    }
    let (mut rest, mut lists, mut copied) = (String::new(), Vec::new(), 0);
    for (at, (indices, length)) in found {
        rest.push_str(&json[copied..=at]);
        lists.push(List { indices, offset: rest.len() - 1 });
        copied = at + 1 + length;
    }
    (!lists.is_empty()).then(|| (rest + &json[copied..], lists))
}

/// The numbers up to a `]`, and the length of their text. Anything unusual is left to the parser.
fn read(text: &[u8]) -> Option<(Vec<u64>, usize)> {
    let (mut indices, mut rest) = (Vec::new(), text);
    while indices.len() < MAX_VALIDATORS {
        let number = skip_blanks(rest);
        let mut index = 0u64;
        rest = number;
        while let [digit @ b'0'..=b'9', after @ ..] = rest {
            (index, rest) = (index.wrapping_mul(10).wrapping_add(u64::from(digit - b'0')), after);
        }
        // JSON allows no leading zero, and 19 digits cannot wrap.
        match number.len() - rest.len() {
            1 => indices.push(index),
            2..=19 if number[0] != b'0' => indices.push(index),
            _ => return None,
        }
        rest = match skip_blanks(rest) {
            [b',', after @ ..] => after,
            end @ [b']', ..] => return Some((indices, text.len() - end.len())),
            _ => return None,
        };
    }
    None
}

fn skip_blanks(mut text: &[u8]) -> &[u8] {
    while let [b' ' | b'\t' | b'\r' | b'\n', rest @ ..] = text {
        text = rest;
    }
    text
}
