use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};

use super::Predicate;

fn batch() -> RecordBatch {
    let columns: [(_, ArrayRef); 3] = [
        ("n", Arc::new(Int64Array::from(vec![Some(1), None, Some(-7), Some(4)]))),
        ("x", Arc::new(Float64Array::from(vec![0.5, 2.0, f64::NAN, -1.0]))),
        ("a b", Arc::new(StringArray::from(vec![Some("é"), Some(""), None, Some("b")]))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

fn matches(condition: &str) -> crate::Result<Vec<usize>> {
    let batch = batch();
    let predicate = Predicate::new(condition, batch.schema_ref())?;
    let found =
        predicate.evaluate(batch.project(predicate.columns())?.columns(), batch.num_rows())?;
    Ok(found.values().set_indices().collect())
}

#[test]
fn conditions_select_these_rows() {
    let cases: [(&str, &[usize]); 14] = [
        ("n > 0 & x > 0", &[0]),
        ("n & 1 == 1", &[0, 2]),
        ("-2 ** 2 < n <= 2 ** 3 ** 0", &[0]),
        ("n % 3 == 2 or n // 3 == 1", &[2, 3]),
        ("n != 1", &[1, 2, 3]),
        ("~(x < 1)", &[1, 2]),
        ("not n > 0 and x > 0", &[1]),
        ("isnan(x) | (n == None)", &[1, 2]),
        ("n in (1, 2, 3, 4.0, 5, 6, 7, 8, nan, 2**70)", &[0, 3]),
        ("n not in []", &[0, 1, 2, 3]),
        (r"`a b` in ['\xe9', b'', None]", &[0, 1, 2]),
        ("'b' <= `a b`", &[0, 3]),
        ("n < 10 ** 100", &[0, 2, 3]),
        ("1 > 2", &[]),
    ];
    for (condition, expected) in cases {
        assert_eq!(matches(condition).unwrap(), expected, "{condition}");
    }
}

#[test]
fn long_conditions_work_and_deep_ones_are_refused() {
    let long = Vec::from_iter((4..5000).map(|n| format!("(n == {n})"))).join(" | ");
    assert_eq!(matches(&long).unwrap(), [3]);
    assert_eq!(matches(&format!("{}n > 3{}", "(".repeat(90), ")".repeat(90))).unwrap(), [3]);
    assert_eq!(matches(&format!("n{} > 183", " + 1".repeat(180))).unwrap(), [3]);
    for deep in [
        "(".repeat(9999),
        "-".repeat(9999),
        "n + ".repeat(9999),
        "n ** ".repeat(9999),
        "n > 1 | n > 1 ^ ".repeat(9999),
    ] {
        assert!(
            matches(&format!("{deep} n > 0")).unwrap_err().to_string().contains("nests more than")
        );
    }
}

#[test]
fn any_row_of_tokens_gives_an_answer_or_an_error() {
    let words = "n x `a b` 0 -1 2.5 9223372036854775807 'é' None True ( ) [ ] , + - * / // % ** << & | ^ ~ < == != in not and abs( isnan( 2024-01-01 \\ '";
    let words = Vec::from_iter(words.split(' '));
    let mut state = 1u64;
    let mut answers = 0;
    for round in 0..60_000 {
        let mut word = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            words[(state >> 33) as usize % words.len()]
        };
        let middle = Vec::from_iter((0..round % 6).map(|_| word())).join(" ");
        answers += usize::from(matches(&format!("n {middle} > 0")).is_ok());
    }
    assert!(answers > 10_000);
}

#[test]
fn bounds_on_one_column_make_one_interval() {
    let predicate =
        Predicate::new("(x > 1) & (n != 2) & (x <= 3) | (n == 5)", batch().schema_ref()).unwrap();
    let sorted: ArrayRef = Arc::new(Float64Array::from(vec![0.0, 1.0, 2.0, 3.0, 4.0, f64::NAN]));
    let lookup = |interval: &super::Interval| match interval.column() {
        1 => Ok(Some(vec![interval.span(&sorted)?])),
        _ => Ok(Some(vec![3..5, 8..9])),
    };
    assert_eq!(predicate.candidates(lookup).unwrap(), Some(vec![2..5, 8..9]));
}
