//! A plugin with only the two required methods gains everything else, and a faulty one is caught.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sourcebook::arrow_array::{ArrayRef, RecordBatch, StringArray, UInt32Array};
use sourcebook::export::Export;
use sourcebook::plugin::{DataSource, Partitioning};
use sourcebook::{Array, DType, Data, ErrorKind, Result, Schema, Selection, Source, conformance};

#[derive(Clone, Copy, Debug)]
enum Form {
    Array,
    Table,
    UncountedTable,
}

/// The numbers from 0, in partitions of the given lengths.
struct Counting {
    schema: Schema,
    lengths: Vec<usize>,
    reads: Arc<AtomicUsize>,
}

fn batch(numbers: Range<u32>) -> RecordBatch {
    let text: ArrayRef =
        Arc::new(StringArray::from_iter_values(numbers.clone().map(|n| n.to_string())));
    let numbers: ArrayRef = Arc::new(UInt32Array::from_iter_values(numbers));
    RecordBatch::try_from_iter([("n", numbers), ("text", text)]).unwrap()
}

impl Counting {
    fn new(form: Form, lengths: Vec<usize>) -> Self {
        let parts = Partitioning::parts(lengths.clone());
        let columns = batch(0..0).schema();
        let schema = match form {
            Form::Array => Schema::array(DType::UInt32, vec![lengths.iter().sum()], parts),
            Form::Table => Schema::table(columns, parts),
            Form::UncountedTable => Schema::table(columns, Partitioning::uncounted(lengths.len())),
        };
        Self { schema: schema.unwrap(), lengths, reads: Arc::default() }
    }
}

impl DataSource for Counting {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read_partition(&self, index: usize) -> Result<Data> {
        self.reads.fetch_add(1, Relaxed);
        let first = self.lengths[..index].iter().sum::<usize>() as u32;
        let numbers = first..first + self.lengths[index] as u32;
        Ok(match self.schema.dtype() {
            Some(_) => Array::from_slice(&[numbers.len()], &Vec::from_iter(numbers))?.into(),
            None => batch(numbers).into(),
        })
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn two_methods_are_enough_to_conform(
        form in prop::sample::select(&[Form::Array, Form::Table, Form::UncountedTable]),
        lengths in prop::collection::vec(0..9usize, 0..7),
    ) {
        let total = lengths.iter().sum::<usize>();
        let source = Source::new(Counting::new(form, lengths));
        prop_assert_eq!(source.read().unwrap().num_rows(), total);
        conformance::check(&source).unwrap();
    }
}

#[test]
fn large_partitions_are_read_once_and_only_when_they_are_needed() {
    let plugin = Counting::new(Form::Array, vec![5 << 20; 3]);
    let reads = plugin.reads.clone();
    let source = Source::new(plugin);
    assert_eq!(reads.load(Relaxed), 0);
    source.read().unwrap();
    assert_eq!(reads.swap(0, Relaxed), 3);
    for mut blocks in [source.partitions(), source.stream(&Selection::all()).unwrap()] {
        blocks.next().unwrap().unwrap();
        assert_eq!(reads.load(Relaxed), 1);
        assert_eq!(blocks.count(), 2);
        assert_eq!(reads.swap(0, Relaxed), 3);
    }
}

#[test]
fn a_table_of_unknown_length_exports_as_records() {
    let source = Source::new(Counting::new(Form::UncountedTable, vec![9, 0, 3]));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.npy");
    assert_eq!(Export::new(&source).to_file(&path).unwrap().rows, 12);
    let written = sourcebook::open(path).unwrap().read().unwrap().into_table().unwrap();
    assert_eq!(written.to_batch().unwrap().columns(), batch(0..12).columns());
}

#[test]
fn a_partition_that_disagrees_with_the_schema_is_an_error() {
    for form in [Form::Array, Form::Table] {
        let source =
            Source::new(Counting { lengths: vec![2, 2], ..Counting::new(form, vec![2, 3]) });
        assert_eq!(source.read().unwrap_err().kind(), ErrorKind::Internal);
    }
}

#[test]
fn the_suite_catches_a_range_read_that_ignores_its_start() {
    struct Careless(Counting);

    impl DataSource for Careless {
        fn schema(&self) -> &Schema {
            self.0.schema()
        }

        fn read_partition(&self, index: usize) -> Result<Data> {
            self.0.read_partition(index)
        }

        fn read_elements(&self, elements: Range<usize>, out: &mut [u8]) -> Result<()> {
            self.0.read_elements(0..elements.len(), out)
        }
    }

    let fault = conformance::check(&Source::new(Careless(Counting::new(Form::Array, vec![9]))));
    assert!(fault.unwrap_err().to_string().contains("differs from that slice of the whole"));
}
