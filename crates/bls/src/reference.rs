//! What a claim's verdict is, as plainly as it can be said: one claim at a time, on blst, with no randomness and no
//! shortcut. A [`Verifier`](crate::Verifier) gives the same verdicts faster, and is tested against this.

use blst::blst_fp12;

use crate::{
    Claim, Fault, Scheme,
    claim::{Form, Keys},
    kernel::{Group, Instructions, Layout, Pair},
};

/// The verdict of one claim under a tag, which must not be empty.
///
/// ```
/// use quorate_bls::{min_sig::*, reference};
///
/// let secret = SecretKey::from_seed(&[7; 32]);
/// let key = [secret.public_key()];
/// let signature = secret.sign(b"round 1", b"MY_TAG");
/// let claim = Claim::new(&signature).part(Keys::inline(&key), b"round 1");
/// assert_eq!(reference::verify(b"MY_TAG", &claim), Ok(()));
/// assert_eq!(reference::verify(b"OTHER_TAG", &claim), Err(Fault::WrongSignature));
/// ```
pub fn verify<S: Scheme>(tag: &[u8], claim: &Claim<S>) -> Result<(), Fault> {
    let blst = S::arithmetic(Instructions::Blst).expect("blst runs on every CPU");
    if claim.parts.is_empty() {
        return Err(Fault::NoKeys);
    }
    let mut key_sums = Vec::new();
    for part in &claim.parts {
        let keys = points_of(&part.keys)?;
        if keys.is_empty() {
            return Err(Fault::NoKeys);
        }
        key_sums.push(blst.keys.sums(&[&keys.iter().collect::<Vec<_>>()], 0)[0]);
    }
    let signature = claim.signature.in_group()?;

    // The claim holds if e(−generator, signature) · Π e(key sum, hash) = 1.
    let mut pairs = vec![Pair { key: blst.pairing.generator().negated(), hash: signature }];
    for (part, key) in claim.parts.iter().zip(key_sums) {
        if !key.is_infinity() {
            pairs.push(Pair { key, hash: blst.signatures.lift(&[], &[&part.message], tag).hashes[0] });
        } else if !claim.keys_may_cancel {
            return Err(Fault::KeysCancel);
        }
    }
    let product = blst.pairing.miller_loops(Layout::SideBySide, &[&pairs])[0].final_exp();
    if product == blst_fp12::default() && !tag.is_empty() { Ok(()) } else { Err(Fault::WrongSignature) }
}

fn points_of<S: Scheme>(keys: &Keys<S>) -> Result<Vec<S::KeyPoint>, Fault> {
    match &keys.0 {
        Form::Inline(keys) => keys.iter().map(|key| key.in_group()).collect(),
        Form::Indices { registry, indices } => indices.iter().map(|&index| registry.point(index).copied()).collect(),
        Form::Seats { committee, seats } => seats.iter().map(|&seat| committee.table().point(seat).copied()).collect(),
        Form::Bitmap { committee, words } if words.len() != committee.len().div_ceil(64) => Err(Fault::BadIndex),
        Form::Bitmap { committee, words } => {
            let seats = (0..64 * words.len()).filter(|seat| words[seat / 64] >> (seat % 64) & 1 == 1);
            seats.map(|seat| committee.table().point(seat as u32).copied()).collect()
        }
    }
}
