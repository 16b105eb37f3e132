//! The library leaves the process's own settings alone, and speaks through `tracing`.

use std::fmt::{Debug, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use sourcebook::plugin::{guarded, storage};
use sourcebook::{Result, Source};
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use crate::demo;
use crate::watched::Watched;

const CHILD: &str = "SOURCEBOOK_TEST_CHILD";

/// Runs `test` in a process of its own, since it changes or observes the process's state. The parent
/// gets what the child wrote to standard error.
fn in_own_process(test: impl FnOnce()) -> Option<String> {
    if std::env::var_os(CHILD).is_some() {
        test();
        return None;
    }
    let name = std::thread::current().name().unwrap().to_owned();
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output = command.args([&name, "--exact", "--nocapture"]).env(CHILD, "1").output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{stderr}");
    Some(stderr)
}

#[test]
fn the_panic_hook_is_the_applications_until_it_asks() {
    in_own_process(|| {
        static SEEN: AtomicUsize = AtomicUsize::new(0);
        std::panic::set_hook(Box::new(|_| _ = SEEN.fetch_add(1, Relaxed)));
        demo().open("weather").unwrap().read().unwrap();
        assert!(guarded::<()>(|| panic!("damaged")).is_err());
        assert_eq!(SEEN.load(Relaxed), 1);

        sourcebook::silence_caught_panics();
        assert!(guarded::<()>(|| panic!("damaged")).is_err());
        assert!(std::panic::catch_unwind(|| panic!("the application's own")).is_err());
        assert_eq!(SEEN.load(Relaxed), 2);
    });
}

#[test]
fn no_tls_provider_is_installed() -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("https://{}/a.npy", listener.local_addr()?);
    let server = std::thread::spawn(move || {
        let (mut stream, _) = listener.accept()?;
        let mut hello = [0; 4096];
        let _ = std::io::Read::read(&mut stream, &mut hello)?;
        std::io::Write::write_all(&mut stream, b"HTTP/1.1 400 Bad Request\r\n\r\n")?;
        std::io::Result::Ok(hello[0])
    });
    let config = sourcebook::SourceConfig::path(url);
    let config = config.arg("storage_options", serde_json::json!({"verify": false}));
    let error = sourcebook::registry().open(&config).unwrap_err();
    assert!(error.is_network(), "{error}");
    const HANDSHAKE: u8 = 22;
    assert_eq!(server.join().unwrap()?, HANDSHAKE);
    assert!(rustls::crypto::CryptoProvider::get_default().is_none());
    Ok(())
}

/// Keeps each of Sourcebook's events as a line.
#[derive(Clone, Default)]
struct Listener(Arc<Mutex<Vec<String>>>);

impl Subscriber for Listener {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target() == "sourcebook"
    }

    fn event(&self, event: &Event<'_>) {
        let mut line = event.metadata().level().to_string();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            write!(line, " {field}={value:?}").unwrap();
        });
        self.0.lock().unwrap().push(line);
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}

#[test]
fn notices_and_timings_go_to_a_subscriber_and_else_notices_to_standard_error() {
    let stderr = in_own_process(|| {
        let listener = Listener::default();
        let mut plugin = Watched::table(1 << 20);
        plugin.before_read = Box::new(|| {
            storage::notice("heard\x1b");
            Ok(())
        });
        let reads = plugin.reads.clone();
        tracing::subscriber::with_default(listener.clone(), || {
            demo().open("scans").unwrap().read().unwrap();
            sourcebook::with_threads(4, || Source::new(plugin).read()).unwrap();
        });
        storage::notice("unheard");

        let lines = listener.0.lock().unwrap();
        for (line, action) in lines.iter().zip(["open catalog", "open", "read"]) {
            assert!(line.starts_with(&format!("DEBUG message={action} source=")), "{line}");
            assert!(line.contains("demo.yaml") && line.contains(" seconds="), "{line}");
        }
        let notices = lines.iter().filter(|line| *line == "WARN message=heard\u{FFFD}");
        assert_eq!(notices.count(), reads.lock().unwrap().len());
    });
    assert!(stderr.is_none_or(|stderr| stderr == "note: unheard\n"));
}
