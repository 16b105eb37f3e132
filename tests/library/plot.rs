//! Heat maps of slices, from a plugin whose array has named axes.

use sourcebook::ndarray::{Array3, s};
use sourcebook::plot::Plot;
use sourcebook::plugin::{DataSource, Partitioning};
use sourcebook::{Array, DType, Data, ErrorKind, Result, Schema, Selection, Source};

struct Cube(Schema);

fn values() -> Array3<f64> {
    Array3::from_shape_fn((4, 5, 6), |(time, y, x)| (100 * time + 10 * y + x) as f64)
}

impl DataSource for Cube {
    fn schema(&self) -> &Schema {
        &self.0
    }

    fn read_partition(&self, _: usize) -> Result<Data> {
        Array::from_slice(&[4, 5, 6], values().as_slice().unwrap()).map(Data::from)
    }
}

fn cube() -> Source {
    let schema = Schema::array(DType::Float64, vec![4, 5, 6], Partitioning::parts([4])).unwrap();
    Source::new(Cube(schema.with_dims(["time", "lat", ""].map(String::from).into()).unwrap()))
}

#[test]
fn a_plane_is_a_heat_map_with_the_names_and_indices_of_its_axes() {
    let plane = s![2, 1..;2, ..;-1];
    let expected = Vec::from_iter(values().slice(plane).outer_iter().map(|row| row.to_vec()));
    let view = cube().sliced(plane).unwrap();
    for plot in [Plot::new(&cube()).slice(plane), Plot::new(&view).heat_map(true)] {
        let figure = plot.draw().unwrap();
        let map = figure.heat_map().unwrap();
        assert_eq!(map.values(), expected);
        assert_eq!((map.y().name(), map.y().indices()), ("lat", vec![1, 3]));
        assert_eq!((map.x().name(), map.x().indices()), ("axis 2", vec![5, 4, 3, 2, 1, 0]));
        assert!(figure.to_svg().unwrap().contains(">lat</text>"));
    }
}

#[test]
fn a_line_through_the_array_is_a_curve_along_its_axis() {
    let figure = Plot::new(&cube()).slice(s![2.., 1, 5]).draw().unwrap();
    assert_eq!(figure.x_name(), Some("time"));
    assert_eq!(figure.curves()[0].points, [(2.0, 215.0), (3.0, 315.0)]);

    let curves = Plot::new(&cube()).slice(s![0, .., ..]).heat_map(false).draw().unwrap();
    assert_eq!(curves.curves().len(), 6);
}

#[test]
fn positions_are_chosen_in_one_place() {
    let sliced_selection = Plot::new(&cube()).selection(Selection::all().slice(s![0, .., ..]));
    let both = Plot::new(&cube()).slice(s![0, .., ..]).selection(Selection::all().rows(1..));
    for plot in [sliced_selection, both] {
        assert_eq!(plot.draw().unwrap_err().kind(), ErrorKind::InvalidArgument);
    }
}
