//! `.npy` files against `ndarray-npy`: we read what it writes, and it reads what we export.

use std::fmt::Debug;
use std::fs;

use ndarray_npy::npy::header::Header;
use ndarray_npy::{ReadableElement, WritableElement, read_npy, write_npy};
use sourcebook::export::Export;
use sourcebook::ndarray::{ArrayD, Axis, Slice};
use sourcebook::{Element, Selection};

const SHAPES: [&[usize]; 6] = [&[], &[0], &[7], &[3, 0], &[5, 3], &[4, 3, 2]];

fn agrees<T>(element: fn(u32) -> T)
where
    T: Element + ReadableElement + WritableElement + Debug + PartialEq,
{
    let folder = tempfile::tempdir().unwrap();
    let theirs = folder.path().join("theirs.npy");
    let ours = folder.path().join("ours.npy");
    for shape in SHAPES {
        let count = shape.iter().product::<usize>() as u32;
        let values = (1..=count).map(|n| element(n.wrapping_mul(0x9E37_79B9))).collect();
        let c_order = ArrayD::from_shape_vec(shape, values).unwrap();
        let fortran_order = c_order.clone().reversed_axes();
        for expected in [c_order, fortran_order] {
            write_npy(&theirs, &expected).unwrap();
            let source = sourcebook::open(&theirs).unwrap();
            let found = source.read().unwrap().into_array().unwrap();
            assert_eq!(found.view::<T>().unwrap(), expected);

            Export::new(&source).to_file(&ours).unwrap();
            assert_eq!(read_npy::<_, ArrayD<T>>(&ours).unwrap(), expected);

            if count > 1 {
                Export::new(&source).selection(Selection::all().rows(1..)).to_file(&ours).unwrap();
                let rest = expected.slice_axis(Axis(0), Slice::from(1..));
                assert_eq!(read_npy::<_, ArrayD<T>>(&ours).unwrap(), rest);
            }
        }
    }
}

#[test]
fn every_shared_type_agrees_in_both_directions_and_orders() {
    agrees(|bits| bits % 3 == 0);
    agrees(|bits| bits as i8);
    agrees(|bits| bits as i16);
    agrees(|bits| bits as i32);
    agrees(|bits| i64::from(bits as i32) << 30);
    agrees(|bits| bits as u8);
    agrees(|bits| bits as u16);
    agrees(|bits| bits);
    agrees(|bits| u64::from(bits) << 31);
    agrees(|bits| bits as f32 / 7.0);
    agrees(|bits| f64::from(bits) / -7.0);
}

#[test]
fn a_table_is_exported_with_any_column_names_and_any_number_of_them() {
    let folder = tempfile::tempdir().unwrap();
    let table = folder.path().join("table.csv");
    let exported = folder.path().join("table.npy");
    for (extra_columns, version) in [(0, 1), (700, 2)] {
        let mut names = Vec::from_iter(["café", "日本😀", "it's\\", "a\0b"].map(String::from));
        names.extend((0..extra_columns).map(|number| format!("{number:x>90}")));
        fs::write(&table, format!("{}\n{}\n", names.join(","), vec!["1"; names.len()].join(",")))
            .unwrap();
        Export::new(&sourcebook::open(&table).unwrap()).to_file(&exported).unwrap();

        let bytes = fs::read(&exported).unwrap();
        let mut data = bytes.as_slice();
        let header = Header::from_reader(&mut data).unwrap();
        assert_eq!(bytes[6], version);
        assert_eq!(header.shape, [1]);
        assert_eq!(data, 1i64.to_ne_bytes().repeat(names.len()));
        let fields = header.type_descriptor.as_list().unwrap().iter();
        let in_theirs = fields.map(|field| field.as_tuple().unwrap()[0].as_string().unwrap());
        assert!(in_theirs.eq(&names));

        let array = sourcebook::open(&exported).unwrap().read().unwrap().into_array().unwrap();
        let in_ours = array.dtype().as_record().unwrap().fields().iter().map(|field| &field.name);
        assert!(in_ours.eq(&names));
    }
}
