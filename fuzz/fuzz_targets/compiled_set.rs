//! Compiled sets: the input as it is, and again with its checksums made right.

#![no_main]

use quorate::{
    formats::{SetFile, Source},
    protocol::Membership,
};
use quorate_fuzz::{check_compiled_copy, seal};

fn open(file: Vec<u8>) {
    let Ok(SetFile::Compiled(set)) = SetFile::read(Source::from_bytes("file", file)) else { return };
    // Whatever the file states, the digest is that of the keys in use.
    assert_eq!(Membership::new(&set.to_draft()).as_ref(), Ok(&**set.membership()));
    check_compiled_copy(&set);
}

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    open(file.to_vec());
    let Some((start, body)) = file.split_at_checked(56) else { return };
    let (mut table, mut rest) = (Vec::new(), body);
    for entry in start[16..52].chunks(12) {
        let length = (u64::from_le_bytes(*entry.first_chunk().unwrap()) as usize).min(rest.len());
        table.extend((length as u64).to_le_bytes());
        table.extend(crc32fast::hash(rest.split_off(..length).unwrap()).to_le_bytes());
    }
    for header in [b"\x89QUORSET\x01\0\0\0", b"\x89QUORSET\x02\0\0\0"] {
        open([&seal(header), &seal(&table), &body[..body.len() - rest.len()]].concat());
    }
});
