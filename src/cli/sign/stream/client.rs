//! One client of the stream: a thread that reads its requests, and one that writes its answers.
//!
//! The signer's thread never waits for either. A client that leaves its answers unread only stops being read.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    sync::{
        Arc, Condvar, Mutex, PoisonError,
        mpsc::{self, Receiver, Sender},
    },
};

use anyhow::anyhow;
use quorate::{
    engine::Engine,
    formats::strip_bom,
    protocol::limits::{MAX_SIGNER_LINE_BYTES, MAX_SIGNER_UNREAD_BYTES},
};

use super::{
    Queue,
    wire::{self, Order, Reply},
};

const BUFFER_BYTES: usize = 1 << 20;

/// The bytes of a client's answers that have not been written yet.
#[derive(Default)]
struct Unread {
    bytes: Mutex<usize>,
    changed: Condvar,
}

impl Unread {
    fn update(&self, change: impl FnOnce(usize) -> usize) {
        let mut bytes = self.bytes.lock().unwrap_or_else(PoisonError::into_inner);
        *bytes = change(*bytes);
        self.changed.notify_one();
    }

    fn wait_for_room(&self) {
        let bytes = self.bytes.lock().unwrap_or_else(PoisonError::into_inner);
        drop(self.changed.wait_while(bytes, |bytes| *bytes >= MAX_SIGNER_UNREAD_BYTES));
    }
}

pub struct Requests {
    answers: Sender<Vec<u8>>,
    unread: Arc<Unread>,
}

pub struct Answers {
    answers: Receiver<Vec<u8>>,
    unread: Arc<Unread>,
}

/// The two halves of a client, each for a thread of its own.
pub fn connect() -> (Requests, Answers) {
    let (sender, receiver) = mpsc::channel();
    let unread = Arc::new(Unread::default());
    (Requests { answers: sender, unread: unread.clone() }, Answers { answers: receiver, unread })
}

/// Cuts input into lines, and keeps no more of one than the limit.
struct Lines<R> {
    input: BufReader<R>,
    /// The last line was past the limit, and its end has yet to come.
    is_skipping: bool,
}

impl<R: Read> Lines<R> {
    /// Waits for a line, and gives its order with those of the lines that came with it. `None` at the end.
    fn next_orders(&mut self, engine: &Engine) -> io::Result<Option<Vec<Order>>> {
        if std::mem::take(&mut self.is_skipping) {
            self.input.skip_until(b'\n')?;
        }
        let mut orders = Vec::new();
        let mut line = Vec::new();
        loop {
            line.clear();
            if (&mut self.input).take(MAX_SIGNER_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
                return Ok(None);
            }
            if line.len() > MAX_SIGNER_LINE_BYTES && !line.ends_with(b"\n") {
                self.is_skipping = true;
                let error = anyhow!("the line is longer than the limit of {MAX_SIGNER_LINE_BYTES} bytes");
                orders.push(Order::Reply(Reply::error(error)));
                return Ok(Some(orders));
            }
            let text = strip_bom(&line).trim_ascii();
            if !text.is_empty() {
                orders.push(wire::parse(engine, text).unwrap_or_else(|error| Order::Reply(Reply::error(error))));
            }
            if memchr::memchr(b'\n', self.input.buffer()).is_none() {
                return Ok(Some(orders));
            }
        }
    }
}

impl Requests {
    /// Has each line answered, until the input ends, the signer stops or the answers cannot be written.
    pub fn read(self, input: impl Read, engine: &Engine, queue: &Queue) -> io::Result<()> {
        let mut lines = Lines { input: BufReader::with_capacity(BUFFER_BYTES, input), is_skipping: false };
        let mut seq = 0;
        while let Some(orders) = lines.next_orders(engine)? {
            // One submission at a time, since a fair queue would interleave two and a client's order matters.
            let Ok(replies) = queue.submit(orders).and_then(|ticket| ticket.wait()) else { break };
            let mut answers = Vec::new();
            for reply in replies {
                reply.write_line(seq, &mut answers);
                seq += 1;
            }
            self.unread.update(|bytes| bytes + answers.len());
            if self.answers.send(answers).is_err() {
                break;
            }
            self.unread.wait_for_room();
        }
        Ok(())
    }
}

impl Answers {
    /// Writes answers until the client's input has ended and all of it has been answered.
    pub fn write(self, mut output: impl Write) -> io::Result<()> {
        let Self { answers, unread } = self;
        let written = answers.into_iter().try_for_each(|lines| {
            output.write_all(&lines)?;
            unread.update(|bytes| bytes - lines.len());
            output.flush()
        });
        // Wakes the reader, which then finds that nobody is left to write.
        unread.update(|_| 0);
        written
    }
}
