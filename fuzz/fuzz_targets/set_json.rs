//! Validator sets as JSON. Whatever is read is written and read back the same, with its scheme, tag and keyless seats.

#![no_main]

use quorate::{
    formats::{SetFile, Source, parse_set, write_set},
    protocol::Membership,
};
use quorate_fuzz::{ENGINE, check_compiled_copy};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Ok(SetFile::Drafts(drafts)) = SetFile::read(Source::from_bytes("file", file.to_vec())) else { return };
    for draft in drafts {
        let mut copy = Vec::new();
        write_set(&mut copy, &draft).unwrap();
        assert_eq!(parse_set(&copy).unwrap(), draft);
        // Proofs would slow the search a thousandfold, so only sets that need none are loaded.
        if draft.validators.len() <= 8
            && draft.validators.iter().all(|validator| validator.pop.is_none())
            && let Ok(set) = ENGINE.load_set(&draft)
        {
            assert_eq!(Membership::new(&set.to_draft()).as_ref(), Ok(&**set.membership()));
            check_compiled_copy(&set);
        }
    }
});
