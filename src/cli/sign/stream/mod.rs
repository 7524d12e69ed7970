//! `quorate sign stream`: one thread owns the signer, and answers whatever its clients have queued as one batch.

mod client;
#[cfg(unix)]
mod socket;
mod wire;

use std::{
    io, mem,
    path::{Path, PathBuf},
    sync::mpsc,
    thread,
};

use anyhow::{Context, Result, anyhow};
use quorate::{
    engine::Engine,
    protocol::Epoch,
    validator::{GuardError, Request, Scope, Signer},
};
use quorate_bls::batch::{self, Policy};

use self::wire::{Order, Reply};
use super::succession::{Adopted, adopt};
use crate::cli::{
    note,
    output::{Occupied, write_file},
    service,
};

/// Past this many requests, a larger batch saves little and keeps its first answer waiting.
const BATCH_REQUESTS: usize = 1024;

type Queue = batch::Queue<Order, Reply>;

/// Why the signer's thread ends.
enum End {
    Asked,
    Failed(anyhow::Error),
}

impl From<GuardError> for End {
    fn from(error: GuardError) -> Self {
        Self::Failed(error.into())
    }
}

/// Serves standard input until it ends, or the socket, and either until a signal comes.
pub fn run(signer: Signer, engine: Engine, socket: Option<&Path>) -> Result<()> {
    let (queue, worker) = batch::channel(Policy::new(BATCH_REQUESTS));
    stop_at_signal(queue.clone())?;
    let _listening = match socket {
        None => serve_standard_streams(engine.clone(), queue).map(|()| None)?,
        #[cfg(unix)]
        Some(path) => Some(socket::listen(path, engine.clone(), queue)?),
        #[cfg(not(unix))]
        Some(_) => Some(Err::<(), _>(anyhow!("--socket needs Unix"))?),
    };
    if let Some(path) = socket {
        note(format!("listening on {}", path.display()));
    }
    let mut server = Server { signer, engine };
    match worker.try_run(|orders| server.work(orders)) {
        Ok(()) | Err(End::Asked) => Ok(server.signer.sync_ledger()?),
        Err(End::Failed(error)) => Err(error),
    }
}

fn stop(queue: &Queue, outcome: Result<()>) {
    if let Ok(ticket) = queue.submit(vec![Order::Stop(outcome)]) {
        ticket.detach();
    }
}

fn stop_at_signal(queue: Queue) -> io::Result<()> {
    let (ready, is_ready) = mpsc::channel();
    thread::Builder::new().name("signals".into()).spawn(move || {
        let outcome = service::block_on(async move {
            let signal = service::stop_signal()?;
            drop(ready);
            signal.await;
            Ok(())
        });
        stop(&queue, outcome);
    })?;
    // Nothing is ever sent: this returns when the sender is dropped.
    let _: Result<(), _> = is_ready.recv();
    Ok(())
}

fn serve_standard_streams(engine: Engine, queue: Queue) -> io::Result<()> {
    let (requests, answers) = client::connect();
    let own_queue = queue.for_client(1);
    let reader = thread::Builder::new().name("requests".into());
    let reader = reader.spawn(move || requests.read(io::stdin(), &engine, &own_queue))?;
    thread::Builder::new().name("answers".into()).spawn(move || {
        // Writing ends without an error only once reading has.
        let outcome = answers.write(io::stdout()).map_err(anyhow::Error::from).and_then(|()| {
            let read = reader.join().map_err(|_| anyhow!("the reader of requests has failed"))?;
            read.context("cannot read standard input")
        });
        stop(&queue, outcome);
    })?;
    Ok(())
}

struct Server {
    signer: Signer,
    engine: Engine,
}

/// The orders of a batch so far.
#[derive(Default)]
struct Gathered {
    requests: Vec<Request>,
    /// One for each order. Those that are `None` are for `requests`.
    replies: Vec<Option<Reply>>,
}

impl Server {
    fn work(&mut self, orders: Vec<Order>) -> Result<Vec<Reply>, End> {
        let mut replies = Vec::with_capacity(orders.len());
        let mut gathered = Gathered::default();
        for order in orders {
            match order {
                Order::Ask(request) => {
                    gathered.requests.push(request);
                    gathered.replies.push(None);
                }
                Order::Reply(reply) => gathered.replies.push(Some(reply)),
                Order::Export { epoch, scope, to } => {
                    replies.extend(self.answer(mem::take(&mut gathered))?);
                    replies.push(self.export(epoch, scope, &to).or_else(reply_to_failure)?);
                }
                Order::Adopt { epoch, exports } => {
                    replies.extend(self.answer(mem::take(&mut gathered))?);
                    replies.push(self.adopt(epoch, &exports).or_else(reply_to_failure)?);
                }
                Order::Stop(outcome) => return Err(outcome.map_or_else(End::Failed, |()| End::Asked)),
            }
        }
        replies.extend(self.answer(gathered)?);
        Ok(replies)
    }

    fn answer(&mut self, gathered: Gathered) -> Result<Vec<Reply>, GuardError> {
        let mut answers = self.signer.answer(gathered.requests)?.into_iter();
        let mut next_answer = || Reply::from(answers.next().expect("the signer answers each request"));
        Ok(gathered.replies.into_iter().map(|reply| reply.unwrap_or_else(&mut next_answer)).collect())
    }

    fn export(&mut self, epoch: Option<Epoch>, scope: Scope, to: &Path) -> Result<Reply, GuardError> {
        let epoch = epoch.map_or_else(|| self.signer.epoch(), Ok)?;
        match write_file(to, false, |file| Ok(self.signer.export(epoch, scope, file)?)) {
            Ok(exported) => Ok(Reply::Exported { exported, epoch }),
            Err(error) if error.is::<Occupied>() => Ok(Reply::error(anyhow!("{} holds something else", to.display()))),
            Err(error) => error.downcast::<GuardError>().map_or_else(|error| Ok(Reply::error(error)), Err),
        }
    }

    fn adopt(&mut self, epoch: Option<Epoch>, exports: &[PathBuf]) -> Result<Reply, GuardError> {
        let mut set_aside = Vec::new();
        match adopt(&mut self.signer, &self.engine, epoch, exports, |flaw| set_aside.push(flaw)) {
            Ok(Adopted { epoch, records }) => Ok(Reply::Adopted { adopted: records.unwrap_or(0), epoch, set_aside }),
            Err(GuardError::Refused(objection)) => Ok(Reply::refusal(objection, set_aside)),
            Err(error) => Err(error),
        }
    }
}

/// The reply to a request that was not carried out, unless the signer cannot go on.
fn reply_to_failure(error: GuardError) -> Result<Reply, GuardError> {
    match error {
        GuardError::Refused(objection) => Ok(Reply::refusal(objection, None)),
        error if error.is_failure_of_storage() => Err(error),
        error => Ok(Reply::error(error)),
    }
}
