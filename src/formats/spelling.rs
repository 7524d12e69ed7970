//! How JSON spells integers and bytes.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::protocol::PointBytes;

pub(super) const BOM: &[u8] = "\u{feff}".as_bytes();

/// JSON without the byte-order mark that some editors put first.
pub fn strip_bom(json: &[u8]) -> &[u8] {
    json.strip_prefix(BOM).unwrap_or(json)
}

/// Cuts the middle out of a message that quotes a long stretch of input.
pub(crate) fn abridge(mut message: String) -> String {
    const KEPT: usize = 200;
    if message.len() > 2 * KEPT {
        message.replace_range(message.floor_char_boundary(KEPT)..message.ceil_char_boundary(message.len() - KEPT), "…");
    }
    message
}

/// The parser's line and column count from the start of a record or field, not of the file, and would mislead.
pub(crate) fn without_position(error: serde_json::Error) -> String {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    if error.is_data() { cause.into() } else { format!("it is not valid JSON: {cause}") }
}

/// A `u64` read from a JSON integer or a decimal string, and never through a float.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Integer(pub u64);

/// As a string if a tool that reads numbers as floats would round it.
impl Serialize for Integer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fits_a_float = self.0 <= 1 << f64::MANTISSA_DIGITS;
        if fits_a_float { serializer.serialize_u64(self.0) } else { serializer.collect_str(&self.0) }
    }
}

struct IntegerVisitor;

impl de::Visitor<'_> for IntegerVisitor {
    type Value = Integer;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a whole number from 0 to 2^64 - 1, in digits")
    }

    fn visit_u64<E>(self, value: u64) -> Result<Integer, E> {
        Ok(Integer(value))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Integer, E> {
        let value = text.parse().ok().filter(|_| !text.starts_with('+'));
        // Quoting escapes a byte in up to six, so only the start of a long string is quoted.
        let quoted = &text[..text.floor_char_boundary(64)];
        value.map(Integer).ok_or_else(|| E::invalid_value(de::Unexpected::Str(quoted), &self))
    }
}

impl<'de> Deserialize<'de> for Integer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(IntegerVisitor)
    }
}

/// Bytes as a hex string: read in either case, `0x` optional, and written in lower case with `0x`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hex<T>(pub T);

/// What a hex string can be decoded to.
pub trait FromHex: Sized {
    /// The bytes, or the fault in words.
    fn from_hex(hex: &str) -> Result<Self, String>;
}

impl<const N: usize> FromHex for [u8; N] {
    fn from_hex(hex: &str) -> Result<Self, String> {
        const_hex::decode_to_array(hex).map_err(|error| format!("expected {N} bytes as {} hex digits: {error}", 2 * N))
    }
}

impl FromHex for PointBytes {
    fn from_hex(hex: &str) -> Result<Self, String> {
        match hex.strip_prefix("0x").unwrap_or(hex).len() {
            96 => <[u8; 48]>::from_hex(hex).map(Self::from),
            192 => <[u8; 96]>::from_hex(hex).map(Self::from),
            _ => Self::try_from(&Vec::from_hex(hex)?[..]).map_err(|error| error.to_string()),
        }
    }
}

impl FromHex for Vec<u8> {
    fn from_hex(hex: &str) -> Result<Self, String> {
        const_hex::decode(hex).map_err(|error| format!("expected hex digits: {error}"))
    }
}

impl<T: AsRef<[u8]>> Serialize for Hex<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&const_hex::encode_prefixed(&self.0))
    }
}

impl<'de, T: FromHex> Deserialize<'de> for Hex<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor<T>(std::marker::PhantomData<T>);

        impl<T: FromHex> de::Visitor<'_> for Visitor<T> {
            type Value = Hex<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a hex string")
            }

            fn visit_str<E: de::Error>(self, hex: &str) -> Result<Hex<T>, E> {
                T::from_hex(hex).map(Hex).map_err(E::custom)
            }
        }

        deserializer.deserialize_str(Visitor(std::marker::PhantomData))
    }
}
