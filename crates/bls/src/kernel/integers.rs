//! Integers modulo p as six words, slowly, for the constants that are computed at compile time.

use super::lanes::Words;

/// The field's modulus, p.
pub const MODULUS: Words =
    parse_hex("1a0111ea397fe69a4b1ba7b6434bacd764774b84f38512bf6730d2a0f6b0f6241eabfffeb153ffffb9feffffffffaaab");

/// blst holds a value times two to this power.
pub const BLST_RADIX_BITS: i32 = 384;

pub const fn parse_hex(hex: &str) -> Words {
    let digits = hex.as_bytes();
    let mut words = [0; 6];
    let mut place = 0;
    while place < digits.len() {
        let digit = (digits[digits.len() - 1 - place] as char).to_digit(16).expect("constants are hex");
        words[place / 16] |= (digit as u64) << (4 * (place % 16));
        place += 1;
    }
    words
}

pub fn is_below_modulus(integer: &Words) -> bool {
    integer.iter().rev().lt(MODULUS.iter().rev())
}

const fn add(mut a: Words, b: Words) -> Words {
    let mut carry = 0;
    let mut at = 0;
    while at < 6 {
        let sum = a[at] as u128 + b[at] as u128 + carry;
        a[at] = sum as u64;
        carry = sum >> 64;
        at += 1;
    }
    a
}

/// The difference, and whether it is negative.
pub const fn subtract(mut a: Words, b: Words) -> (Words, bool) {
    let mut borrow = 0;
    let mut at = 0;
    while at < 6 {
        let difference = a[at] as i128 - b[at] as i128 + borrow;
        a[at] = difference as u64;
        borrow = difference >> 64;
        at += 1;
    }
    (a, borrow < 0)
}

const fn double(value: Words) -> Words {
    let doubled = add(value, value);
    match subtract(doubled, MODULUS) {
        (lowered, false) => lowered,
        (_, true) => doubled,
    }
}

const fn halve(value: Words) -> Words {
    let mut even = if value[0] & 1 == 1 { add(value, MODULUS) } else { value };
    let mut at = 0;
    while at < 6 {
        let higher = if at < 5 { even[at + 1] } else { 0 };
        even[at] = even[at] >> 1 | higher << 63;
        at += 1;
    }
    even
}

/// A value below p times 2^`exponent`, modulo p.
pub const fn times_power_of_two(mut value: Words, exponent: i32) -> Words {
    let mut steps = exponent.abs();
    while steps > 0 {
        value = if exponent > 0 { double(value) } else { halve(value) };
        steps -= 1;
    }
    value
}
