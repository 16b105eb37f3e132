//! Rows to and from the caller's own types.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use proptest::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sourcebook::arrow_array::builder::{Int32Builder, MapBuilder, StringBuilder};
use sourcebook::arrow_array::cast::AsArray;
use sourcebook::arrow_array::types::{Float32Type, Int8Type, Int32Type};
use sourcebook::arrow_array::{self as arrow, ArrayRef, RecordBatch};
use sourcebook::hdf5::{File, Mode, Options};
use sourcebook::{Array, DType, ErrorKind, Field, Record, Result, Selection, Source, Table};

use crate::demo;
use crate::watched::Watched;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Station {
    Harbour,
    Airfield,
    Summit,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Reading {
    temperature: f32,
    station: String,
    hour: u64,
    raining: bool,
}

fn table<const N: usize>(columns: [(&str, ArrayRef); N]) -> Table {
    RecordBatch::try_from_iter(columns).unwrap().into()
}

/// The values of a column named `x`, or the message of the error.
fn values<T: DeserializeOwned>(column: impl arrow::Array + 'static) -> Result<Vec<T>, String> {
    table([("x", Arc::new(column))]).deserialize().map_err(|error| error.to_string())
}

#[test]
fn every_way_to_deserialize_gives_the_values_of_the_columns() -> Result<()> {
    let weather = demo().open("weather")?;
    let whole = weather.read()?.into_table()?;
    let batch = whole.to_batch()?;
    let expected = Vec::from_iter((0..batch.num_rows()).map(|row| Reading {
        temperature: batch["temperature"].as_primitive::<Float32Type>().value(row),
        station: String::from_utf8_lossy(batch["station"].as_binary::<i32>().value(row)).into(),
        hour: row as u64 / 3,
        raining: batch["raining"].as_boolean().value(row),
    }));
    assert_eq!(whole.deserialize::<Reading>()?, expected);
    assert_eq!(weather.deserialize::<Reading>(&Selection::all())?, expected);
    assert_eq!(weather.rows(&Selection::all())?.collect::<Result<Vec<Reading>>>()?, expected);

    let wet: Vec<Reading> = weather.deserialize(&Selection::all().filter("humidity > 90"))?;
    assert_eq!(wet, Vec::from_iter(expected.into_iter().filter(|reading| reading.raining)));
    let listed = Selection::all().take([5, 0, 5]).columns(["station", "hour"]);
    let pairs: Vec<(Station, i8)> = weather.deserialize(&listed)?;
    assert_eq!(pairs, [(Station::Summit, 1), (Station::Harbour, 0), (Station::Summit, 1)]);
    Ok(())
}

#[test]
fn a_stream_reads_only_the_named_columns_and_only_as_far_as_it_is_asked() -> Result<()> {
    #[derive(Deserialize)]
    struct Second {
        second: u64,
    }
    let plugin = Watched::table(1 << 40);
    let reads = plugin.reads.clone();
    let rows = Source::new(plugin).rows::<Second>(&Selection::all())?;
    for (index, row) in (0..10_000).zip(rows) {
        assert_eq!(row?.second, index);
    }
    let reads = reads.lock().unwrap();
    assert!(reads.iter().all(|(_, columns)| columns == &[1]));
    assert!(reads.iter().map(|(rows, _)| rows.len()).sum::<usize>() * 8 <= 32 << 20);

    let too_many = Source::new(Watched::table(1 << 40)).deserialize::<Second>(&Selection::all());
    assert_eq!(too_many.err().map(|error| error.kind()), Some(ErrorKind::OutOfMemory));
    Ok(())
}

#[test]
fn a_mismatch_names_the_entry_the_column_and_the_row() -> Result<()> {
    #[derive(Debug, Deserialize)]
    struct Narrow {
        hour: u8,
    }
    let weather = demo().open("weather")?;
    let error = weather.deserialize::<Narrow>(&Selection::all()).unwrap_err();
    assert_eq!((error.kind(), error.entry()), (ErrorKind::InvalidArgument, Some("weather")));
    let cause = "column 'hour', row 768: the int32 value 256 does not fit uint8";
    assert!(error.to_string().ends_with(cause), "{error}");

    // A stream gives the rows before the error, and nothing after it.
    let streamed = Vec::from_iter(weather.rows::<Narrow>(&Selection::all())?);
    assert_eq!(streamed.len(), 769);
    assert_eq!(streamed[767].as_ref().unwrap().hour, 255);
    assert!(streamed[768].as_ref().unwrap_err().to_string().ends_with(cause));

    let late = Source::new(Watched::table(70_000));
    let error = late.rows::<(u16, u32)>(&Selection::all())?.find_map(Result::err).unwrap();
    assert!(error.to_string().starts_with("column 'first', row 65536: "), "{error}");
    Ok(())
}

#[test]
fn a_field_without_a_column_gets_a_suggestion() -> Result<()> {
    #[derive(Debug, Deserialize)]
    #[allow(dead_code)]
    struct Misspelled {
        hour: i32,
        temprature: f32,
    }
    let error = demo().open("weather")?.deserialize::<Misspelled>(&Selection::all()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::UnknownName);
    assert!(error.to_string().contains("'temprature'; did you mean 'temperature'?"), "{error}");
    Ok(())
}

#[test]
fn the_attributes_of_serde_keep_their_meaning() -> Result<()> {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Attributed<'a> {
        #[serde(rename = "the name")]
        name: &'a str,
        #[serde(skip)]
        skipped: u8,
        #[serde(alias = "a")]
        first: i32,
        #[serde(default)]
        absent: u8,
        optional: Option<u8>,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Flattened {
        a: i32,
        #[serde(flatten)]
        rest: BTreeMap<String, serde_json::Value>,
    }
    #[derive(Debug, Deserialize)]
    #[allow(dead_code)]
    struct Ambiguous {
        #[serde(alias = "a")]
        b: i32,
    }
    let table = table([
        ("b", Arc::new(arrow::Int32Array::from(vec![2]))),
        ("a", Arc::new(arrow::Int32Array::from(vec![1]))),
        ("the name", Arc::new(arrow::StringViewArray::from(vec!["é"]))),
    ]);
    let expected = Attributed { name: "é", skipped: 0, first: 1, absent: 0, optional: None };
    assert_eq!(table.deserialize::<Attributed>()?, [expected]);
    let rest = BTreeMap::from([("b".into(), json!(2)), ("the name".into(), json!("é"))]);
    assert_eq!(table.deserialize::<Flattened>()?, [Flattened { a: 1, rest }]);
    let error = table.deserialize::<Ambiguous>().unwrap_err();
    assert_eq!(error.to_string(), "row 0: duplicate field `b`");
    let error = table.deserialize::<(i32, i32)>().unwrap_err();
    assert_eq!(error.to_string(), "row 0: expected 2 values, found 3");
    Ok(())
}

#[test]
fn nulls_text_and_bytes() {
    let gaps = || arrow::Int32Array::from(vec![Some(1), None]);
    assert_eq!(values(gaps()), Ok(vec![Some(1.0f64), None]));
    let message = "column 'x', row 1: the value is missing; make the field an `Option`";
    assert_eq!(values::<i32>(gaps()).unwrap_err(), message);
    assert_eq!(values::<Option<u8>>(arrow::NullArray::new(1)), Ok(vec![None]));

    let latin1 = || arrow::BinaryArray::from(vec![&b"tea"[..], b"caf\xe9"]);
    assert_eq!(values(latin1()), Ok(vec![b"tea".to_vec(), b"caf\xe9".to_vec()]));
    assert!(values::<String>(latin1()).unwrap_err().contains("row 1: the bytes are not UTF-8"));
    let message = "column 'x', row 0: expected a string, found int32";
    assert_eq!(values::<String>(gaps()).unwrap_err(), message);
    let message = "column 'x', row 0: expected float32, found binary";
    assert_eq!(values::<f32>(latin1()).unwrap_err(), message);
    assert!(values::<f32>(arrow::Float64Array::from(vec![1e300])).is_err());

    let labels = [Some("summit"), None, Some("harbour"), Some("summit")];
    let labels = arrow::DictionaryArray::<Int8Type>::from_iter(labels).slice(1, 3);
    assert_eq!(values(labels), Ok(vec![None, Some(Station::Harbour), Some(Station::Summit)]));
}

#[test]
fn lists_maps_and_decimals() {
    let lists = [Some(vec![Some(0)]), Some(vec![Some(1), None]), None];
    let lists = arrow::ListArray::from_iter_primitive::<Int32Type, _, _>(lists);
    assert_eq!(values(lists.slice(1, 2)), Ok(vec![Some(vec![Some(1u8), None]), None]));

    let triples = [1, 4].map(|first| Some((first..first + 3).map(Some)));
    let triples = arrow::FixedSizeListArray::from_iter_primitive::<Int32Type, _, _>(triples, 3);
    assert_eq!(values(triples.slice(1, 1)), Ok(vec![[4, 5, 6]]));
    let message = "column 'x', row 0: expected 2 values, found 3";
    assert_eq!(values::<[i32; 2]>(triples.clone()).unwrap_err(), message);
    assert!(values::<[i32; 4]>(triples).is_err());

    let mut map = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
    map.keys().append_value("k");
    map.values().append_value(7);
    map.append(true).unwrap();
    assert_eq!(values(map.finish()), Ok(vec![(HashMap::from([("k".to_owned(), 7)]),)]));

    let prices = arrow::Decimal128Array::from(vec![-150, 200]).with_precision_and_scale(9, 2);
    let prices = prices.unwrap();
    assert_eq!(values(prices.clone()), Ok(vec![-1.5, 2.0]));
    assert_eq!(values(prices.clone()), Ok(vec!["-1.50".to_owned(), "2.00".to_owned()]));
    assert!(values::<i64>(prices).is_err());
}

#[test]
fn times_are_counts_text_or_the_standard_types() {
    let times = || arrow::TimestampMillisecondArray::from(vec![86_400_500]);
    assert_eq!(values(times()), Ok(vec![86_400_500i64]));
    assert_eq!(values(times()), Ok(vec!["1970-01-02T00:00:00.5".to_owned()]));
    let zoned = times().with_timezone("+02:00");
    assert_eq!(values(zoned), Ok(vec!["1970-01-02T00:00:00.5Z".to_owned()]));
    let since_1970 = Duration::from_millis(86_400_500);
    assert_eq!(values(times()), Ok(vec![SystemTime::UNIX_EPOCH + since_1970]));
    assert!(values::<(Duration,)>(times()).is_err());
    let message = values::<std::net::IpAddr>(times()).unwrap_err();
    assert!(message.contains("row 0: '1970-01-02T00:00:00.5' does not fit the field"), "{message}");
    assert_eq!(values(arrow::Date32Array::from(vec![-1])), Ok(vec!["1969-12-31".to_owned()]));
    assert_eq!(values(arrow::Time32SecondArray::from(vec![61])), Ok(vec!["00:01:01".to_owned()]));
    let lengths = |count| arrow::DurationMillisecondArray::from(vec![count]);
    assert_eq!(values(lengths(86_400_500)), Ok(vec![since_1970]));
    assert!(values::<Duration>(lengths(-1)).is_err());
    assert!(values::<String>(arrow::TimestampSecondArray::from(vec![i64::MAX])).is_err());
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Position {
    x: f64,
    floor: i8,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Event {
    name: String,
    station: Station,
    position: Position,
    grid: [[u16; 3]; 2],
    trace: Vec<f32>,
    seen: bool,
}

fn event(name: &str, x: f64, cell: u16) -> Event {
    Event {
        name: name.to_owned(),
        station: Station::Airfield,
        position: Position { x, floor: -1 },
        grid: [[cell, 2, 3], [4, 5, !cell]],
        trace: vec![0.5, cell.into()],
        seen: cell.is_multiple_of(2),
    }
}

#[test]
fn structs_go_into_an_hdf5_table_and_come_back() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("events.h5");
    let events = [event("Köln", 1.5, 1), event("", -2.0, 8)];
    let file = File::open(&path, Mode::Replace)?;
    let written = file.create_table("/events", &DType::of_row(&events[0], 8)?, &Options::new())?;
    written.append_serialized(&events)?;

    let error = written.append_serialized(&[event("ok", 0.0, 0), event("far too long", 0.0, 0)]);
    let error = error.unwrap_err();
    let cause = "column 'name', row 1: text of 12 bytes does not fit |S8";
    assert!(error.to_string().ends_with(cause), "{error}");
    assert_eq!(error.file(), path.to_str());
    assert_eq!(written.read(0..written.num_rows()?)?.deserialize::<Event>()?, events);
    file.close()?;

    let source = sourcebook::open(&path)?;
    assert_eq!(source.deserialize::<Event>(&Selection::all())?, events);
    let positions = Selection::all().columns(["position"]);
    let error = source.deserialize::<((u8, i8),)>(&positions).unwrap_err();
    assert!(error.to_string().contains("column 'position/x', row 0: the float64 value 1.5"));
    Ok(())
}

#[test]
fn stored_fields_go_by_name_and_must_fit() -> Result<()> {
    let columns = [("level", "f4"), ("count", "u1"), ("at", "datetime64[ms]")];
    let fields = columns.map(|(name, dtype)| Field::new(name, dtype.parse().unwrap(), 0));
    let dtype = DType::Record(Record::packed(fields)?);
    let store = |row| Array::from_rows(dtype.clone(), &[row]).map_err(|error| error.to_string());
    let read = |row| store(row).unwrap().deserialize::<(f32, u8, Option<i64>)>().unwrap()[0];

    let (level, count, at) = read(json!({"at": null, "count": 3, "level": null}));
    assert!(level.is_nan() && count == 3 && at.is_none());
    let standard = json!(SystemTime::UNIX_EPOCH + Duration::from_millis(1500));
    let texts = [json!("1970-01-01T00:00:01.5"), json!("1970-01-01T01:00:01.5+01:00")];
    for at in [json!(1500), standard].into_iter().chain(texts) {
        assert_eq!(read(json!({"level": 2, "count": 3, "at": at})), (2.0, 3, Some(1500)));
    }
    let refused = [
        (json!({"level": 0, "count": 256, "at": 0}), "the uint64 value 256 does not fit uint8"),
        (json!({"level": 0, "count": null, "at": 0}), "a missing value does not fit uint8"),
        (json!({"level": 0, "count": 0, "at": "1970-01-01T00:00:00.0001"}), "column 'at', row 0"),
        (json!({"level": 0, "at": 0}), "column 'count', row 0: the row has no such field"),
        (json!({"level": 0, "count": 0, "at": 0, "z": 0}), "the field 'z' has no column"),
    ];
    for (row, cause) in refused {
        let message = store(row).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
    let error = DType::of_row(&json!({"gap": null}), 8).unwrap_err();
    assert_eq!(error.to_string(), "column 'gap', row 0: a missing value shows no type");
    Ok(())
}

#[test]
fn the_rows_of_a_plain_array_are_its_first_axis() -> Result<()> {
    let scans = demo().open("scans")?;
    let day = Selection::all().slice(sourcebook::ndarray::s![1, .., ..]);
    let rows: Vec<[f32; 4]> = scans.deserialize(&day)?;
    assert_eq!(rows.concat(), scans.read_selection(&day)?.into_array()?.into_vec::<f32>()?);
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn records_keep_their_values(rows in prop::collection::vec(("[a-zé€]{0,5}", -1e300..1e300, 0..u16::MAX), 0..9)) {
        let events = Vec::from_iter(rows.iter().map(|(name, x, cell)| event(name, *x, *cell)));
        let records = Array::from_rows(DType::of_row(&event("", 0.0, 0), 15)?, &events)?;
        prop_assert_eq!(records.deserialize::<Event>()?, events);
    }
}

#[test]
fn a_struct_that_was_implemented_by_hand_for_maps_alone_works() -> Result<()> {
    #[derive(Debug, PartialEq)]
    struct Hour(i32);

    impl<'de> Deserialize<'de> for Hour {
        fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            deserializer.deserialize_struct("Hour", &["hour"], Hour(0))
        }
    }

    impl<'de> serde::de::Visitor<'de> for Hour {
        type Value = Self;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a map")
        }

        fn visit_map<A: serde::de::MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
            Ok(Self(map.next_entry::<&str, i32>()?.unwrap().1))
        }
    }

    let hours: Vec<Hour> = demo().open("weather")?.deserialize(&Selection::all().rows(2..4))?;
    assert_eq!(hours, [Hour(0), Hour(1)]);
    Ok(())
}

#[test]
fn a_float_never_takes_a_time() {
    let times = arrow::TimestampMicrosecondArray::from(vec![1_700_000_000_250_000]);
    assert!(values::<f64>(times.clone()).unwrap_err().contains("expected float64"));
    assert_eq!(values::<i64>(times), Ok(vec![1_700_000_000_250_000]));
}

#[test]
fn the_last_day_of_the_calendar_is_text() -> Result<()> {
    assert_eq!(
        values::<String>(arrow::Date32Array::from(vec![2_932_896])).unwrap(),
        ["9999-12-31"]
    );
    let dtype = DType::DateTime(sourcebook::TimeBase::Second.into());
    let stored = Array::from_rows(dtype, &["9999-12-31T23:59:59", "1970-01-01T02:00:00+02:00"])?;
    assert_eq!(stored.deserialize::<String>()?, ["9999-12-31T23:59:59", "1970-01-01T00:00:00"]);
    Ok(())
}

#[test]
fn any_decimal_gives_its_nearest_float() {
    let one = 10i128.pow(18);
    let decimals = arrow::Decimal128Array::from(vec![one + 1, one - 1, one * 10i128.pow(19) * 3]);
    let decimals = decimals.with_precision_and_scale(38, 18).unwrap();
    assert_eq!(values::<f64>(decimals.clone()), Ok(vec![1.0, 1.0, 3e19]));
    assert!(values::<i64>(decimals).unwrap_err().contains("1.000000000000000001 does not fit"));
}

#[test]
fn half_floats_and_complex_numbers_go_both_ways() -> Result<()> {
    use sourcebook::half::f16;
    use sourcebook::num_complex::Complex64;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Wave {
        gain: f16,
        phase: Complex64,
    }
    let fields = [Field::new("gain", DType::Float16, 0), Field::new("phase", DType::Complex128, 0)];
    let waves = [Wave { gain: f16::from_f32(0.1), phase: Complex64::new(1.5, -2.0) }];
    let stored = Array::from_rows(DType::Record(Record::packed(fields)?), &waves)?;
    assert_eq!(sourcebook::Data::from(stored).deserialize::<Wave>()?, waves);
    Ok(())
}

#[test]
fn a_field_whose_column_is_not_selected_is_an_error() -> Result<()> {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Partial {
        hour: i32,
        humidity: Option<u8>,
    }
    let weather = demo().open("weather")?;
    let error = weather.deserialize::<Partial>(&Selection::all().columns(["hour"])).unwrap_err();
    assert!(error.to_string().contains("'humidity', which is not selected"), "{error}");
    Ok(())
}
