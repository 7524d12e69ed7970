//! The little of SSZ's Merkle hashing that light-client objects need.

use sha2::{Digest as _, Sha256};

use crate::protocol::Digest;

/// An empty node.
pub const ZERO: Digest = Digest([0; 32]);

/// The parent of two nodes.
pub fn parent(left: &Digest, right: &Digest) -> Digest {
    Digest(Sha256::digest([left.0, right.0].as_flattened()).into())
}

/// At most 32 bytes, padded to a node.
pub fn chunk(bytes: &[u8]) -> Digest {
    let mut chunk = ZERO;
    chunk.0[..bytes.len()].copy_from_slice(bytes);
    chunk
}

/// An integer as a node.
pub fn integer(value: u64) -> Digest {
    chunk(&value.to_le_bytes())
}

/// The root of a container's fields or a vector's elements.
pub fn root(leaves: impl IntoIterator<Item = Digest>) -> Digest {
    let mut level: Vec<_> = leaves.into_iter().collect();
    level.resize(level.len().next_power_of_two(), ZERO);
    while level.len() > 1 {
        level = level.as_chunks().0.iter().map(|[left, right]| parent(left, right)).collect();
    }
    level[0]
}

/// The root of a public key.
pub fn key_root(key: &[u8; 48]) -> Digest {
    parent(&chunk(&key[..32]), &chunk(&key[32..]))
}

/// Whether `branch` shows that `leaf` is at this generalised index under `root`. Software that has moved to a later
/// fork's deeper tree pads older branches with leading zero nodes.
pub fn proves(leaf: Digest, branch: &[Digest], index: u64, root: &Digest) -> bool {
    let Some(extra) = branch.len().checked_sub(index.ilog2() as usize) else { return false };
    let (padding, path) = branch.split_at(extra);
    let climb = |node, (height, sibling)| match index >> height & 1u64 {
        0 => parent(&node, sibling),
        _ => parent(sibling, &node),
    };
    is_blank(padding) && path.iter().enumerate().fold(leaf, climb) == *root
}

/// Whether a branch holds only zero nodes, which is how an object says that it proves nothing.
pub fn is_blank(branch: &[Digest]) -> bool {
    branch.iter().all(|node| *node == ZERO)
}
