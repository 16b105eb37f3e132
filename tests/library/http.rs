//! Retries and resumed downloads, against a scripted server on 127.0.0.1.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::ops::Range;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use sourcebook::plugin::storage::{self, Error, Location, Object, Storage};

/// Larger than what opening a file fetches, so that reading its end takes another request.
const SIZE: usize = 1 << 20;
const TAIL: Range<usize> = SIZE - 50_000..SIZE;

fn content(range: Range<usize>) -> Vec<u8> {
    range.map(|at| (at % 251) as u8).collect()
}

/// How the server answers one request.
#[derive(Clone, Copy)]
enum Reply {
    Whole,
    Status(u16),
    /// The headers promise the whole range, and the connection closes after this many bytes.
    CutAfter(usize),
    /// The range, under another ETag.
    Changed,
}

/// Answers one request for each step of its script, and then stops listening.
struct Server {
    location: Location,
    requested: Receiver<Range<usize>>,
}

impl Server {
    fn start(script: &'static [Reply]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/file", listener.local_addr().unwrap());
        let (log, requested) = mpsc::channel();
        thread::spawn(move || {
            for (reply, stream) in script.iter().zip(listener.incoming()) {
                answer(stream.unwrap(), *reply, &log);
            }
        });
        Self { location: Location::parse(&url).unwrap(), requested }
    }

    fn open(&self) -> storage::Result<Object> {
        Storage::default().open(&self.location)
    }

    fn read_tail(&self) -> storage::Result<Vec<u8>> {
        self.open()?.read_range(TAIL.start as u64..TAIL.end as u64)
    }

    /// The range of each request so far.
    fn requests(&self) -> Vec<Range<usize>> {
        self.requested.try_iter().collect()
    }
}

fn requested_range(stream: &TcpStream) -> Range<usize> {
    let lines = BufReader::new(stream).lines().map(Result::unwrap);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    let range = head.iter().find_map(|line| line.strip_prefix("range: bytes=")).unwrap();
    let (first, last) = range.split_once('-').unwrap();
    first.parse().unwrap()..last.parse::<usize>().unwrap() + 1
}

fn answer(mut stream: TcpStream, reply: Reply, log: &Sender<Range<usize>>) {
    let range = requested_range(&stream);
    log.send(range.clone()).unwrap();
    let mut body = content(range.clone());
    let head = match reply {
        Reply::Status(status) => {
            body.clear();
            format!("HTTP/1.1 {status} Scripted\r\nContent-Length: 0")
        }
        _ => format!(
            "HTTP/1.1 206 Partial Content\r\nContent-Length: {}\r\n\
             Content-Range: bytes {}-{}/{SIZE}\r\nETag: \"{}\"",
            range.len(),
            range.start,
            range.end - 1,
            if matches!(reply, Reply::Changed) { "second" } else { "first" },
        ),
    };
    if let Reply::CutAfter(len) = reply {
        body.truncate(len);
    }
    write!(stream, "{head}\r\nConnection: close\r\n\r\n").unwrap();
    // The client hangs up early on a reply that it rejects.
    let _ = stream.write_all(&body);
}

#[test]
fn a_busy_server_is_asked_again() {
    let server =
        Server::start(&[Reply::Status(503), Reply::Whole, Reply::Status(503), Reply::Whole]);
    assert_eq!(server.read_tail().unwrap(), content(TAIL));
    let requests = server.requests();
    assert_eq!(requests[0], requests[1]);
    assert_eq!(requests[2..], [TAIL, TAIL]);
}

#[test]
fn a_cut_body_resumes_at_its_first_missing_byte() {
    let server =
        Server::start(&[Reply::Whole, Reply::CutAfter(1000), Reply::CutAfter(7), Reply::Whole]);
    assert_eq!(server.read_tail().unwrap(), content(TAIL));
    assert_eq!(server.requests()[1..], [TAIL, TAIL.start + 1000..SIZE, TAIL.start + 1007..SIZE]);
}

#[test]
fn two_versions_are_never_mixed() {
    let between_reads = &[Reply::Whole, Reply::Changed][..];
    let within_a_read = &[Reply::Whole, Reply::CutAfter(1000), Reply::Changed][..];
    for script in [between_reads, within_a_read] {
        let server = Server::start(script);
        assert!(matches!(server.read_tail(), Err(Error::Changed { .. })));
        assert_eq!(server.requests().len(), script.len());
    }
}

#[test]
fn a_denial_is_not_retried() {
    let server = Server::start(&[Reply::Status(403), Reply::Whole]);
    assert!(matches!(server.open(), Err(Error::Denied { .. })));
    assert_eq!(server.requests().len(), 1);
}
