//! A small beacon chain that signs light-client objects. It shares no hashing code or constants with the product.

use std::collections::BTreeMap;

use quorate::bls::SecretKey;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

type Node = [u8; 32];

pub const PERIOD: u64 = 8192;

/// A network's constants as its specification gives them.
pub struct Spec {
    pub genesis_validators_root: &'static str,
    /// The first epoch and the version of Altair to Fulu.
    pub forks: [(u64, u32); 6],
}

pub const MAINNET: Spec = Spec {
    genesis_validators_root: "4b363db94e286120d76eb905340fdd4e54bfe9f06bf33ff6cf5ad27f511bfe95",
    forks: [
        (74240, 0x0100_0000),
        (144896, 0x0200_0000),
        (194048, 0x0300_0000),
        (269568, 0x0400_0000),
        (364032, 0x0500_0000),
        (411392, 0x0600_0000),
    ],
};

pub const SEPOLIA: Spec = Spec {
    genesis_validators_root: "d8ea171f3c94aea21ebc42a1ed61052acf3f9209c00e4efbaaddac09ed9b8078",
    forks: [
        (50, 0x9000_0070),
        (100, 0x9000_0071),
        (56832, 0x9000_0072),
        (132608, 0x9000_0073),
        (222464, 0x9000_0074),
        (272640, 0x9000_0075),
    ],
};

fn hash(left: &[u8], right: &[u8]) -> Node {
    Sha256::new().chain_update(left).chain_update(right).finalize().into()
}

fn pad(bytes: &[u8]) -> Node {
    std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0))
}

fn merkle(leaves: &[Node]) -> Node {
    match leaves.split_at(leaves.len() / 2) {
        ([], [leaf]) => *leaf,
        (left, right) => hash(&merkle(left), &merkle(right)),
    }
}

pub fn hex(bytes: impl AsRef<[u8]>) -> String {
    const_hex::encode_prefixed(bytes)
}

/// 512 seats shared by three keys, which the number picks.
#[derive(Clone, Copy)]
pub struct Committee(pub u64);

impl Committee {
    fn secrets(self) -> Vec<SecretKey> {
        (0..3).map(|key| SecretKey::from_seed(&hash(&self.0.to_le_bytes(), &[key]))).collect()
    }

    fn keys(self) -> Vec<[u8; 48]> {
        // The last committee has a key that is no point.
        let key = |secret: &SecretKey| {
            if self.0 == u64::MAX { [0xff; 48] } else { secret.public_key().to_bytes()[..].try_into().unwrap() }
        };
        self.secrets().iter().map(key).collect::<Vec<_>>().into_iter().cycle().take(512).collect()
    }

    fn root(self) -> Node {
        let roots: Vec<_> = self.keys().iter().map(|key| hash(key, &[0; 16])).collect();
        hash(&merkle(&roots), &roots[0])
    }

    fn json(self) -> Value {
        let keys: Vec<_> = self.keys().iter().map(hex).collect();
        json!({"pubkeys": keys, "aggregate_pubkey": keys[0]})
    }
}

/// A state as the nodes that are known of it, by generalised index.
struct State(BTreeMap<u64, Node>);

impl State {
    fn node(&self, index: u64) -> Node {
        let above = |known: &u64| (1..8).any(|height| known >> height == index);
        match self.0.get(&index) {
            Some(node) => *node,
            None if self.0.keys().any(above) => hash(&self.node(2 * index), &self.node(2 * index + 1)),
            None => hash(b"elsewhere", &index.to_le_bytes()),
        }
    }

    fn branch(&self, index: u64) -> Vec<String> {
        (0..index.ilog2()).map(|height| hex(self.node(index >> height ^ 1))).collect()
    }
}

fn header(slot: u64, state_root: Node) -> (Value, Node) {
    let (parent, body) = ([1; 32], [2; 32]);
    let fields = [pad(&slot.to_le_bytes()), pad(&[7]), parent, state_root, body, [0; 32], [0; 32], [0; 32]];
    let json = json!({"beacon": {
        "slot": slot.to_string(), "proposer_index": "7",
        "parent_root": hex(parent), "state_root": hex(state_root), "body_root": hex(body),
    }});
    (json, merkle(&fields))
}

/// What an update is made of. [`Spec::honest`] fills it in as the real chain would.
pub struct Recipe {
    pub attested_slot: u64,
    pub signature_slot: u64,
    pub version: u32,
    pub signers: Committee,
    pub seats: usize,
    pub next: Committee,
}

impl Spec {
    fn indices(&self, slot: u64) -> [u64; 3] {
        if slot / 32 < self.forks[4].0 { [54, 55, 105] } else { [86, 87, 169] }
    }

    /// A bootstrap in the first slot of `period`, and its block's root.
    pub fn bootstrap(&self, period: u64) -> (Value, String) {
        let [index, ..] = self.indices(period * PERIOD);
        let state = State([(index, Committee(period).root())].into());
        let (header, root) = header(period * PERIOD, state.node(1));
        let json = json!({
            "header": header,
            "current_sync_committee": Committee(period).json(),
            "current_sync_committee_branch": state.branch(index),
        });
        (json, hex(root))
    }

    pub fn honest(&self, signature_slot: u64) -> Recipe {
        let attested_slot = signature_slot - 1;
        let (_, version) = *self.forks.iter().rfind(|(epoch, _)| epoch * 32 <= attested_slot).unwrap();
        let (signers, next) = (Committee(signature_slot / PERIOD), Committee(attested_slot / PERIOD + 1));
        Recipe { attested_slot, signature_slot, version, signers, seats: 500, next }
    }

    /// An honest update from the middle of `period`.
    pub fn update_in(&self, period: u64) -> Value {
        self.update(self.honest(period * PERIOD + 100))
    }

    pub fn update(&self, recipe: Recipe) -> Value {
        let [_, next_index, final_index] = self.indices(recipe.attested_slot);
        let (finalized, finalized_root) = header(recipe.attested_slot - 64, [3; 32]);
        let state = State([(next_index, recipe.next.root()), (final_index, finalized_root)].into());
        let (attested, root) = header(recipe.attested_slot, state.node(1));
        let genesis = const_hex::decode(self.genesis_validators_root).unwrap();
        let domain = [&[7, 0, 0, 0], &hash(&pad(&recipe.version.to_be_bytes()), &genesis)[..28]].concat();
        let secrets = recipe.signers.secrets();
        let signature = SecretKey::sum(secrets.iter().cycle().take(recipe.seats)).unwrap().sign(&hash(&root, &domain));
        let mut bits = [0u8; 64];
        (0..recipe.seats).for_each(|seat| bits[seat / 8] |= 1 << (seat % 8));
        json!({
            "attested_header": attested,
            "next_sync_committee": recipe.next.json(),
            "next_sync_committee_branch": state.branch(next_index),
            "finalized_header": finalized,
            "finality_branch": state.branch(final_index),
            "sync_aggregate": {"sync_committee_bits": hex(bits), "sync_committee_signature": hex(signature.to_bytes())},
            "signature_slot": recipe.signature_slot.to_string(),
        })
    }
}
