//! Where a ledger keeps things: a journal that is the truth, and an index that saves replaying it.
//!
//! A batch costs one append and one sync of the journal. The index is brought up to date every few thousand
//! statements, and opening a ledger replays what came after, so recovery from a crash is the ordinary way to start.

mod directory;
mod generations;
mod index;
mod journal;
pub mod keys;
mod log;
mod pages;
mod scratch;
mod table;

pub use directory::Directory;
pub use index::{Checkpoint, Index, Summary};
pub use journal::{Journal, Record, Use};
pub use table::{RowRef, Rows, Table};
