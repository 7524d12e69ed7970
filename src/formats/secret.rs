//! Files that hold a password, a token or a key as text.

use std::{
    fs::File,
    io::{self, ErrorKind, Read},
    path::Path,
};

use zeroize::Zeroizing;

use super::strip_bom;
use crate::protocol::limits::MAX_KEY_FILE_BYTES;

/// The text of a secret file, without a byte-order mark. No copy of it outlives the result, even if a newline is added.
pub fn read_secret(path: &Path) -> io::Result<Zeroizing<String>> {
    // Sized at once, since a buffer that grows leaves copies behind.
    let mut bytes = Zeroizing::new(Vec::with_capacity(MAX_KEY_FILE_BYTES + 1));
    File::open(path)?.take(MAX_KEY_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_KEY_FILE_BYTES {
        return Err(io::Error::new(ErrorKind::FileTooLarge, format!("it is larger than {MAX_KEY_FILE_BYTES} bytes")));
    }
    let text = str::from_utf8(strip_bom(&bytes)).map_err(|error| io::Error::new(ErrorKind::InvalidData, error))?;
    let mut secret = Zeroizing::new(String::with_capacity(text.len() + 1));
    secret.push_str(text);
    Ok(secret)
}
