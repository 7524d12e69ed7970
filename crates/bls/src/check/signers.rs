//! The keys of each part of a claim, in the form that takes the fewest additions.

use foldhash::{HashMap, HashMapExt};

use super::{Context, decode};
use crate::{Claim, Fault, Scheme, claim::Form, committee::Table, input::Input, kernel::Group, sums::subset::Subset};

/// Who signed one part.
pub enum Signers<'a, P> {
    One(&'a P),
    /// Any keys, which may repeat.
    Listed(Vec<&'a P>),
    /// Seats of a committee.
    Seats {
        table: &'a Table<P>,
        subset: Subset<'a>,
    },
    /// Most of a committee: all but the absent, and but the signers of the `sibling` part, which are [`Self::Seats`].
    AllBut {
        table: &'a Table<P>,
        absent: Subset<'a>,
        sibling: Option<usize>,
    },
}

impl<'a, P> Signers<'a, P> {
    /// The keys that are named one by one.
    pub fn listed(&self) -> &[&'a P] {
        match self {
            Self::One(key) => std::slice::from_ref(key),
            Self::Listed(keys) => keys,
            _ => &[],
        }
    }

    /// The seats whose keys must be added up.
    pub fn seats(&self) -> Option<(&'a Table<P>, &Subset<'a>)> {
        match self {
            Self::Seats { table, subset } | Self::AllBut { table, absent: subset, .. } => Some((table, subset)),
            _ => None,
        }
    }
}

/// The keys that a batch's claims bring along, each decoded once.
pub struct InlineKeys<'a, S: Scheme> {
    places: HashMap<&'a Input<'a, S::KeyPoint>, usize>,
    keys: Vec<Result<S::KeyPoint, Fault>>,
}

impl<'a, S: Scheme> InlineKeys<'a, S> {
    pub fn decode(context: Context<S>, claims: &[&'a Claim<'a, S>]) -> Self {
        let mut places = HashMap::new();
        let mut inputs = Vec::new();
        for part in claims.iter().flat_map(|claim| &claim.parts) {
            let Form::Inline(keys) = &part.keys.0 else { continue };
            for key in keys {
                places.entry(key).or_insert_with(|| {
                    inputs.push(key);
                    inputs.len() - 1
                });
            }
        }
        Self { places, keys: decode::points(context.keys(), context.random, &inputs) }
    }

    fn get(&self, key: &Input<'a, S::KeyPoint>) -> Result<&S::KeyPoint, Fault> {
        self.keys[self.places[key]].as_ref().map_err(|fault| *fault)
    }
}

/// The signers of each part, or the first fault in a claim's keys.
pub fn resolve<'a, S: Scheme>(
    claim: &'a Claim<'a, S>,
    inline: &'a InlineKeys<'a, S>,
) -> Result<Vec<Signers<'a, S::KeyPoint>>, Fault> {
    if claim.parts.is_empty() {
        return Err(Fault::NoKeys);
    }
    let mut parts = Vec::with_capacity(claim.parts.len());
    for part in &claim.parts {
        parts.push(match &part.keys.0 {
            Form::Indices { registry, indices } => list(indices.iter().map(|&index| registry.point(index)))?,
            Form::Seats { committee, seats } => list(seats.iter().map(|&seat| committee.table().point(seat)))?,
            Form::Inline(keys) => list(keys.iter().map(|key| inline.get(key)))?,
            Form::Bitmap { committee, words } => {
                let table = committee.table();
                Signers::Seats { table, subset: table.subset(words)? }
            }
        });
    }
    for at in 0..parts.len() {
        list_the_others_if_fewer(&mut parts, at);
    }
    Ok(parts)
}

fn list<'a, P>(mut keys: impl ExactSizeIterator<Item = Result<&'a P, Fault>>) -> Result<Signers<'a, P>, Fault> {
    if keys.len() <= 1 {
        return keys.next().ok_or(Fault::NoKeys)?.map(Signers::One);
    }
    let mut listed = Vec::with_capacity(keys.len());
    for key in keys {
        listed.push(key?);
    }
    Ok(Signers::Listed(listed))
}

/// A committee's total is known, so a part can be that less everybody else. If a neighbouring part has other seats of
/// the same committee, their sum is needed anyway, and only the absent are left to add up.
fn list_the_others_if_fewer<P: Group>(parts: &mut [Signers<P>], at: usize) {
    let Signers::Seats { table, subset } = parts[at] else { return };
    let seats = table.keys().len();
    // Parts are neighbours in twos: 0 and 1, 2 and 3, and so on.
    let neighbour = at ^ 1;
    match parts.get(neighbour) {
        Some(Signers::AllBut { sibling: Some(_), .. }) => return,
        Some(&Signers::Seats { table: other_table, subset: other })
            if std::ptr::eq(table, other_table)
                && other.count() <= subset.count()
                && seats < 2 * subset.count() + other.count() =>
        {
            if let Some(absent) = subset.neither(other, seats) {
                parts[at] = Signers::AllBut { table, absent, sibling: Some(neighbour) };
                return;
            }
        }
        _ => {}
    }
    if seats < 2 * subset.count() {
        parts[at] = Signers::AllBut { table, absent: subset.complement(seats), sibling: None };
    }
}
