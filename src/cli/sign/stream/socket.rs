//! The stream on a Unix socket that only its owner can open. Whoever can open it can have votes signed.

use std::{
    fs::{self, Permissions},
    io::{self, ErrorKind, Write},
    os::unix::{
        fs::{FileTypeExt, PermissionsExt},
        net::{UnixListener, UnixStream},
    },
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use quorate::{engine::Engine, protocol::limits::MAX_SIGNER_CLIENTS};

use super::{Queue, client, wire::Reply};

/// The pause after a failure to accept, such as a lack of file descriptors, which trying again at once would not mend.
const RETRY: Duration = Duration::from_millis(50);

/// The socket's name, which is removed when this is dropped.
pub struct Listening(PathBuf);

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// Removes a socket that a killed signer has left, and nothing else.
fn clear(path: &Path) -> Result<()> {
    match fs::symlink_metadata(path) {
        Ok(existing) => ensure!(existing.file_type().is_socket(), "it exists, and is not a socket"),
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        Err(error) => return Err(error.into()),
    }
    match UnixStream::connect(path) {
        Ok(_) => bail!("another process is listening there"),
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => Ok(fs::remove_file(path)?),
        Err(error) => Err(error.into()),
    }
}

/// Binds in a directory that nobody else can enter, so that the socket is never open to others, whatever the umask.
fn bind(path: &Path) -> Result<UnixListener> {
    clear(path)?;
    let parent = path.parent().filter(|parent| !parent.is_empty()).unwrap_or(Path::new("."));
    let private = tempfile::Builder::new().prefix(".").permissions(Permissions::from_mode(0o700)).tempdir_in(parent)?;
    // A socket's path has room for about 100 bytes, so this one stays relative if the caller's is.
    let draft = parent.join(private.path().file_name().unwrap_or_default()).join("s");
    let listener = UnixListener::bind(&draft)?;
    fs::set_permissions(&draft, Permissions::from_mode(0o600))?;
    fs::hard_link(&draft, path)?;
    Ok(listener)
}

/// Serves clients from now on, on threads of their own.
pub fn listen(path: &Path, engine: Engine, queue: Queue) -> Result<Listening> {
    let listener = bind(path).with_context(|| format!("cannot listen on {}", path.display()))?;
    let listening = Listening(path.into());
    thread::Builder::new().name("accept".into()).spawn(move || {
        // Each client holds a clone.
        let seats = Arc::new(());
        for (number, connection) in (1..).zip(listener.incoming()) {
            let admitted = connection
                .and_then(|connection| admit(connection, seats.clone(), engine.clone(), queue.for_client(number)));
            if admitted.is_err() {
                thread::sleep(RETRY);
            }
        }
    })?;
    Ok(listening)
}

fn admit(mut connection: UnixStream, seat: Arc<()>, engine: Engine, queue: Queue) -> io::Result<()> {
    let clients = Arc::strong_count(&seat) - 1;
    if clients > MAX_SIGNER_CLIENTS {
        let mut line = Vec::new();
        Reply::error(anyhow!("the signer is at its limit of {MAX_SIGNER_CLIENTS} clients")).write_line(0, &mut line);
        return connection.write_all(&line);
    }
    let (requests, answers) = client::connect();
    let output = Arc::new(connection);
    let input = output.clone();
    // A connection that fails is that client's own affair.
    thread::Builder::new().name("answers".into()).spawn(move || {
        let _ = answers.write(&*output);
        let _ = output.shutdown(std::net::Shutdown::Both);
        drop(seat);
    })?;
    thread::Builder::new().name("requests".into()).spawn(move || drop(requests.read(&*input, &engine, &queue)))?;
    Ok(())
}
