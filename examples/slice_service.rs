//! A small tokio service that serves slices of a catalog's entries as JSON. It needs the `tokio` feature.
//!
//! `cargo run --example slice_service [CATALOG]` prints its address. `GET /scans/0,:2` then gives a slice
//! of an array, and `GET /weather/10:12` gives rows of a table. It speaks just enough HTTP to need no
//! other crate. A real service would call `answer` from the handler of a web framework.

use serde_json::{Value, json};
use sourcebook::{Catalog, Error, ErrorKind, Result, Selection, Slice};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

const DEMO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/catalogs/demo.yaml");
const MAX_HEAD_BYTES: u64 = 16 << 10;
/// The most elements of an array, or rows of a table, in one reply.
const MAX_VALUES: usize = 5_000;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let path = std::env::args().nth(1).unwrap_or_else(|| DEMO.to_owned());
    let catalog = sourcebook::open_catalog_async(path).await?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}/", listener.local_addr()?);
    serve(listener, catalog).await
}

async fn serve(listener: TcpListener, catalog: Catalog) -> Result<()> {
    loop {
        let (stream, _) = listener.accept().await?;
        tokio::spawn(respond(stream, catalog.clone()));
    }
}

async fn respond(mut stream: TcpStream, catalog: Catalog) -> std::io::Result<()> {
    let mut head = BufReader::new((&mut stream).take(MAX_HEAD_BYTES)).lines();
    let request = head.next_line().await?.unwrap_or_default();
    while head.next_line().await?.is_some_and(|header| !header.is_empty()) {}

    let (status, body) = match answer(&catalog, &request).await {
        Ok(body) => ("200 OK", body),
        // The message names files on this machine, so it goes to the log and not to the client.
        Err(error) => {
            eprintln!("{:?}", error.to_string());
            (
                status_of(&error),
                json!({"kind": format!("{:?}", error.kind()), "entry": error.entry()}),
            )
        }
    };
    let headers = "Content-Type: application/json\r\nConnection: close";
    stream.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}\n").as_bytes()).await
}

async fn answer(catalog: &Catalog, request: &str) -> Result<Value> {
    let target = request.strip_prefix("GET /").and_then(|rest| rest.split(' ').next());
    let (name, slice) = target
        .and_then(|target| target.rsplit_once('/'))
        .ok_or_else(|| Error::invalid_argument("expected GET /ENTRY/SLICE"))?;
    // The client sets no parameters, because one could replace the entry's path.
    let source = catalog.open_async(name).await?;
    let selection = Selection::all().slice(slice.parse::<Slice>()?).limit(MAX_VALUES + 1);
    let too_large = || Error::new(ErrorKind::TooLarge, format!("more than {MAX_VALUES} values"));

    let schema = source.schema_of(&selection)?;
    let Some(shape) = schema.shape() else {
        let rows: Vec<Value> = source.deserialize_async(&selection).await?;
        return if rows.len() > MAX_VALUES { Err(too_large()) } else { Ok(json!({"rows": rows})) };
    };
    if shape.iter().product::<usize>() > MAX_VALUES {
        return Err(too_large());
    }
    let array = source.read_selection_async(&selection).await?.into_array()?;
    Ok(json!({"shape": shape, "values": array.cast::<f64>()?.into_vec::<f64>()?}))
}

fn status_of(error: &Error) -> &'static str {
    match error.kind() {
        ErrorKind::UnknownName => "404 Not Found",
        ErrorKind::InvalidArgument | ErrorKind::OutOfRange | ErrorKind::TooLarge => {
            "400 Bad Request"
        }
        _ if error.is_network() => "502 Bad Gateway",
        _ => "500 Internal Server Error",
    }
}

#[tokio::test]
async fn it_serves_slices_and_refuses_bad_requests() -> Result<()> {
    let catalog = sourcebook::open_catalog_async(DEMO).await?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(serve(listener, catalog.clone()));
    let get = async |target: &str| -> Result<(String, Value)> {
        let mut stream = TcpStream::connect(address).await?;
        stream.write_all(format!("GET {target} HTTP/1.1\r\nHost: test\r\n\r\n").as_bytes()).await?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply).await?;
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        Ok((head[9..12].to_owned(), serde_json::from_str(body).unwrap()))
    };

    let whole = catalog.open_async("scans").await?.read_async().await?.into_array()?;
    let values = [3, 5].map(|row| f64::from(whole.view::<f32>().unwrap()[[1, row, 2]]));
    let expected = json!({"shape": [2], "values": values});
    assert_eq!(get("/scans/1,3:7:2,2").await?, ("200".to_owned(), expected));
    assert_eq!(get("/weather/1:3").await?.1["rows"][1]["station"], "summit");

    let unknown = json!({"kind": "UnknownName", "entry": "scan"});
    assert_eq!(get("/scan/0").await?, ("404".to_owned(), unknown));
    for target in ["/scans", "/scans/9", "/scans/x", "/weather/:"] {
        assert_eq!(get(target).await?.0, "400", "{target}");
    }
    Ok(())
}
