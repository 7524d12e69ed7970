//! The journal: every set, strong statement and piece of evidence, in order of arrival. All else in a ledger follows from it.
//!
//! The file is a header, then records in groups. A group counts only once its last record, [`Record::End`], is there.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::Path,
    sync::Arc,
};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{
    directory::create_draft,
    log::{Log, Records, Shared},
};
use crate::{
    engine::Verified,
    formats::access::same_owner,
    ledger::error::{AtPath, LedgerError, Result},
    protocol::{Certificate, Digest, Epoch, Membership, Signers, Statement, Witness, limits::MAX_VALIDATORS},
};

const MAGIC: &[u8; 12] = b"QUORATE-LEDG";

/// A journal is of this version until it holds a [`Record::Evidence`], so earlier releases open it as long as they can.
const FIRST_VERSION: u32 = 1;
const VERSION: u32 = 2;

/// The magic, the version, the identity, the synced length and a checksum of all these.
const HEADER: usize = 12 + 4 + 8 + 8 + 4;

/// Twice the two bitmaps of the largest set.
const LONGEST_RECORD: usize = MAX_VALIDATORS / 2;

/// What makes a statement a certificate. Pruning drops it.
#[derive(Serialize, Deserialize)]
pub struct Proof {
    witness: Option<Witness>,
    observers: Signers,
    relays: Signers,
    signature: Bytes,
}

impl Proof {
    fn of(verified: &Verified) -> Self {
        Self {
            witness: verified.witness().copied(),
            observers: verified.observers().to_signers(),
            relays: verified.relays().to_signers(),
            signature: Bytes::copy_from_slice(verified.signature()),
        }
    }
}

/// Variants are stored by their place in this list: add new ones last.
#[derive(Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "the large variant is the usual one")]
pub enum Record {
    /// A set, which takes the next number.
    Set { epoch: Epoch, digest: Digest },
    /// The first strong certificate of a statement.
    Statement { set: usize, statement: Statement, proof: Option<Proof> },
    /// The end of a group, with the caller's bookmark if that has changed.
    End { bookmark: Option<Bytes> },
    /// A certificate that changes no verdict, and is kept for the validators that it names.
    Evidence { purpose: Use, set: usize, statement: Statement, proof: Proof },
}

/// Why a [`Record::Evidence`] is kept. Variants are stored by their place.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Use {
    /// It is a strong certificate of an earlier statement, with more observers.
    Later,
    /// It is one half of a double vote. The next record is the other.
    FirstVote,
    SecondVote,
}

#[derive(Clone, Copy)]
struct Header {
    version: u32,
    /// Random, so that an index made from another journal is recognised.
    identity: u64,
    /// A length that is known to have been synced. It tells a damaged journal from one whose writer was killed.
    synced: u64,
}

impl Header {
    fn write(self, file: &Shared) -> io::Result<()> {
        let numbers = [self.identity, self.synced].map(u64::to_le_bytes);
        let mut bytes = [&MAGIC[..], &self.version.to_le_bytes(), numbers.as_flattened()].concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        file.at(0, |file| file.write_all(&bytes))
    }

    fn read(file: &Shared, path: &Path) -> Result<Self> {
        let damaged = |cause: &str| LedgerError::Damaged { path: path.into(), cause: cause.into() };
        // A reader may catch the writer in the middle of rewriting the header.
        for _ in 0..3 {
            let mut bytes = Vec::new();
            file.at(0, |file| file.take(HEADER as u64).read_to_end(&mut bytes)).at(path)?;
            let Some((found, identity, synced, stated)) = bytes.strip_prefix(MAGIC).and_then(|rest| {
                let (version, rest) = rest.split_first_chunk()?;
                let (&[identity, synced], stated) = rest.as_chunks() else { return None };
                Some((u32::from_le_bytes(*version), u64::from_le_bytes(identity), u64::from_le_bytes(synced), stated))
            }) else {
                return Err(damaged("it does not start as a ledger's journal does"));
            };
            if found > VERSION {
                return Err(LedgerError::FutureVersion { path: path.into(), found, known: VERSION });
            }
            if stated == crc32fast::hash(&bytes[..HEADER - 4]).to_le_bytes() {
                return Ok(Self { version: found, identity, synced });
            }
        }
        Err(damaged("its header fails its checksum"))
    }
}

pub struct Journal {
    log: Log,
    /// `None` in a ledger that is not kept.
    kept: Option<(Shared, Header)>,
    open_group: bool,
}

impl Journal {
    /// Where the first record of a kept journal is.
    pub const START: u64 = HEADER as u64;

    /// A journal that lasts as long as the process.
    pub fn scratch() -> Self {
        Self { log: Log::scratch(), kept: None, open_group: false }
    }

    fn in_file(file: Shared, path: &Path, header: Header) -> Self {
        Self {
            log: Log::in_file(file.clone(), path, header.synced, LONGEST_RECORD),
            kept: Some((file, header)),
            open_group: false,
        }
    }

    /// Fills a new journal beside `path`, and only then puts it there, in place of any other. It takes the owner and
    /// mode of `model`.
    pub fn create(path: &Path, model: Option<&Path>, fill: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let draft = path.with_extension("new");
        let write = || {
            let file = create_draft(&draft, model).at(&draft)?;
            if let Ok(replaced) = fs::metadata(path)
                && !same_owner(&replaced, &file.metadata().at(&draft)?)
            {
                return Err(LedgerError::OtherOwner { path: path.into() });
            }
            let file = Shared::new(file);
            let mut journal = Self::in_file(
                file,
                &draft,
                Header { version: FIRST_VERSION, identity: rand::random(), synced: Self::START },
            );
            fill(&mut journal)?;
            // The second time, for the header that the first wrote.
            journal.sync()?;
            journal.sync()?;
            fs::rename(&draft, path).at(path)
        };
        write().inspect_err(|_| drop(fs::remove_file(&draft)))
    }

    /// Opens a journal. A writer also removes the unfinished group that an earlier one may have left.
    pub fn open(path: &Path, write: bool) -> Result<Self> {
        let file = Shared::new(File::options().read(true).write(write).open(path).at(path)?);
        let header = Header::read(&file, path)?;
        let length = file.at(0, |file| file.metadata()).at(path)?.len();
        if length < header.synced {
            let cause = format!("it has {length} bytes, and had {}", header.synced);
            return Err(LedgerError::Damaged { path: path.into(), cause });
        }
        let mut journal = Self::in_file(file.clone(), path, header);
        journal.find_end()?;
        if write && length > header.synced {
            file.at(0, |file| file.set_len(journal.end())).at(path)?;
            journal.sync()?;
        }
        Ok(journal)
    }

    /// Takes in the whole groups that follow the known end.
    pub fn find_end(&mut self) -> Result<()> {
        let (Some((file, _)), Some(mut records)) = (&self.kept, self.records(self.end())) else { return Ok(()) };
        let (known, synced) = (self.end(), Header::read(file, self.log.path())?.synced);
        loop {
            match records.next() {
                Ok(Record::End { .. }) => self.log.extend_to(records.offset),
                Ok(_) => {}
                Err(LedgerError::Damaged { .. }) if self.log.end() >= synced => break,
                Err(error) => return Err(error),
            }
        }
        // Their writer may not have synced them yet, and nothing may be reported before that.
        if cfg!(unix) && self.end() > known.max(synced) {
            file.at(0, |file| file.sync_data()).at(self.log.path())?;
        }
        Ok(())
    }

    fn path(&self) -> &Path {
        self.log.path()
    }

    pub fn identity(&self) -> u64 {
        self.kept.as_ref().map_or(0, |(_, header)| header.identity)
    }

    /// Whether another journal has taken this one's place, as pruning makes one do.
    pub fn is_replaced(&self) -> Result<bool> {
        let file = Shared::new(File::open(self.path()).at(self.path())?);
        Ok(Header::read(&file, self.path())?.identity != self.identity())
    }

    pub fn end(&self) -> u64 {
        self.log.end()
    }

    pub fn append(&mut self, record: &Record) -> Result<u64> {
        self.open_group = self.kept.is_some() && !matches!(record, Record::End { .. });
        if let (Record::Evidence { .. }, Some((_, header))) = (record, &mut self.kept) {
            header.version = VERSION;
        }
        self.log.append(record)
    }

    /// Adds a certificate that the set with this number signed, and gives its offset.
    pub fn append_certificate(&mut self, set: usize, verified: &Verified) -> Result<u64> {
        let statement = verified.statement().clone();
        self.append(&Record::Statement { set, statement, proof: Some(Proof::of(verified)) })
    }

    /// Like [`Journal::append_certificate`], for one that is only evidence.
    pub fn append_evidence(&mut self, purpose: Use, set: usize, verified: &Verified) -> Result<u64> {
        let statement = verified.statement().clone();
        self.append(&Record::Evidence { purpose, set, statement, proof: Proof::of(verified) })
    }

    /// Whether a crash would lose something that has been appended.
    pub fn has_open_group(&self) -> bool {
        self.open_group
    }

    /// The certificate at `offset`, unless it has been pruned. `sets` gives the set that has a number.
    pub fn certificate<'a>(
        &self,
        offset: u64,
        sets: impl FnOnce(usize) -> Option<&'a Arc<Membership>>,
    ) -> Result<Option<Verified>> {
        self.certificate_in(self.record(offset)?, sets)
    }

    pub fn record(&self, offset: u64) -> Result<Record> {
        self.log.read(offset)
    }

    /// The certificate in a record, unless it has been pruned.
    pub fn certificate_in<'a>(
        &self,
        record: Record,
        sets: impl FnOnce(usize) -> Option<&'a Arc<Membership>>,
    ) -> Result<Option<Verified>> {
        let misfit = || self.damaged("a record is not the certificate that it should be".into());
        let (set, statement, proof) = match record {
            Record::Statement { set, statement, proof } => (set, statement, proof),
            Record::Evidence { set, statement, proof, .. } => (set, statement, Some(proof)),
            Record::Set { .. } | Record::End { .. } => return Err(misfit()),
        };
        let Some(Proof { witness, observers, relays, signature }) = proof else { return Ok(None) };
        let (Some(set), Ok(signature)) = (sets(set), signature[..].try_into()) else { return Err(misfit()) };
        let certificate = Certificate { epoch: set.epoch(), statement, witness, observers, relays, signature };
        Verified::vouched_for(set, certificate).map(Some).map_err(|_| misfit())
    }

    pub fn damaged(&self, cause: String) -> LedgerError {
        LedgerError::Damaged { path: self.path().into(), cause }
    }

    /// The records of a kept journal from `offset` on.
    pub fn records(&self, offset: u64) -> Option<Records<impl Read + use<>>> {
        self.log.records(offset, 1 << 18)
    }

    /// Reads and checks each record of a kept journal that starts before `end`.
    pub fn for_each_record(&self, end: u64, mut visit: impl FnMut(Record) -> Result<()>) -> Result<()> {
        let Some(mut records) = self.records(Self::START) else { return Ok(()) };
        while records.offset < end {
            visit(records.next()?)?;
        }
        Ok(())
    }

    /// Ends a group and makes it durable.
    pub fn commit(&mut self, bookmark: Option<Bytes>) -> Result<()> {
        if self.kept.is_some() {
            self.append(&Record::End { bookmark })?;
        }
        self.sync()
    }

    fn sync(&mut self) -> Result<()> {
        let Some((file, header)) = &mut self.kept else { return Ok(()) };
        self.log.flush()?;
        header.synced = self.log.end();
        // The header needs no sync of its own: whichever version of it survives is true.
        file.at(0, |file| file.sync_data()).and_then(|()| header.write(file)).at(self.log.path())
    }
}
