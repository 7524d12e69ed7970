//! A client of the bare NATS protocol, as one written in another language would be.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
};

use serde_json::{Value, json};

use crate::harness::Nats;

pub struct Plain {
    stream: BufReader<TcpStream>,
    inbox: String,
}

impl Plain {
    pub fn connect(nats: &Nats) -> Self {
        Self::log_in(nats, "", "")
    }

    pub fn log_in(nats: &Nats, user: &str, password: &str) -> Self {
        let stream = TcpStream::connect(&nats.0.address).unwrap();
        stream.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
        let inbox = format!("_INBOX.{}", stream.local_addr().unwrap().port());
        let options = json!({"verbose": false, "user": user, "pass": password});
        let greeting = format!("CONNECT {options}\r\nSUB {inbox} 1\r\n");
        let mut plain = Self { stream: BufReader::new(stream), inbox };
        plain.say(greeting.as_bytes());
        plain
    }

    pub fn say(&mut self, bytes: &[u8]) {
        self.stream.get_mut().write_all(bytes).unwrap();
    }

    pub fn publish(&mut self, subject: &str, reply: &str, payload: &[u8]) {
        self.say(&[format!("PUB {subject} {reply} {}\r\n", payload.len()).as_bytes(), payload, b"\r\n"].concat());
    }

    /// Publishes, and gives the answer's own reply subject and its payload.
    pub fn request(&mut self, subject: &str, payload: &[u8]) -> (String, Vec<u8>) {
        self.publish(subject, &self.inbox.clone(), payload);
        self.receive()
    }

    pub fn receive(&mut self) -> (String, Vec<u8>) {
        let head = loop {
            let mut line = String::new();
            assert_ne!(self.stream.read_line(&mut line).unwrap(), 0, "the server hung up");
            if line.starts_with("MSG") {
                break line;
            } else if line.starts_with("PING") {
                self.say(b"PONG\r\n");
            }
        };
        let mut words = head.trim_end().rsplit(' ');
        let mut payload = vec![0; words.next().unwrap().parse().unwrap()];
        self.stream.read_exact(&mut payload).unwrap();
        (words.next().unwrap().into(), payload)
    }

    /// The state of one of the cluster's streams, or null if it is gone.
    pub fn state(&mut self, topic: &str) -> Value {
        let (_, info) = self.request(&format!("$JS.API.STREAM.INFO.quorate-{topic}"), b"");
        serde_json::from_slice::<Value>(&info).unwrap()["state"].take()
    }
}
