//! Takes the root of trust from the input, and tells when that input is of another network.

use super::{
    Bootstrap, Network, Object, UpdateLine,
    chain::{self, Candidate},
};
use crate::{
    engine::Engine,
    protocol::{Digest, Malformed, Reason, Verdict},
};

/// Why no root of trust could be taken from the input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum TrustError {
    #[error(
        "there is no bootstrap to start from; add the answer of \
         /eth/v1/beacon/light_client/bootstrap/ROOT for a block that you trust{}",
        unreadable.as_ref().map(|cause| format!(" (one object was unreadable: {cause})")).unwrap_or_default()
    )]
    NoBootstrap { unreadable: Option<Malformed> },
    #[error(
        "--checkpoint is required, since anyone can make a bootstrap; the first here is of block {found}, slot {slot}. \
         Name that root only if a source that you trust, such as your own node, shows it as finalized"
    )]
    NoCheckpoint { found: Digest, slot: u64 },
    #[error("no bootstrap is of the checkpoint {checkpoint}; the first is of block {found}")]
    OtherCheckpoint { checkpoint: Digest, found: Digest },
    #[error(
        "the branches of the bootstrap of block {root} do not lead to its header: it is damaged, or not of {network}"
    )]
    BrokenBootstrap { root: Digest, network: String },
    #[error("the bootstrap of block {root} is not of {network}, but fits {fits}; name its network with --network")]
    OtherNetwork { root: Digest, network: String, fits: String },
}

/// Verifies `objects`, which may come in any order, and gives a line for each one that is not a bootstrap, in their
/// order, together with the bootstrap of `checkpoint`, which alone is trusted.
///
/// Without a checkpoint nothing is verified, and the error shows which block the input starts from.
///
/// ```no_run
/// use quorate::{
///     engine::{Engine, Options},
///     ethereum::{self, Network},
///     formats::Source,
/// };
///
/// # let trusted_block_root = quorate::protocol::Digest::default();
/// let mut objects = Vec::new();
/// for path in ["bootstrap.json", "updates.json"] {
///     objects.extend(ethereum::read(Source::open(path)?)?.into_iter().map(|entry| entry.object));
/// }
/// let engine = Engine::new(Options::default())?;
/// let (_, updates) = ethereum::verify(&engine, Network::Mainnet, Some(trusted_block_root), &objects)?;
/// for update in updates {
///     println!("{}: {:?}", update.line.verdict, update.finalized_slot);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn verify<'a>(
    engine: &Engine,
    network: Network,
    checkpoint: Option<Digest>,
    objects: &'a [Result<Object, Malformed>],
) -> Result<(&'a Bootstrap, Vec<UpdateLine>), TrustError> {
    let mut bootstraps = Vec::new();
    let mut updates = Vec::new();
    for object in objects {
        match object {
            Ok(Object::Bootstrap(bootstrap)) => bootstraps.push(bootstrap),
            Ok(Object::Update(update)) => updates.push(Ok(update)),
            Err(malformed) => updates.push(Err(malformed)),
        }
    }

    let Some(first) = bootstraps.first().map(|bootstrap| &bootstrap.header) else {
        return Err(TrustError::NoBootstrap { unreadable: updates.iter().find_map(|update| update.err()).cloned() });
    };
    let checkpoint = checkpoint.ok_or(TrustError::NoCheckpoint { found: first.root, slot: first.slot })?;
    bootstraps.retain(|bootstrap| bootstrap.header.root == checkpoint);
    let named = *bootstraps.first().ok_or(TrustError::OtherCheckpoint { checkpoint, found: first.root })?;
    let Some(bootstrap) = bootstraps.into_iter().find(|bootstrap| bootstrap.holds(network)) else {
        return Err(explain_broken(engine, network, named, &updates));
    };

    let mut lines = chain::judge(engine, network, bootstrap, &updates);
    name_other_networks(engine, network, bootstrap, &updates, &mut lines);
    Ok((bootstrap, lines))
}

/// The built-in networks, besides `network`, on which a bootstrap's branches hold.
fn others_that_fit(network: Network, bootstrap: &Bootstrap) -> impl Iterator<Item = Network> {
    let identity = network.schedule().genesis_validators_root;
    let others =
        Network::BUILT_IN.into_iter().filter(move |other| other.schedule().genesis_validators_root != identity);
    others.filter(|other| bootstrap.holds(*other))
}

/// Whether a bootstrap's own committee is to have signed an update. Such updates are enough to tell a network by.
fn is_of_first_period(bootstrap: &Bootstrap, update: &Candidate) -> bool {
    update.is_ok_and(|update| update.period() == bootstrap.header.period())
}

fn is_authentic(line: &UpdateLine) -> bool {
    !matches!(line.line.verdict, Verdict::Invalid | Verdict::Unknown)
}

/// Branches show only a fork, which networks may share. A signature shows the network.
fn explain_broken(engine: &Engine, network: Network, bootstrap: &Bootstrap, updates: &[Candidate]) -> TrustError {
    let root = bootstrap.header.root;
    let first_updates: Vec<_> =
        updates.iter().copied().filter(|update| is_of_first_period(bootstrap, update)).collect();
    let mut fitting = Vec::new();
    for other in others_that_fit(network, bootstrap) {
        if chain::judge(engine, other, bootstrap, &first_updates).iter().any(is_authentic) {
            fitting = vec![other.to_string()];
            break;
        }
        fitting.push(other.to_string());
    }
    if fitting.is_empty() {
        return TrustError::BrokenBootstrap { root, network: network.to_string() };
    }
    TrustError::OtherNetwork { root, network: network.to_string(), fits: fitting.join(" or ") }
}

/// Where a failed update is authentic on another network, says so in its detail. Its verdict stands.
fn name_other_networks(
    engine: &Engine,
    network: Network,
    bootstrap: &Bootstrap,
    updates: &[Candidate],
    lines: &mut [UpdateLine],
) {
    let mut failed_updates = Vec::new();
    let mut failed_lines = Vec::new();
    for (update, UpdateLine { line, .. }) in updates.iter().zip(lines) {
        if matches!(line.reason, Some(Reason::BadSignature | Reason::BadBranch))
            && is_of_first_period(bootstrap, update)
        {
            failed_updates.push(*update);
            failed_lines.push(line);
        }
    }
    for other in others_that_fit(network, bootstrap) {
        for (there, line) in chain::judge(engine, other, bootstrap, &failed_updates).iter().zip(&mut failed_lines) {
            if is_authentic(there) {
                line.detail = Some(format!("it is signed for {other}, not for {network}; pass --network {other}"));
            }
        }
    }
}
