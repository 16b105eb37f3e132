//! Arrays as `ndarray` arrays and vectors, and casts.

use proptest::prelude::*;
use sourcebook::half::f16;
use sourcebook::ndarray::{Array0, Array2, Array3, ArrayD, ArrayView2, array, s};
use sourcebook::num_complex::{Complex32, Complex64};
use sourcebook::{Array, DType, Element, ErrorKind, Result};

use crate::demo;

fn cast<Old: Element, New: Element>(value: Old) -> Option<New> {
    let cast = Array::from_vec(&[], vec![value]).unwrap().cast::<New>().ok()?;
    Some(cast.into_vec().unwrap()[0])
}

#[test]
fn a_read_becomes_an_ndarray_in_the_same_memory() -> Result<()> {
    let folder = tempfile::tempdir()?;
    // One size is below that of a huge page, and one above.
    for rows in [3, 3000] {
        let path = folder.path().join(format!("{rows}.npy"));
        let written = Array2::from_shape_fn((rows, 701), |(row, column)| (row * column) as f32);
        ndarray_npy::write_npy(&path, &written).unwrap();
        let read = sourcebook::open(&path)?.read()?.into_array()?;
        let address = read.as_bytes().as_ptr();
        let owned: Array2<f32> = read.into_ndarray()?;
        assert_eq!(owned.as_ptr().cast(), address);
        assert_eq!(owned, written);
    }
    Ok(())
}

#[test]
fn every_element_type_moves_both_ways_without_a_copy() {
    fn check<T: Element + PartialEq + std::fmt::Debug>(values: [T; 3]) {
        let read = Array::from_slice(&[3], &values).unwrap().clone();
        let address = read.as_bytes().as_ptr();
        let mut vector = Vec::<T>::try_from(read).unwrap();
        assert_eq!(vector, values);
        assert_eq!(vector.as_ptr().cast(), address);

        // The allocator must accept the memory as the vector's own.
        vector.extend(values);
        let address = vector.as_ptr().cast();
        let array = Array::try_from(vector).unwrap();
        assert_eq!(array.as_bytes().as_ptr(), address);
        assert_eq!(array.into_vec::<T>().unwrap(), [values, values].concat());
        assert_eq!(Array::zeros(T::DTYPE, &[0, 2]).unwrap().into_vec::<T>().unwrap(), []);
    }
    check([true, false, true]);
    check([1i8, -2, 3]);
    check([1u16, 2, 3]);
    check([f16::ONE, f16::MAX, f16::ZERO]);
    check([1f32, 2.0, 3.0]);
    check([1i64, i64::MIN, 3]);
    check([Complex32::I, Complex32::ONE, Complex32::ZERO]);
    check([Complex64::I, Complex64::ONE, Complex64::ZERO]);
}

#[test]
fn any_byte_but_zero_is_true_and_a_time_is_a_count() -> Result<()> {
    let flags = Array::from_bytes(DType::Bool, &[3], &[0, 1, 7])?;
    assert_eq!(flags.into_vec::<bool>()?, [false, true, true]);
    let time = Array::from_bytes("datetime64[s]".parse()?, &[], &60i64.to_ne_bytes())?;
    assert_eq!(Array0::<i64>::try_from(time)?.into_scalar(), 60);
    Ok(())
}

#[test]
fn an_ndarray_of_any_layout_keeps_its_values() -> Result<()> {
    let whole = array![[1, 2, 3], [4, 5, 6], [7, 8, 9]];
    let layouts = [
        whole.clone(),
        whole.clone().reversed_axes(),
        whole.clone().slice_move(s![1..2, ..]),
        whole.clone().slice_move(s![..;-1, ..;2]),
        whole.slice_move(s![2..2, ..]),
    ];
    for layout in layouts {
        let array = Array::try_from(layout.clone())?;
        assert_eq!(ArrayView2::<i32>::try_from(&array)?, layout);
        assert_eq!(ArrayD::<i32>::try_from(array)?, layout.into_dyn());
    }
    Ok(())
}

#[test]
fn a_wrong_type_or_number_of_axes_names_both() -> Result<()> {
    let scans = demo().open("scans")?.read()?.into_array()?;
    let error = Array3::<f64>::try_from(scans.clone()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    assert_eq!(error.to_string(), "the array holds float32, not float64");
    assert_eq!(
        Array2::<f64>::try_from(scans).unwrap_err().to_string(),
        "the array holds float32 on 3 axes, of shape (3, 40, 4), not float64 on 2 axes"
    );
    assert!(Array::from_vec(&[2, 2], vec![0u8; 3]).is_err());
    Ok(())
}

#[test]
fn a_cast_refuses_what_would_change_a_value() {
    assert_eq!(cast(255i64), Some(255u8));
    assert_eq!(cast::<_, u8>(-1i8), None);
    assert_eq!(cast::<_, i64>(u64::MAX), None);
    assert_eq!(cast(-3.0f32), Some(-3i16));
    for not_whole in [0.5, f64::NAN, f64::INFINITY, 2f64.powi(63)] {
        assert_eq!(cast::<_, i64>(not_whole), None);
    }
    assert_eq!(cast(i64::MIN), Some(-(2f32.powi(63))));
    assert_eq!(cast::<_, f32>((1 << 24) + 1), None);
    assert_eq!(cast::<_, f16>(1 << 16), None);
    assert_eq!(cast(0.1f64), Some(0.1f32));
    assert_eq!(cast::<_, f32>(1e300), None);
    assert_eq!(cast(f64::NEG_INFINITY), Some(f32::NEG_INFINITY));
    assert!(cast::<_, f32>(f64::NAN).is_some_and(f32::is_nan));
    assert_eq!(cast(true), Some(1.0f64));
    assert_eq!(cast::<_, bool>(2u8), None);
    assert_eq!(cast(2u8), Some(Complex32::new(2.0, 0.0)));
    assert_eq!(cast(Complex64::new(2.0, -0.0)), Some(2u8));
    assert_eq!(cast::<_, f64>(Complex64::I), None);
}

#[test]
fn a_failed_cast_names_the_first_value_and_its_index() -> Result<()> {
    let mut values = vec![0i16; 3 << 20];
    values[(1 << 20) + 5] = -7;
    values[2 << 20] = -8;
    let error = Array::from_vec(&[3, 1 << 20], values)?.cast::<u8>().unwrap_err();
    assert_eq!(error.to_string(), "the int16 value -7 at [1, 5] does not fit uint8");
    let error = Array::zeros(DType::Bytes(4), &[1])?.cast::<u8>().unwrap_err();
    assert_eq!(error.to_string(), "an array of |S4 cannot be cast to uint8");
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn an_integer_is_cast_exactly_when_it_keeps_its_value(bits: i64, down in 0..64u32, up in 0..40u32) {
        let value = bits >> down << up;
        prop_assert_eq!(cast(value), i32::try_from(value).ok());
        let rounded = value as f32;
        prop_assert_eq!(cast(value), (rounded as i128 == value.into()).then_some(rounded));
    }
}

#[test]
fn a_cast_to_half_floats_rounds_once() -> sourcebook::Result<()> {
    use sourcebook::half::f16;

    // The tie between 1 and the next half float, and its two neighbours.
    let tie = 1.0 + 2f64.powi(-11);
    let array = Array::from_vec(&[4], vec![tie.next_down(), tie, tie.next_up(), -tie.next_up()])?;
    let rounded =
        Vec::from_iter(array.cast::<f16>()?.into_vec::<f16>()?.into_iter().map(f64::from));
    assert_eq!(rounded, [1.0, 1.0, 1.0009765625, -1.0009765625]);
    Ok(())
}
