//! The strong statements about one position, or one epoch's handovers, and what follows from them alone.

use std::sync::OnceLock;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Trust;
use crate::{
    ledger::Standing,
    protocol::{Attestation, Digest, Epoch, Index, Position, Reason, Ruling, Statement, Text, View},
};

/// Up to this many entries are searched one by one. Hardly any position has more.
const FEW: usize = 16;

/// Which slot a statement belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SlotId {
    pub epoch: Epoch,
    /// `None` for the epoch's handovers.
    pub index: Option<Index>,
}

impl SlotId {
    pub fn of(epoch: Epoch, statement: &Statement) -> Self {
        statement.position(epoch).map_or(Self::handovers(epoch), Self::from)
    }

    pub fn handovers(epoch: Epoch) -> Self {
        Self { epoch, index: None }
    }

    pub fn position(self) -> Option<Position> {
        self.index.map(|index| Position { epoch: self.epoch, index })
    }
}

impl From<Position> for SlotId {
    fn from(Position { epoch, index }: Position) -> Self {
        Self { epoch, index: Some(index) }
    }
}

/// Where an [`Entry`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EntryId {
    pub slot_id: SlotId,
    pub place: usize,
}

/// One strong statement.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub id: Digest,
    pub statement: Statement,
    /// The commitment that it makes or names. Zero for a handover.
    pub commitment: Digest,
    /// The number of the set that signed it.
    pub set: usize,
    /// Where the journal holds its first certificate. Later statements have greater offsets.
    pub offset: u64,
    /// The statement that its set signed before it.
    pub previous: Option<EntryId>,
    /// Whether its set is trusted, so that the rules for positions see it.
    pub admitted: bool,
    /// Whether it is the commit by which its commitment was decided.
    pub decides: bool,
    /// `None` only until the certificate that brought it has been judged.
    pub ruling: Option<Ruling>,
}

/// What an entry can be found by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lookup {
    Id(Digest),
    /// The commits of a view.
    Commits(View),
    /// The commit and the lock of a view for a commitment.
    Pair(View, Digest),
    /// The results for a commitment.
    Results(Digest),
    /// The commit that decides a commitment.
    Decision(Digest),
    Handovers,
}

impl Entry {
    /// A statement that has just arrived from the set with this number and digest.
    pub fn new(id: Digest, statement: Statement, set: usize, set_digest: &Digest, offset: u64) -> Self {
        let commitment = match &statement {
            Statement::Commit(commit) => commit.commitment(set_digest),
            Statement::Lock(lock) => lock.commitment,
            Statement::Result(result) => result.commitment,
            Statement::Handover { .. } | Statement::Foreign { .. } => Digest::default(),
        };
        Self { id, statement, commitment, set, offset, previous: None, admitted: false, decides: false, ruling: None }
    }

    /// The statement as it is reported, with this verdict.
    pub fn standing(&self, ruling: Ruling, trust: &Trust) -> Standing {
        let set = &trust.sets[self.set];
        let statement = self.statement.clone();
        Standing { id: self.id, epoch: set.epoch, set: set.digest, statement, ruling, offset: self.offset }
    }

    /// The lookups that it answers to.
    fn lookups(&self) -> impl Iterator<Item = Lookup> + use<> {
        let (view, commitment) = (self.view().unwrap_or_default(), self.commitment);
        let candidates = [
            Lookup::Id(self.id),
            Lookup::Commits(view),
            Lookup::Pair(view, commitment),
            Lookup::Results(commitment),
            Lookup::Decision(commitment),
            Lookup::Handovers,
        ];
        candidates.map(|lookup| self.answers(&lookup).then_some(lookup)).into_iter().flatten()
    }

    fn answers(&self, lookup: &Lookup) -> bool {
        match (lookup, &self.statement) {
            (Lookup::Id(id), _) => self.id == *id,
            (Lookup::Commits(view), Statement::Commit(commit)) => commit.view == *view,
            (Lookup::Pair(view, commitment), _) => self.view() == Some(*view) && self.commitment == *commitment,
            (Lookup::Results(commitment), Statement::Result(_)) => self.commitment == *commitment,
            (Lookup::Decision(commitment), _) => self.decides && self.commitment == *commitment,
            (Lookup::Handovers, Statement::Handover { .. }) => true,
            _ => false,
        }
    }

    /// Its current verdict.
    pub fn verdict(&self) -> Ruling {
        self.ruling.expect("a statement is judged as it arrives")
    }

    /// The view of a commit or lock.
    pub fn view(&self) -> Option<View> {
        match &self.statement {
            Statement::Commit(commit) => Some(commit.view),
            Statement::Lock(lock) => Some(lock.view),
            _ => None,
        }
    }

    /// The digest, if this is a result that matches `commit` and, being signed in `epoch`, is not early.
    pub fn digest_for(&self, commit: &Self, epoch: Epoch) -> Option<Digest> {
        let Statement::Result(result) = &self.statement else { return None };
        (epoch >= result.commit_epoch && commit.is_commit_of(result)).then_some(result.digest)
    }

    /// Whether this is the commit of a result's commitment, task and plan.
    pub fn is_commit_of(&self, result: &Attestation) -> bool {
        let Statement::Commit(commit) = &self.statement else { return false };
        (&self.commitment, &commit.task, &commit.plan) == (&result.commitment, &result.task, &result.plan)
    }
}

/// The lock of the lowest view, and how close other commitments have come to it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Locked {
    view: View,
    commitment: Digest,
    highest_other: Option<View>,
}

/// All strong statements of one [`SlotId`], in order of arrival.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Slot {
    entries: Vec<Entry>,
    locked: Option<Locked>,
    /// The first commit to be decided. A second one always comes with a broken lock.
    decided: Option<usize>,
    /// Whether a result for that commit has ever been final.
    finalised: bool,
    conflict: Option<Reason>,
    /// Makes [`Slot::find`] take constant time in a slot of any size.
    #[serde(skip)]
    places: OnceLock<Box<PlacesByLookup>>,
}

type PlacesByLookup = HashMap<Lookup, Vec<usize>>;

fn list(places: &mut PlacesByLookup, place: usize, lookups: impl IntoIterator<Item = Lookup>) {
    lookups.into_iter().for_each(|lookup| places.entry(lookup).or_default().push(place));
}

impl Slot {
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Why the position is quarantined, if it is.
    pub fn conflict(&self) -> Option<Reason> {
        self.conflict
    }

    /// The first commit to be decided.
    pub fn decided(&self) -> Option<&Entry> {
        self.decided.map(|place| &self.entries[place])
    }

    fn places(&self) -> &PlacesByLookup {
        self.places.get_or_init(|| {
            let mut places = Box::default();
            self.entries.iter().enumerate().for_each(|(place, entry)| list(&mut places, place, entry.lookups()));
            places
        })
    }

    /// The entries that answer to `lookup`, earliest first.
    pub fn find(&self, lookup: Lookup) -> impl Iterator<Item = (usize, &Entry)> {
        const ALL: [usize; FEW] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
        let listed = || self.places().get(&lookup).map_or(&[][..], Vec::as_slice);
        let places = ALL.get(..self.entries.len()).unwrap_or_else(listed);
        places.iter().map(|&place| (place, &self.entries[place])).filter(move |(_, entry)| entry.answers(&lookup))
    }

    fn admitted(&self, lookup: Lookup) -> impl Iterator<Item = (usize, &Entry)> {
        self.find(lookup).filter(|(_, entry)| entry.admitted)
    }

    /// Adds a statement that the rules do not see yet, and gives its place.
    pub fn push(&mut self, entry: Entry) -> usize {
        let place = self.entries.len();
        if let Some(places) = self.places.get_mut() {
            list(places, place, entry.lookups());
        }
        if place == 0 {
            // A commit, a lock and a result.
            self.entries.reserve_exact(3);
        }
        self.entries.push(entry);
        place
    }

    /// Lets the rules see a statement. Gives the task, if it thereby decides a commitment.
    ///
    /// `epoch_of` gives the epoch of a set's number.
    pub fn admit(&mut self, place: usize, epoch_of: impl Fn(usize) -> Epoch) -> Option<Text> {
        self.entries[place].admitted = true;
        let commitment = self.entries[place].commitment;
        let decided = self.entries[place].view().and_then(|view| {
            self.check_votes(place, view);
            self.decide(view, commitment)
        });
        if decided.is_some() || matches!(self.entries[place].statement, Statement::Result(_)) {
            self.check_results(commitment, decided.is_none().then_some(place), epoch_of);
        }
        decided
    }

    /// Looks for what a new commit or lock contradicts.
    fn check_votes(&mut self, place: usize, view: View) {
        let commitment = self.entries[place].commitment;
        let is_lock = matches!(self.entries[place].statement, Statement::Lock(_));
        if !is_lock && self.admitted(Lookup::Commits(view)).any(|(_, other)| other.commitment != commitment) {
            self.quarantine(Reason::Equivocation);
        }
        match &mut self.locked {
            None if is_lock => {
                let others = self.entries.iter().filter(|other| other.admitted && other.commitment != commitment);
                self.locked = Some(Locked { view, commitment, highest_other: others.filter_map(Entry::view).max() });
            }
            None => {}
            Some(locked) if locked.commitment == commitment && is_lock => locked.view = locked.view.min(view),
            Some(locked) if locked.commitment == commitment => {}
            // Of two locks for different commitments, one is in the same or a higher view.
            Some(_) if is_lock => self.quarantine(Reason::LockBroken),
            Some(locked) => locked.highest_other = locked.highest_other.max(Some(view)),
        }
        if self.locked.is_some_and(|locked| locked.highest_other >= Some(locked.view)) {
            self.quarantine(Reason::LockBroken);
        }
    }

    /// Decides `commitment` if it has both a commit and a lock in `view`, and gives its task the first time.
    fn decide(&mut self, view: View, commitment: Digest) -> Option<Text> {
        let pair = || self.admitted(Lookup::Pair(view, commitment));
        pair().find(|(_, entry)| matches!(entry.statement, Statement::Lock(_)))?;
        let (place, task) = pair().find_map(|(place, entry)| Some((place, entry.statement.task()?.clone())))?;
        if self.find(Lookup::Decision(commitment)).next().is_some() {
            return None;
        }
        self.entries[place].decides = true;
        if let Some(places) = self.places.get_mut() {
            list(places, place, [Lookup::Decision(commitment)]);
        }
        self.decided.get_or_insert(place);
        Some(task)
    }

    /// Looks for two digests of a decided commitment. If only the result at `new` is new, the others are known to agree.
    fn check_results(&mut self, commitment: Digest, new: Option<usize>, epoch_of: impl Fn(usize) -> Epoch) {
        let Some((_, commit)) = self.find(Lookup::Decision(commitment)).next() else { return };
        let digest = |entry: &Entry| entry.digest_for(commit, epoch_of(entry.set));
        let others = self.admitted(Lookup::Results(commitment)).filter(|(place, _)| Some(*place) != new);
        let mut digests = others.filter_map(|(_, entry)| digest(entry));
        let differ = digests.next().is_some_and(|first| match new {
            Some(new) => digest(&self.entries[new]).is_some_and(|digest| digest != first),
            None => digests.any(|digest| digest != first),
        });
        drop(digests);
        if differ {
            self.quarantine(Reason::Equivocation);
        }
    }

    /// Notes that `task`, decided here, is now decided at a later position.
    pub fn fence(&mut self, task: &Text) {
        if self.finalised && self.decided().and_then(|commit| commit.statement.task()) == Some(task) {
            self.quarantine(Reason::FencedAfterResult);
        }
    }

    fn quarantine(&mut self, reason: Reason) {
        // The reasons of conflicts are declared in their order of precedence.
        self.conflict = Some(self.conflict.map_or(reason, |earlier| earlier.min(reason)));
    }

    /// Gives a statement its verdict.
    pub fn rule(&mut self, place: usize, ruling: Ruling) {
        let entry = &mut self.entries[place];
        entry.ruling = Some(ruling);
        self.finalised |= ruling == Ruling::Final && matches!(entry.statement, Statement::Result(_));
    }
}
