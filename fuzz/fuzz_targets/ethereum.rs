//! Light-client objects in every form, the Merkle branches that are checked before any signature, and `config.yaml`.

#![no_main]

use quorate::{
    ethereum::{Network, Object, TrustError, read, verify},
    formats::Source,
};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let network = Network::from_config(file, None).unwrap_or_default();
    let entries = read(Source::from_bytes("file", file.to_vec())).unwrap_or_default();
    let objects: Vec<_> = entries.into_iter().map(|entry| entry.object).collect();
    let checkpoint = match verify(&quorate_fuzz::ENGINE, network, None, &objects) {
        Err(TrustError::NoCheckpoint { found, .. }) => found,
        Err(_) => return,
        Ok(_) => panic!("a bootstrap was trusted without a checkpoint"),
    };
    if let Ok((_, lines)) = verify(&quorate_fuzz::ENGINE, network, Some(checkpoint), &objects) {
        assert_eq!(lines.len(), objects.iter().filter(|object| !matches!(object, Ok(Object::Bootstrap(_)))).count());
    }
});
