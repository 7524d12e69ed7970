//! The entry point: a tag, a back end, and what is done with them.

use std::{
    fmt,
    sync::{Arc, Mutex},
};

use crate::{
    AsKey, AsSignature, Backend, BadItem, BatchError, Claim, Fault, Keys, PublicKey, Scheme, SetupError, Signature,
    Stage, Stats,
    check::{Context, decide, decode, search::Evidence},
    claim::Form,
    kernel::Arithmetic,
    points::finite_sum,
    random::OsRandom,
    threads::Threads,
};

/// Waking another thread takes about as long as adding up this many points.
const FEW_POINTS: usize = 4096;

/// A lone claim with more parts than this is worth sharing between threads.
const FEW_PARTS: usize = 3;

/// Fewer points than this are decoded on the calling thread.
const FEW_ROOTS: usize = 16;

/// How a [`Verifier`] runs.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Which arithmetic does the work.
    pub backend: Backend,
    /// The tag that proofs of possession are signed under, if not the scheme's [own](Scheme::PROOF_TAG).
    pub proof_tag: Option<Vec<u8>>,
    /// Where time is counted. Verifiers may share one.
    pub stats: Arc<Stats>,
}

/// Decides claims in batches. Cheap to clone, and threads may share it.
///
/// Work runs on the rayon pool that the call is made in, or else on rayon's global pool. A lone claim with few keys runs
/// on the calling thread, as all work does after [`Verifier::on_calling_thread`].
///
/// ```
/// use quorate_bls::{Backend, Options, min_pk::*};
///
/// let verifier = Verifier::with_options(MESSAGE_TAG, Options { backend: Backend::Blst, ..Options::default() })?;
/// assert_eq!(verifier.backend(), Backend::Blst);
///
/// let secret = SecretKey::from_seed(&[7; 32]);
/// let key = [secret.public_key()];
/// let signature = secret.sign(b"block", b"OTHER_TAG");
/// let claims = [Claim::new(&signature).part(Keys::inline(&key), b"block")];
/// assert_eq!(verifier.verify(&claims), [Err(Fault::WrongSignature)]);
/// assert_eq!(verifier.with_tag(b"OTHER_TAG")?.on_calling_thread().verify(&claims), [Ok(())]);
/// # Ok::<(), quorate_bls::SetupError>(())
/// ```
#[derive(Clone)]
pub struct Verifier<S: Scheme> {
    tag: Arc<[u8]>,
    uses_pool: bool,
    shared: Arc<Shared<S>>,
}

/// What a verifier's clones share.
struct Shared<S: Scheme> {
    backend: Backend,
    arithmetic: Arithmetic<S::KeyPoint, S::SignaturePoint>,
    proof_tag: Vec<u8>,
    stats: Arc<Stats>,
    /// How common bad claims have been lately, which decides only how they are searched for.
    evidence: Mutex<Evidence>,
}

impl<S: Scheme> Verifier<S> {
    /// A verifier for messages signed under this domain separation tag, which may have any length but zero.
    ///
    /// The first one in a process takes some milliseconds, to test the vector instructions against blst.
    pub fn new(tag: impl AsRef<[u8]>) -> Result<Self, SetupError> {
        Self::with_options(tag, Options::default())
    }

    /// Like [`Verifier::new`].
    pub fn with_options(tag: impl AsRef<[u8]>, options: Options) -> Result<Self, SetupError> {
        let Options { backend, proof_tag, stats } = options;
        let proof_tag = proof_tag.unwrap_or_else(|| S::PROOF_TAG.to_vec());
        if tag.as_ref().is_empty() || proof_tag.is_empty() {
            return Err(SetupError::EmptyTag);
        }
        let arithmetic = backend.arithmetic::<S>()?;
        let shared = Shared { backend: backend.resolve(), arithmetic, proof_tag, stats, evidence: Mutex::default() };
        Ok(Self { tag: tag.as_ref().into(), uses_pool: true, shared: Arc::new(shared) })
    }

    /// A clone for messages under another tag.
    pub fn with_tag(&self, tag: impl AsRef<[u8]>) -> Result<Self, SetupError> {
        match tag.as_ref() {
            [] => Err(SetupError::EmptyTag),
            tag => Ok(Self { tag: tag.into(), ..self.clone() }),
        }
    }

    /// A clone that works only on the thread that calls it, and never starts or uses a rayon pool.
    #[must_use]
    pub fn on_calling_thread(&self) -> Self {
        Self { uses_pool: false, ..self.clone() }
    }

    /// The back end that it runs on, which is never [`Backend::Auto`].
    pub fn backend(&self) -> Backend {
        self.shared.backend
    }

    /// Time by stage so far.
    pub fn stats(&self) -> &Stats {
        &self.shared.stats
    }

    /// The verdict of each claim, which is what blst gives it alone with every check on. A bad claim never changes
    /// another's verdict. Larger batches cost less for each claim. See [`Claim`] for an example.
    #[must_use]
    pub fn verify(&self, claims: &[Claim<S>]) -> Vec<Result<(), Fault>> {
        self.decide_and_learn(claims, |_| ())
    }

    /// Whether [`Verifier::verify`] would use a rayon pool for these claims. A host with a pool of its own need not enter
    /// it otherwise, which spares a lone claim the trip to another thread and back.
    pub fn needs_pool(&self, claims: &[Claim<S>]) -> bool {
        self.uses_pool && !is_small(claims)
    }

    /// Like [`Verifier::verify`], and gives the decoded signature of each claim that holds, ready to be added to others.
    ///
    /// ```
    /// use quorate_bls::min_pk::*;
    ///
    /// let secrets = [1, 2].map(|seed| SecretKey::from_seed(&[seed; 32]));
    /// let keys = secrets.each_ref().map(SecretKey::public_key);
    /// let votes = secrets.each_ref().map(|secret| secret.sign(b"block", MESSAGE_TAG).to_bytes());
    /// let claims = [0, 1].map(|at| Claim::new(&votes[at]).part(Keys::inline([&keys[at]]), b"block"));
    ///
    /// let verifier = Verifier::new(MESSAGE_TAG)?;
    /// let good: Vec<Signature> = verifier.verify_and_decode(&claims).into_iter().flatten().collect();
    /// let signature = verifier.sum_signatures(&good).unwrap();
    /// let key = verifier.sum_keys(&keys).unwrap();
    /// assert_eq!(verifier.verify(&[Claim::new(&signature).part(Keys::inline([&key]), b"block")]), [Ok(())]);
    /// # Ok::<(), quorate_bls::SetupError>(())
    /// ```
    #[must_use]
    pub fn verify_and_decode(&self, claims: &[Claim<S>]) -> Vec<Result<Signature<S>, Fault>> {
        self.decide_and_learn(claims, |point| Signature(*point))
    }

    /// Takes the place of blst's function of this name, and says which items are bad. Each key and signature is checked
    /// in full, and the coefficients are drawn here. To spare the check of keys that you have validated before, keep
    /// them as [`PublicKey`]s.
    ///
    /// ```
    /// use blst::min_pk::SecretKey;
    /// use quorate_bls::{BadItem, BatchError, min_pk::{Fault, MESSAGE_TAG, Verifier}};
    ///
    /// let secret = SecretKey::key_gen(&[7; 32], &[]).unwrap();
    /// let key = secret.sk_to_pk();
    /// let signature = secret.sign(b"yes", MESSAGE_TAG, &[]);
    ///
    /// let verifier = Verifier::new(MESSAGE_TAG)?;
    /// let messages: [&[u8]; 2] = [b"yes", b"no"];
    /// let result = verifier.verify_multiple_aggregate_signatures(&messages, &[&key, &key], &[&signature, &signature]);
    /// assert_eq!(result, Err(BatchError::Bad(vec![BadItem { at: 1, fault: Fault::WrongSignature }])));
    /// # Ok::<(), quorate_bls::SetupError>(())
    /// ```
    pub fn verify_multiple_aggregate_signatures(
        &self,
        messages: &[impl AsRef<[u8]>],
        keys: &[impl AsKey<S>],
        signatures: &[impl AsSignature<S>],
    ) -> Result<(), BatchError> {
        if keys.len() != messages.len() || signatures.len() != messages.len() {
            return Err(BatchError::Lengths);
        }
        if messages.is_empty() {
            return Err(BatchError::Empty);
        }
        let claim = |at: usize| Claim::new(&signatures[at]).part(Keys::inline([&keys[at]]), &messages[at]);
        let claims: Vec<_> = (0..messages.len()).map(claim).collect();
        let mut bad = Vec::new();
        for (at, verdict) in self.verify(&claims).into_iter().enumerate() {
            bad.extend(verdict.err().map(|fault| BadItem { at, fault }));
        }
        if bad.is_empty() { Ok(()) } else { Err(BatchError::Bad(bad)) }
    }

    /// Whether each proof is its key's signature of its own compressed form, under the tag for proofs.
    ///
    /// ```
    /// use quorate_bls::min_sig::*;
    ///
    /// let secrets = [1, 2].map(|seed| SecretKey::from_seed(&[seed; 32]));
    /// let keys = secrets.each_ref().map(SecretKey::public_key);
    /// let proof = secrets[0].prove_possession().to_bytes();
    /// let verdicts = Verifier::new(MESSAGE_TAG)?.verify_possession([(&keys[0], &proof), (&keys[1], &proof)]);
    /// assert_eq!(verdicts, [Ok(()), Err(Fault::WrongSignature)]);
    /// # Ok::<(), quorate_bls::SetupError>(())
    /// ```
    #[must_use]
    pub fn verify_possession<'a, P: AsSignature<S> + ?Sized + 'a>(
        &self,
        keys_and_proofs: impl IntoIterator<Item = (&'a PublicKey<S>, &'a P)>,
    ) -> Vec<Result<(), Fault>> {
        let (keys, proofs): (Vec<&PublicKey<S>>, Vec<&P>) = keys_and_proofs.into_iter().unzip();
        let messages: Vec<_> = keys.iter().map(|key| key.to_bytes()).collect();
        let claim = |at: usize| Claim::new(proofs[at]).part(Keys::inline([keys[at]]), &messages[at]);
        let claims: Vec<_> = (0..keys.len()).map(claim).collect();
        let tag = &self.shared.proof_tag;
        self.run(is_small(&claims), |context| decide(context, tag, &claims, &mut Evidence::default(), |_| ()))
    }

    /// Decodes keys and checks that each is a finite point of its group.
    ///
    /// ```
    /// use quorate_bls::min_pk::*;
    ///
    /// let secret = SecretKey::from_seed(&[7; 32]);
    /// let verifier = Verifier::new(MESSAGE_TAG)?;
    /// let key = secret.public_key();
    /// assert_eq!(verifier.decode_keys(&[key.to_bytes(), [0xff; 48]]), [Ok(key), Err(Fault::BadEncoding)]);
    /// let proof = secret.prove_possession();
    /// assert_eq!(verifier.decode_signatures(&[proof.to_bytes()]), [Ok(proof)]);
    /// # Ok::<(), quorate_bls::SetupError>(())
    /// ```
    pub fn decode_keys(&self, keys: &[impl AsKey<S>]) -> Vec<Result<PublicKey<S>, Fault>> {
        let inputs: Vec<_> = keys.iter().map(|key| key.input()).collect();
        let inputs: Vec<_> = inputs.iter().collect();
        let points =
            self.run_for_roots(inputs.len(), |context| decode::points(context.keys(), context.random, &inputs));
        points.into_iter().map(|point| point.map(PublicKey)).collect()
    }

    /// Like [`Verifier::decode_keys`], for signatures.
    pub fn decode_signatures(&self, signatures: &[impl AsSignature<S>]) -> Vec<Result<Signature<S>, Fault>> {
        let inputs: Vec<_> = signatures.iter().map(|signature| signature.input()).collect();
        let inputs: Vec<_> = inputs.iter().collect();
        let points =
            self.run_for_roots(inputs.len(), |context| decode::points(context.signatures(), context.random, &inputs));
        points.into_iter().map(|point| point.map(Signature)).collect()
    }

    /// The sum of keys, unless there are none or they cancel. See [`Verifier::verify_and_decode`] for an example.
    pub fn sum_keys(&self, keys: &[PublicKey<S>]) -> Option<PublicKey<S>> {
        let points = keys.iter().map(|key| &key.0);
        self.run_for_sums(keys.len(), |context| finite_sum(context.keys(), points)).map(PublicKey)
    }

    /// The aggregate of signatures, unless there are none or they cancel.
    pub fn sum_signatures(&self, signatures: &[Signature<S>]) -> Option<Signature<S>> {
        let points = signatures.iter().map(|signature| &signature.0);
        self.run_for_sums(signatures.len(), |context| finite_sum(context.signatures(), points)).map(Signature)
    }

    fn decide_and_learn<T: Send>(
        &self,
        claims: &[Claim<S>],
        output: impl Fn(&S::SignaturePoint) -> T + Sync + Send,
    ) -> Vec<Result<T, Fault>> {
        // It is only a hint, so nobody waits for it: in a forked child, its holder may no longer exist.
        let lock = || self.shared.evidence.try_lock();
        // Copied out, so that the lock is not held while this thread helps with other callers' tasks.
        let mut evidence = lock().map(|known| *known).unwrap_or_default();
        let verdicts = self.run(is_small(claims), |context| decide(context, &self.tag, claims, &mut evidence, output));
        if let Ok(mut known) = lock() {
            *known = evidence;
        }
        verdicts
    }

    fn run_for_roots<T: Send>(&self, points: usize, work: impl FnOnce(Context<S>) -> T + Send) -> T {
        self.stats().time(Stage::Decode, || self.run(points < FEW_ROOTS, work))
    }

    pub(crate) fn run_for_sums<T: Send>(&self, points: usize, work: impl FnOnce(Context<S>) -> T + Send) -> T {
        self.run(points <= FEW_POINTS, work)
    }

    fn run<T: Send>(&self, is_small: bool, work: impl FnOnce(Context<S>) -> T + Send) -> T {
        let threads = if self.uses_pool && !is_small { Threads::of_current_pool() } else { Threads::ONE };
        let Shared { arithmetic, stats, .. } = &*self.shared;
        threads.enter(|| work(Context { arithmetic, threads, random: &OsRandom, stats }))
    }
}

/// Whether these claims are decided sooner on one thread than on several.
fn is_small<S: Scheme>(claims: &[Claim<S>]) -> bool {
    let has_few_keys = |keys: &Keys<S>| match &keys.0 {
        Form::Indices { indices: list, .. } | Form::Seats { seats: list, .. } => list.len() <= FEW_POINTS,
        // A bitmap takes additions for at most half of its seats, and usually for far fewer.
        Form::Bitmap { committee, .. } => committee.len() <= 4 * FEW_POINTS,
        Form::Inline(keys) => keys.len() < FEW_ROOTS,
    };
    match claims {
        [] => true,
        [claim] => claim.parts.len() <= FEW_PARTS && claim.parts.iter().all(|part| has_few_keys(&part.keys)),
        _ => false,
    }
}

impl<S: Scheme> fmt::Debug for Verifier<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tag = format_args!("\"{}\"", self.tag.escape_ascii());
        f.debug_struct("Verifier").field("tag", &tag).field("backend", &self.backend()).finish_non_exhaustive()
    }
}
