//! Maps large input files into memory, and ends the run with status 2 if one is cut short under its map.
//!
//! Touching a page that has lost its file raises SIGBUS. Only a program may take over a signal, so this is here, and the
//! library reads files instead.

use std::{
    ffi::{c_int, c_void},
    fs::{self, File},
    iter, mem,
    ops::Range,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    ptr,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicBool, AtomicPtr, Ordering},
    },
};

use anyhow::{Result, ensure};
use bytes::Bytes;
use memmap2::Mmap;
use quorate::protocol::Escaped;

use super::Status;

/// A smaller file is read sooner than it is mapped.
const MAPPED_FROM_BYTES: u64 = 256 << 10;

/// A file that has been mapped. It is never freed or changed, so that the signal handler can read it without a lock.
struct Mapped {
    addresses: Range<usize>,
    path: PathBuf,
    inode: u64,
    complaint: String,
    earlier: Option<&'static Mapped>,
}

static LATEST: AtomicPtr<Mapped> = AtomicPtr::new(ptr::null_mut());

/// Latest first, since an address may be used again.
fn mapped_files() -> impl Iterator<Item = &'static Mapped> {
    // SAFETY: `LATEST` is null or comes from `Box::leak`.
    let latest = unsafe { LATEST.load(Ordering::Acquire).as_ref() };
    iter::successors(latest, |mapped| mapped.earlier)
}

/// The bytes of a large regular file, which another process can change at any time: copy before checking. Gives `None`
/// for anything that is better read, or cannot be mapped.
pub fn map(path: &Path) -> Option<Bytes> {
    // Opening a named pipe would use up its writer.
    fs::metadata(path).ok().filter(|found| found.is_file() && found.len() >= MAPPED_FROM_BYTES)?;
    let file = File::open(path).ok()?;
    let inode = file.metadata().ok()?.ino();
    // SAFETY: the file may change under the map. A record is copied out before anything is concluded from it, and
    // `on_bus_error` deals with pages that are gone.
    let map = unsafe { Mmap::map(&file) }.ok()?;
    let start = map.as_ptr().addr();
    let complaint = format!("{}: it was cut short while it was being read", Escaped(&path.to_string_lossy()));

    static ADDING: Mutex<()> = Mutex::new(());
    let _adding = ADDING.lock().unwrap_or_else(PoisonError::into_inner);
    let earlier = mapped_files().next();
    if earlier.is_none() && !install_handler() {
        return None;
    }
    let mapped = Mapped { addresses: start..start + map.len(), path: path.into(), inode, complaint, earlier };
    LATEST.store(Box::leak(Box::new(mapped)), Ordering::Release);
    Some(Bytes::from_owner(map))
}

/// Fails if a mapped file has become shorter. A cut within its last page raises no signal: the rest reads as zeros.
pub fn check_lengths() -> Result<()> {
    for Mapped { addresses, path, inode, complaint, .. } in mapped_files() {
        let is_shorter = |now: fs::Metadata| now.ino() == *inode && now.len() < addresses.len() as u64;
        ensure!(!fs::metadata(path).is_ok_and(is_shorter), "{complaint}");
    }
    Ok(())
}

fn install_handler() -> bool {
    // SAFETY: zeros are a valid `sigaction`, and the handler has the signature that `SA_SIGINFO` calls for.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = on_bus_error as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGBUS, &action, ptr::null_mut()) == 0
    }
}

/// Exiting here loses nothing: a ledger and a written file survive a kill at any moment.
extern "C" fn on_bus_error(signal: c_int, info: *mut libc::siginfo_t, _context: *mut c_void) {
    static ENDING: AtomicBool = AtomicBool::new(false);

    // SAFETY: the system passes a valid `info`, and every call here is async-signal-safe.
    unsafe {
        let address = (*info).si_addr().addr();
        let Some(mapped) = mapped_files().find(|mapped| mapped.addresses.contains(&address)) else {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
            return;
        };
        // Several threads may fault at once. The others fault again until the first has spoken.
        if !ENDING.swap(true, Ordering::AcqRel) {
            for text in ["error: ", &mapped.complaint, "\n"] {
                libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len());
            }
            libc::_exit(Status::Failed as c_int);
        }
    }
}
