//! The awaitable forms. Each test has a runtime of one thread.

use std::sync::{Mutex, mpsc};
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, TryStreamExt};
use sourcebook::ndarray::{Array2, Array3, s};
use sourcebook::{ErrorKind, Interrupt, Result, Selection, Source};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::watched::Watched;
use crate::{DEMO, demo};

/// A broken test fails after this long, instead of hanging.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Debug, PartialEq, serde::Deserialize)]
struct Reading {
    station: String,
    temperature: f32,
}

#[tokio::test]
async fn the_awaitable_forms_agree_with_the_blocking_ones() -> Result<()> {
    let task = tokio::spawn(async {
        let catalog = sourcebook::open_catalog_async(DEMO).await?;
        let scans = catalog.open_async("scans").await?;
        let whole: Array3<f32> = scans.read_async().await?.into_array()?.into_ndarray()?;
        let selection = Selection::all().slice(s![.., 10..20, 2]);
        let window = scans.read_selection_async(&selection).await?;
        assert_eq!(window, scans.read_selection(&selection)?);
        let window: Array2<f32> = window.into_array()?.into_ndarray()?;
        assert_eq!(window, whole.slice(s![.., 10..20, 2]));
        assert_eq!(scans.read_partition_async(1).await?, scans.read_partition(1)?);
        assert_eq!(catalog.open_with_async("scans", [("year", 2025)]).await?.len(), Some(2));

        let weather = catalog.open_async("weather").await?;
        let rows: Vec<Reading> = weather.read()?.into_table()?.deserialize()?;
        assert_eq!(weather.deserialize_async::<Reading>(&Selection::all()).await?, rows);
        let stream = weather.rows::<Reading>(&Selection::all())?.into_stream();
        assert_eq!(stream.try_collect::<Vec<_>>().await?, rows);

        let shapes = catalog.open_async("shapes").await?;
        assert_eq!(shapes.sample_async(3).await?, shapes.sample(3)?);
        assert_eq!(catalog.open_async("absent").await.unwrap_err().kind(), ErrorKind::UnknownName);
        Ok(())
    });
    task.await.unwrap()
}

#[tokio::test]
async fn the_runtime_goes_on_while_a_read_waits() -> Result<()> {
    let (started, mut has_started) = unbounded_channel();
    let (release, released) = mpsc::channel();
    let released = Mutex::new(released);
    let mut plugin = Watched::table(3);
    plugin.before_read = Box::new(move || {
        started.send(()).unwrap();
        released.lock().unwrap().recv_timeout(PATIENCE).expect("the runtime is blocked");
        Ok(())
    });
    let source = Source::new(plugin);
    let (read, ()) = tokio::join!(source.read_async(), async {
        has_started.recv().await;
        release.send(()).unwrap();
    });
    assert_eq!(read?.num_rows(), 3);
    Ok(())
}

/// A source whose read goes on until it is interrupted, and the news of its start and its end.
fn endless() -> (Source, UnboundedReceiver<&'static str>) {
    let (news, received) = unbounded_channel();
    let mut plugin = Watched::table(3);
    plugin.before_read = Box::new(move || {
        news.send("started").unwrap();
        let start = std::time::Instant::now();
        while Interrupt::check().is_ok() && start.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(1));
        }
        news.send(if Interrupt::check().is_err() { "stopped" } else { "ran on" }).unwrap();
        Ok(Interrupt::check()?)
    });
    (Source::new(plugin), received)
}

#[tokio::test]
async fn dropping_a_future_or_a_stream_stops_its_read() -> Result<()> {
    let (source, mut news) = endless();
    let all = Selection::all();
    let mut blocks = source.stream(&all)?.into_stream();
    let mut rows = source.rows::<(u64, u64)>(&all)?.into_stream();
    let reads = [
        source.read_async().map(drop).boxed(),
        async move { drop(blocks.next().await) }.boxed(),
        async move { drop(rows.next().await) }.boxed(),
    ];
    for read in reads {
        tokio::select! {
            () = read => panic!("the read ended by itself"),
            first = news.recv() => assert_eq!(first, Some("started")),
        }
        assert_eq!(news.recv().await, Some("stopped"));
    }
    Ok(())
}

#[test]
fn outside_a_runtime_it_is_an_error() {
    let error = demo().open_async("scans").now_or_never().unwrap().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
}
