//! Every limit on the size of input. `docs/limits.md` gives them to users.

use std::time::Duration;

/// Validators in one set.
pub const MAX_VALIDATORS: usize = 1 << 22;

/// Bytes in a chain, task, assignee or validator name.
pub const MAX_TEXT_BYTES: usize = 1024;

/// Bytes in the tag of a foreign set. RFC 9380 replaces a longer one by its hash.
pub const MAX_DST_BYTES: usize = 255;

/// Bytes in a JSON value that is no signers and no foreign message. The longest text fits, with every byte escaped.
pub const MAX_SHORT_VALUE_BYTES: usize = 8 * MAX_TEXT_BYTES;

/// Bytes in the message of a foreign certificate.
pub const MAX_FOREIGN_MESSAGE_BYTES: usize = 1 << 20;

/// Bytes of votes that an aggregator keeps, unless told otherwise. A vote takes about 370.
pub const AGGREGATOR_BYTES: usize = 512 << 20;

/// Partial aggregates of one statement that an aggregator is sure to keep beside those in its best certificate.
pub const MAX_SPARE_AGGREGATES: usize = 1024;

/// Double votes of one validator in one epoch that are stored or reported. One is enough to prove it faulty.
pub const MAX_DOUBLE_VOTES: usize = 8;

/// Bytes of double votes past which a page of the feed or an explanation lists no more.
pub const MAX_DOUBLE_VOTE_PAGE_BYTES: usize = 16 << 20;

/// Strong certificates of one statement that a ledger keeps beside its first, for the observers that they add.
pub const MAX_LATER_CERTIFICATES: usize = 8;

/// Bytes in one certificate, as JSON or in an archive. The largest set's signers fit, listed one to a line.
pub const MAX_RECORD_BYTES: usize = 64 << 20;

/// Bytes in one file of validator sets, as JSON or compiled.
pub const MAX_SET_BYTES: usize = 2 << 30;

/// Validators in all the sets of a generated workload together.
pub const MAX_GENERATED_VALIDATORS: usize = 1 << 24;

/// Threads that a command may be asked to verify on.
pub const MAX_THREADS: usize = 1024;

/// Bytes in the bookmark that a caller of the library stores in a ledger.
pub const MAX_BOOKMARK_BYTES: usize = 4096;

/// Bytes in the body of one HTTP request for verdicts or with votes.
pub const MAX_REQUEST_BYTES: usize = 64 << 20;

/// Certificates or votes in one HTTP request.
pub const MAX_REQUEST_CERTIFICATES: usize = 100_000;

/// Bytes in a validator set that is posted to a server. A million validators fit.
pub const MAX_POSTED_SET_BYTES: usize = 384 << 20;

/// Foreign sets that a server holds before it takes no more.
pub const MAX_HELD_FOREIGN_SETS: usize = 16_384;

/// Bytes in the first line and headers of one HTTP request.
pub const MAX_HEADER_BYTES: usize = 64 << 10;

/// Bytes that all of a server's large requests may take together, from their bodies to their answers.
pub const REQUEST_MEMORY_BYTES: usize = 512 << 20;

/// Connections that a server serves at once, unless told otherwise.
pub const MAX_CONNECTIONS: usize = 512;

/// Certificates of other requests that may be verified before a request's last, unless a server is told otherwise.
pub const QUEUE_CERTIFICATES: usize = 65_536;

/// How long an HTTP client may take over its headers, or be silent in a body.
pub const CLIENT_PATIENCE: Duration = Duration::from_secs(10);

/// How long an HTTP client may read nothing of an answer that is waiting for it.
pub const READER_PATIENCE: Duration = Duration::from_secs(8);

/// The least rate at which a client must send a body or read an answer, after that first allowance.
pub const CLIENT_BYTES_A_SECOND: usize = 128 << 10;

/// Changes in one page of a server's feed.
pub const MAX_FEED_PAGE: usize = 1000;

/// Statements, and validators listed, in a server's report by validator.
pub const MAX_REPORT_ROWS: usize = 10_000;

/// Statements times validators that such a report may go through.
pub const MAX_REPORT_WORK: usize = 1 << 27;

/// How long a request for the feed may wait for a change.
pub const MAX_FEED_WAIT: Duration = Duration::from_secs(60);

/// Certificates in one NATS message.
pub const MAX_SUBMISSION_CERTIFICATES: usize = 10_000;

/// Bytes in one Ethereum bootstrap or update, which takes about 60 KB, or in a network's `config.yaml`.
pub const MAX_LIGHT_CLIENT_OBJECT_BYTES: usize = 1 << 20;

/// Bytes in one file of Ethereum light-client data. A year of updates takes about 18 MB.
pub const MAX_LIGHT_CLIENT_FILE_BYTES: usize = 2 << 30;

/// Bytes in one record of an export, which holds up to two certificates.
pub const MAX_EXPORT_RECORD_BYTES: usize = 2 * MAX_RECORD_BYTES;

/// Bytes in one line that is sent to a signer's stream.
pub const MAX_SIGNER_LINE_BYTES: usize = 64 << 20;

/// Bytes of answers that a signer's client may leave unread before its requests are left unread too.
pub const MAX_SIGNER_UNREAD_BYTES: usize = 64 << 20;

/// Clients of a signer's socket at once.
pub const MAX_SIGNER_CLIENTS: usize = 128;

/// Bytes in a keystore or a password file.
pub const MAX_KEY_FILE_BYTES: usize = 1 << 20;

/// Bytes that a keystore's scrypt may go through, 128·n·r·p: four times the usual.
pub const MAX_KEYSTORE_SCRYPT_BYTES: u64 = 1 << 30;

/// Rounds of a keystore's PBKDF2: 64 times the usual.
pub const MAX_KEYSTORE_PBKDF2_ROUNDS: u32 = 1 << 24;
