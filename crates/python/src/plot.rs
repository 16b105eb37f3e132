use std::path::PathBuf;

use pyo3::prelude::*;
use sourcebook::plot::{self, Curve, HeatMapAxis, Plot};

use crate::call::call;
use crate::slice::Indices;
use crate::source::{Part, Source};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options {
    slice: Option<Indices>,
    others: Vec<Py<Source>>,
    labels: Option<Vec<String>>,
    by: Option<String>,
    smooth: Option<usize>,
    x: Option<String>,
    log: bool,
    overlay: bool,
    heat_map: Option<bool>,
    images: Option<usize>,
    title: Option<String>,
    size: Option<(u32, u32)>,
}

/// A curve's name and points.
type Points = (String, Vec<(f64, f64)>);

/// The name of a heat map's axis, and the first index and coordinate of each cell along it.
type Axis<'a> = (&'a str, Vec<usize>, Option<Vec<f64>>);

#[pyclass(frozen, module = "sourcebook._native")]
pub(crate) struct Figure(plot::Figure);

#[pymethods]
impl Figure {
    /// Draws, and saves if there is a path.
    #[new]
    fn new(
        py: Python<'_>,
        source: &Source,
        part: Part,
        path: Option<PathBuf>,
        options: Options,
    ) -> PyResult<Self> {
        let Options {
            slice,
            others,
            labels,
            by,
            smooth,
            x,
            log,
            overlay,
            heat_map,
            images,
            title,
            size,
        } = options;
        let plot = Plot::new(&source.0).selection(part.into()).log(log).overlay(overlay);
        let plot = title.into_iter().fold(x.into_iter().fold(plot, Plot::x), Plot::title);
        let plot = others.iter().fold(plot, |plot, other| plot.compare(&other.get().0));
        let plot = labels.into_iter().fold(plot, Plot::labels);
        let plot = smooth.into_iter().fold(by.into_iter().fold(plot, Plot::by), Plot::smooth);
        let plot = images.into_iter().fold(plot, Plot::images);
        let plot = heat_map.into_iter().fold(plot, Plot::heat_map);
        let plot = size.into_iter().fold(plot, |plot, (width, height)| plot.size(width, height));
        let plot = slice.into_iter().fold(plot, |plot, Indices(slice)| plot.slice(slice));
        let draw = || path.map_or_else(|| plot.draw(), |path| plot.to_file(path));
        call(py, draw).map(Self)
    }

    fn notes(&self) -> Vec<String> {
        self.0.notes().to_vec()
    }

    fn x_name(&self) -> Option<&str> {
        self.0.x_name()
    }

    fn curves(&self) -> Vec<Points> {
        let pair = |curve: &Curve| (curve.name.clone(), curve.points.clone());
        self.0.curves().iter().map(pair).collect()
    }

    /// The cells row by row, the y axis and the x axis.
    fn heat_map(&self) -> Option<(Vec<Vec<f64>>, Axis<'_>, Axis<'_>)> {
        fn describe(axis: &HeatMapAxis) -> Axis<'_> {
            (axis.name(), axis.indices(), axis.coordinates())
        }
        self.0.heat_map().map(|map| (map.values(), describe(map.y()), describe(map.x())))
    }

    fn images(&self) -> Vec<(usize, &str)> {
        self.0.images()
    }

    fn text(&self, py: Python<'_>, width: usize, height: usize, colour: bool) -> PyResult<String> {
        call(py, || Ok(self.0.to_text(width, height, colour)))
    }

    fn svg(&self, py: Python<'_>) -> PyResult<String> {
        call(py, || self.0.to_svg())
    }

    fn png(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        call(py, || self.0.to_png())
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        call(py, || self.0.save(path))
    }
}
