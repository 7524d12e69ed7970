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
    /// The first epoch and the version of each fork from Altair on.
    pub forks: &'static [(u64, u32)],
}

pub const MAINNET: Spec = Spec {
    genesis_validators_root: "4b363db94e286120d76eb905340fdd4e54bfe9f06bf33ff6cf5ad27f511bfe95",
    forks: &[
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
    forks: &[
        (50, 0x9000_0070),
        (100, 0x9000_0071),
        (56832, 0x9000_0072),
        (132608, 0x9000_0073),
        (222464, 0x9000_0074),
        (272640, 0x9000_0075),
        (353024, 0x9000_0076),
    ],
};

pub const HOODI: Spec = Spec {
    genesis_validators_root: "212f13fc4df078b6cb7db228f1c8307566dcecf900867401a92023d7ba99cb5f",
    forks: &[
        (0, 0x2000_0910),
        (0, 0x3000_0910),
        (0, 0x4000_0910),
        (0, 0x5000_0910),
        (2048, 0x6000_0910),
        (50688, 0x7000_0910),
    ],
};

const BLOCK_HASH: Node = [0xbb; 32];
const BLOCK_ROOTS: Node = [0xcc; 32];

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

/// A state or a block's body, as the nodes that are known of it, by generalised index.
struct State(BTreeMap<u64, Node>);

impl State {
    fn node(&self, index: u64) -> Node {
        let above = |known: &u64| (1..12).any(|height| known >> height == index);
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

/// Generalised indices in one fork's state.
struct Indices {
    current: u64,
    next: u64,
    finalized: u64,
    block_roots: u64,
}

/// What an update is made of. [`Spec::honest`] fills it in as the real chain would.
pub struct Recipe {
    pub attested_slot: u64,
    /// `None` until a block is finalised.
    pub finalized_slot: Option<u64>,
    pub signature_slot: u64,
    pub version: u32,
    pub signers: Committee,
    pub seats: usize,
    pub next: Committee,
}

impl Spec {
    /// 1 in Altair, and 7 in Gloas.
    fn forks_begun(&self, slot: u64) -> usize {
        self.forks.iter().filter(|(epoch, _)| epoch * 32 <= slot).count()
    }

    fn indices(&self, slot: u64) -> Indices {
        match self.forks_begun(slot) {
            ..=4 => Indices { current: 54, next: 55, finalized: 105, block_roots: 37 },
            5 | 6 => Indices { current: 86, next: 87, finalized: 169, block_roots: 69 },
            _ => Indices { current: 2945, next: 2946, finalized: 735, block_roots: 352 },
        }
    }

    /// A header and its root. From Capella it has the form that Gloas gives to the headers of every fork.
    fn header(&self, slot: u64, state_root: Node) -> (Value, Node) {
        let hash_index = match self.forks_begun(slot) {
            ..=2 => None,
            3 => Some(412),
            4..=6 => Some(812),
            _ => Some(2856),
        };
        let body = State(hash_index.map(|index| (index, BLOCK_HASH)).into_iter().collect());
        let parent = [1; 32];
        let fields = [pad(&slot.to_le_bytes()), pad(&[7]), parent, state_root, body.node(1), [0; 32], [0; 32], [0; 32]];
        let mut json = json!({"beacon": {
            "slot": slot.to_string(), "proposer_index": "7",
            "parent_root": hex(parent), "state_root": hex(state_root), "body_root": hex(body.node(1)),
        }});
        if let Some(index) = hash_index {
            let mut branch = vec![hex([0; 32]); 11 - index.ilog2() as usize];
            branch.extend(body.branch(index));
            json["execution_block_hash"] = hex(BLOCK_HASH).into();
            json["execution_branch"] = branch.into();
        }
        (json, merkle(&fields))
    }

    /// A bootstrap in the first slot of `period`, and its block's root.
    pub fn bootstrap(&self, period: u64) -> (Value, String) {
        let index = self.indices(period * PERIOD).current;
        let state = State([(index, Committee(period).root())].into());
        let (header, root) = self.header(period * PERIOD, state.node(1));
        let json = json!({
            "header": header,
            "current_sync_committee": Committee(period).json(),
            "current_sync_committee_branch": state.branch(index),
        });
        (json, hex(root))
    }

    fn finalized_state(&self, slot: u64) -> State {
        State([(self.indices(slot).block_roots, BLOCK_ROOTS)].into())
    }

    /// An update as Snowbridge lays it out.
    pub fn snowbridge_update(&self, recipe: Recipe) -> Value {
        let slot = recipe.finalized_slot.unwrap();
        let update = self.update(recipe);
        json!({
            "attested_header": update["attested_header"]["beacon"],
            "sync_aggregate": update["sync_aggregate"],
            "signature_slot": update["signature_slot"],
            "next_sync_committee_update": {
                "next_sync_committee": update["next_sync_committee"],
                "next_sync_committee_branch": update["next_sync_committee_branch"],
            },
            "finalized_header": update["finalized_header"]["beacon"],
            "finality_branch": update["finality_branch"],
            "block_roots_root": hex(BLOCK_ROOTS),
            "block_roots_branch": self.finalized_state(slot).branch(self.indices(slot).block_roots),
        })
    }

    pub fn honest(&self, signature_slot: u64) -> Recipe {
        let attested_slot = signature_slot - 1;
        let (_, version) = *self.forks.iter().rfind(|(epoch, _)| epoch * 32 <= attested_slot).unwrap();
        let (signers, next) = (Committee(signature_slot / PERIOD), Committee(attested_slot / PERIOD + 1));
        Recipe {
            attested_slot,
            finalized_slot: attested_slot.checked_sub(64),
            signature_slot,
            version,
            signers,
            seats: 500,
            next,
        }
    }

    /// An honest update from the middle of `period`.
    pub fn update_in(&self, period: u64) -> Value {
        self.update(self.honest(period * PERIOD + 100))
    }

    pub fn update(&self, recipe: Recipe) -> Value {
        let Indices { next: next_index, finalized: final_index, .. } = self.indices(recipe.attested_slot);
        let zero = hex([0; 32]);
        let blank =
            json!({"slot": "0", "proposer_index": "0", "parent_root": zero, "state_root": zero, "body_root": zero});
        let (finalized, finalized_root) = match recipe.finalized_slot {
            Some(slot) => self.header(slot, self.finalized_state(slot).node(1)),
            None => (json!({"beacon": blank, "execution_block_hash": zero}), [0; 32]),
        };
        let state = State([(next_index, recipe.next.root()), (final_index, finalized_root)].into());
        let (attested, root) = self.header(recipe.attested_slot, state.node(1));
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
