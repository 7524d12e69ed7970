//! JSON certificates in any layout. What is accepted is JSON, and has the signers that a plain parser finds there.

#![no_main]

use quorate::{
    formats::parse_certificate,
    protocol::{Kind, Signers},
};
use serde_json::{Value, value::RawValue};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    quorate_fuzz::check_certificates(file);
    for line in file.split(|&byte| byte == b'\n') {
        let Ok(certificate) = parse_certificate(line) else { continue };
        let json = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        serde_json::from_slice::<&RawValue>(json).unwrap();
        // An ignored field may be too deep, or too large a number, for a `Value`.
        let Ok(object) = serde_json::from_slice::<Value>(json) else { continue };
        let roles = match certificate.statement.kind() {
            Kind::Foreign => vec![("signers", certificate.observers)],
            _ => vec![("observers", certificate.observers), ("relays", certificate.relays)],
        };
        for (name, signers) in roles {
            if let Ok(indices) = serde_json::from_value(object[name].clone()) {
                assert_eq!(signers, Signers::Indices(indices));
            }
        }
    }
});
