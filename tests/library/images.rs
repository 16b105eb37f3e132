//! The loader, on the demo's images. Pillow judges the pixels in `tests/python`.

use proptest::prelude::*;
use sourcebook::vision::{Batch, Interpolation, Loader, Transform};
use sourcebook::{ErrorKind, Source, with_threads};

fn shapes() -> Source {
    sourcebook::open(concat!(env!("CARGO_MANIFEST_DIR"), "/catalogs/data/shapes")).unwrap()
}

fn all(loader: &Loader, source: &Source) -> Vec<Batch> {
    loader.batches(source).unwrap().map(Result::unwrap).collect()
}

#[test]
fn a_batch_holds_what_the_transform_makes_of_each_sample() {
    let shapes = shapes();
    let transform = Transform::new().resize(12).crop_to(8, 10);
    let batches = all(&Loader::new(16).transform(transform.clone()), &shapes);
    assert_eq!(Vec::from_iter(batches.iter().map(|batch| batch.rows.len())), [16, 16, 4]);
    for batch in batches {
        assert_eq!(batch.pixels.shape()[1..], [8, 10, 3]);
        let samples = shapes.samples(&batch.rows).unwrap();
        let labels = Vec::from_iter(samples.iter().map(|sample| sample.label));
        assert_eq!(batch.labels.as_slice::<i64>().unwrap(), labels);
        for (sample, pixels) in samples.iter().zip(batch.pixels.as_bytes().chunks(240)) {
            assert_eq!(transform.apply(&sample.bytes).unwrap().as_bytes(), pixels);
        }
    }
}

#[test]
fn training_batches_depend_on_neither_threads_nor_where_the_epoch_starts() {
    let loader = Loader::new(5).transform(Transform::new().crop(8).train(true)).shuffle(true);
    let pixels = |loader: &Loader, threads| {
        let batches = with_threads(threads, || all(loader, &shapes()));
        Vec::from_iter(batches.into_iter().map(|batch| (batch.rows, batch.pixels)))
    };
    let whole = pixels(&loader, 1);
    assert_eq!(pixels(&loader.clone().prefetch(0), 7), whole);
    assert_eq!(pixels(&loader.clone().start_batch(3), 2), whole[3..]);
    assert_ne!(pixels(&loader.epoch(1), 1), whole);
}

#[test]
fn a_closed_source_fails_each_later_batch() {
    let shapes = shapes();
    let mut batches = Loader::new(9).prefetch(0).batches(&shapes).unwrap();
    assert!(batches.next().unwrap().is_ok());
    shapes.close();
    let kinds = Vec::from_iter(batches.map(|batch| batch.unwrap_err().kind()));
    assert_eq!(kinds, [ErrorKind::Closed; 3]);
}

#[test]
fn columns_have_the_pixels_of_plain_batches_in_any_subset() {
    let shapes = shapes();
    let loader = Loader::new(5).transform(Transform::new().crop(8).train(true)).shuffle(true);
    let loader = loader.filter("label != 1").rank(0, 5).even(false);
    let plain = all(&loader, &shapes);
    assert_eq!(Vec::from_iter(plain.iter().map(|batch| batch.rows.len())), [5]);
    let mut columns = loader.columns(["label", "image"]).column_batches(&shapes).unwrap();
    let values = columns.next().unwrap().unwrap().values;
    assert_eq!(values.array("image").unwrap(), &plain[0].pixels);
    assert_eq!(values.array("label").unwrap(), &plain[0].labels);
    assert!(!plain[0].labels.as_slice::<i64>().unwrap().contains(&1));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(0), ..ProptestConfig::with_cases(100) })]

    #[test]
    fn any_crop_of_any_size_has_its_shape(
        (height, width) in (1..50u32, 1..50u32),
        (spare_height, spare_width) in (0..9u32, 0..9u32),
        filter in prop::sample::select(&[Interpolation::Bilinear, Interpolation::Bicubic]),
        train: bool,
        seed: u64,
    ) {
        let transform = Transform::new().resize_to(height + spare_height, width + spare_width);
        let transform = transform.crop_to(height, width).interpolation(filter).train(train);
        let pixels = transform.apply_seeded(&shapes().sample(0).unwrap().bytes, seed).unwrap();
        prop_assert_eq!(pixels.shape(), [height as usize, width as usize, 3]);
    }
}
