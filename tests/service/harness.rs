//! Starts servers, workers and NATS on loopback, and speaks just enough HTTP to them.

#![allow(dead_code, reason = "the benchmark uses only a part")]

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpStream,
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicUsize, Ordering},
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::Value;

use crate::common::{Run, Scratch};

/// Only a hung test waits this long.
const PATIENCE: Duration = Duration::from_secs(180);

#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "never happened: {what}");
        sleep(Duration::from_millis(10));
    }
}

/// A process that is killed when dropped, and shows its log if the test has failed.
pub struct Daemon {
    child: Child,
    log: PathBuf,
    pub address: String,
}

impl Daemon {
    pub fn spawn(scratch: &Scratch, mut command: Command) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let log = scratch.path(&format!("{}.log", COUNT.fetch_add(1, Ordering::Relaxed)));
        let child = command.stdout(Stdio::null()).stderr(File::create(&log).unwrap()).spawn().unwrap();
        Self { child, log, address: String::new() }
    }

    /// A server or a worker that is listening, and may still be loading.
    pub fn listening(scratch: &Scratch, arguments: &str) -> Self {
        let mut daemon = Self::spawn(scratch, scratch.command(&format!("{arguments} --listen 127.0.0.1:0")));
        daemon.address = daemon.await_log("\"address\":\"").split('"').next().unwrap().into();
        daemon
    }

    pub fn ready(scratch: &Scratch, arguments: &str) -> Self {
        let mut daemon = Self::listening(scratch, arguments);
        daemon.await_log("\"message\":\"ready\"");
        daemon
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// The rest of the first line of the log that holds `words`.
    pub fn await_log(&mut self, words: &str) -> String {
        eventually(words, || {
            let ended = self.child.try_wait().unwrap();
            let rest = self.log().split_once(words).and_then(|(_, rest)| Some(rest.split_once('\n')?.0.to_owned()));
            assert!(rest.is_some() || ended.is_none(), "it ended without logging {words}");
            rest
        })
    }

    pub fn terminate(&self) {
        self.signal("TERM");
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub fn status(&mut self) -> i32 {
        eventually("an exit", || self.child.try_wait().unwrap()).code().expect("killed by a signal")
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// The CPU time that it has used. Linux only.
    pub fn cpu(&self) -> Duration {
        cpu_of(self.child.id())
    }

    /// Its resident memory in MiB. Linux only.
    pub fn memory(&self) -> u64 {
        self.mebibytes("VmRSS:")
    }

    /// The most resident memory that it has had, in MiB. Linux only.
    pub fn peak_memory(&self) -> u64 {
        self.mebibytes("VmHWM:")
    }

    fn mebibytes(&self, field: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        status.split_once(field).unwrap().1.split_whitespace().next().unwrap().parse::<u64>().unwrap() / 1024
    }

    pub fn connect(&self) -> Client {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_nodelay(true).and(stream.set_read_timeout(Some(PATIENCE))).unwrap();
        Client(BufReader::new(stream))
    }

    pub fn get(&self, path: &str) -> Answer {
        self.connect().ask(&format!("GET {path}"), LOCAL, [])
    }

    pub fn post(&self, path: &str, body: impl AsRef<[u8]>) -> Answer {
        self.connect().ask(&format!("POST {path}"), LOCAL, body)
    }

    /// The sum of the series whose lines start with `quorate_` and then `name`.
    pub fn metric(&self, name: &str) -> f64 {
        let (text, name) = (self.get("/metrics").body, format!("quorate_{name}"));
        let value = |line: &str| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap();
        text.lines().filter(|line| line.starts_with(&name)).map(value).sum()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("--- {}\n{}", self.log.display(), fs::read_to_string(&self.log).unwrap_or_default());
        }
    }
}

/// The user and system time of a process, which Linux counts in hundredths of a second.
pub fn cpu_of(process: u32) -> Duration {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let times = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
    Duration::from_millis(10 * times.map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>())
}

pub const LOCAL: &str = "Host: localhost\r\n";

pub fn content_length(head: &str) -> usize {
    head.split_once("content-length: ").map_or(0, |(_, rest)| rest.lines().next().unwrap().parse().unwrap())
}

/// One HTTP connection.
pub struct Client(pub BufReader<TcpStream>);

impl Client {
    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
    }

    pub fn send(&mut self, target: &str, headers: &str, body: impl AsRef<[u8]>) {
        let head = format!("{target} HTTP/1.1\r\n{headers}Content-Length: {}\r\n\r\n", body.as_ref().len());
        self.write([head.as_bytes(), body.as_ref()].concat());
    }

    pub fn receive(&mut self) -> io::Result<Answer> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if self.0.read_line(&mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let mut body = vec![0; content_length(&head)];
        self.0.read_exact(&mut body)?;
        Ok(Answer { status: head[9..12].parse().unwrap(), head, body: String::from_utf8(body).unwrap() })
    }

    pub fn ask(&mut self, target: &str, headers: &str, body: impl AsRef<[u8]>) -> Answer {
        self.send(target, headers, body);
        self.receive().unwrap()
    }
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Answer {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{self:?}");
        self
    }

    #[track_caller]
    pub fn refuses(self, status: u16, words: &str) -> Self {
        assert!(self.json()["error"].as_str().is_some_and(|error| error.contains(words)), "no {words:?} in {self:?}");
        self.is(status)
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn objects(&self) -> Vec<Value> {
        self.body.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The verdict lines, as if a command had printed them.
    #[track_caller]
    pub fn run(self) -> Run {
        Run { status: 0, stdout: self.is(200).body, stderr: String::new() }
    }
}

/// A `nats-server` with JetStream, whose data is in the scratch folder.
pub struct Nats(pub Daemon, String);

impl Nats {
    pub fn start(scratch: &Scratch, arguments: &str) -> Self {
        Self::on_port(scratch, "-1", arguments)
    }

    fn on_port(scratch: &Scratch, port: &str, arguments: &str) -> Self {
        let mut command = Command::new("nats-server");
        command.args(["-js", "-sd", "nats", "-a", "127.0.0.1", "-p", port]).args(arguments.split_whitespace());
        command.current_dir(scratch.path(""));
        let mut daemon = Daemon::spawn(scratch, command);
        daemon.address = daemon.await_log("Listening for client connections on ");
        daemon.await_log("Server is ready");
        Self(daemon, arguments.into())
    }

    /// Kills it, and starts it again with the same port, data and arguments.
    pub fn crash(&mut self, scratch: &Scratch) {
        self.0.kill();
        *self = Self::on_port(scratch, self.0.address.rsplit(':').next().unwrap(), &self.1);
    }

    /// The flags of `submit`.
    pub fn client(&self) -> String {
        format!("--nats nats://{}", self.0.address)
    }

    /// The flags of a worker or a ledger.
    pub fn member(&self) -> String {
        format!("{} --cluster-key cluster.key", self.client())
    }
}
