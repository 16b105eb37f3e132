//! pandas' stores, in the `fixed` and the `table` format.

use std::sync::Arc;

use sourcebook::Result;
use sourcebook::arrow_array::cast::AsArray;
use sourcebook::arrow_array::types::{Float64Type, Int32Type, Int64Type};
use sourcebook::arrow_array::{
    Array, ArrayRef, BooleanArray, DurationSecondArray, Int64Array, RecordBatch,
    TimestampSecondArray,
};

use super::{config, fixture, open};

fn read(key: &str) -> Result<RecordBatch> {
    open(&fixture("pandas.h5"), key)?.read()?.into_table()?.to_batch()
}

fn names(batch: &RecordBatch) -> Vec<&str> {
    batch.schema_ref().fields().iter().map(|field| field.name().as_str()).collect()
}

/// Pickled strings have offsets of 64 bits, and others of 32.
fn texts(column: &ArrayRef) -> Vec<Option<&str>> {
    match column.as_string_opt::<i32>() {
        Some(texts) => texts.iter().collect(),
        None => column.as_string::<i64>().iter().collect(),
    }
}

#[test]
fn a_frame_has_its_index_and_then_its_columns() -> Result<()> {
    // Noon on 1 March and half past midnight on 1 July 2024, in Paris.
    let times = TimestampSecondArray::from(vec![Some(1_709_290_800), None, Some(1_719_786_600)]);
    let expected: [(&str, ArrayRef); 5] = [
        ("id", Arc::new(Int64Array::from(vec![10, 20, 30]))),
        ("count", Arc::new(Int64Array::from(vec![3, -1, 1 << 40]))),
        ("flag", Arc::new(BooleanArray::from(vec![true, false, true]))),
        ("time", Arc::new(times.with_timezone("Europe/Paris"))),
        ("wait", Arc::new(DurationSecondArray::from(vec![Some(1), Some(90), None]))),
    ];
    for key in ["frame_fixed", "frame_table"] {
        let frame = read(key)?;
        assert_eq!(names(&frame), ["id", "count", "ratio", "flag", "name", "time", "wait"]);
        for (name, column) in &expected {
            assert_eq!(frame[*name].to_data(), column.to_data(), "{key}, {name}");
        }
        assert_eq!(texts(&frame["name"]), [Some("é"), None, Some("plain")], "{key}");
        let ratios = frame["ratio"].as_primitive::<Float64Type>().values();
        assert!(matches!(ratios[..], [0.5, missing, -2.25] if missing.is_nan()), "{key}");
    }
    Ok(())
}

#[test]
fn each_level_of_an_index_is_a_column() -> Result<()> {
    for key in ["series_fixed", "series_table"] {
        let series = read(key)?;
        assert_eq!(names(&series), ["letter", "number", "value"], "{key}");
        assert_eq!(texts(&series["letter"]), ["a", "a", "b"].map(Some), "{key}");
        assert_eq!(series["number"].as_primitive::<Int64Type>().values(), &[1, 2, 1], "{key}");
        assert_eq!(
            series["value"].as_primitive::<Float64Type>().values(),
            &[1.5, 2.5, 3.5],
            "{key}"
        );
    }
    Ok(())
}

#[test]
fn categories_become_a_dictionary() -> Result<()> {
    let frame = read("categories")?;
    let sizes = frame["size"].as_dictionary::<Int32Type>();
    assert_eq!(texts(sizes.values()), ["small", "large"].map(Some));
    assert_eq!(Vec::from_iter(sizes.keys()), [Some(0), None, Some(1)]);
    Ok(())
}

#[test]
fn a_condition_on_an_indexed_data_column_selects_its_rows() -> Result<()> {
    let config = config(&fixture("pandas.h5"), "frame_table").arg("where", "count > 0");
    let found = sourcebook::registry().open(&config)?.read()?.into_table()?.to_batch()?;
    assert_eq!(found["id"].as_primitive::<Int64Type>().values(), &[10, 30]);
    Ok(())
}
