use crate::colour::Rgb;
use crate::scale;

/// One column, thinned to the first, least, greatest and last value of each narrow range of x.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Curve {
    /// Its name in the legend: that of the column, followed by any group in parentheses.
    pub name: String,
    /// The column's name.
    pub column: String,
    /// In a comparison, the source, file or group of rows that it shows.
    pub group: Option<String>,
    /// `(x, y)` in order of x, where a time is in seconds since 1970. A y of NaN is a gap in the line.
    pub points: Vec<(f64, f64)>,
    /// How many values cannot be drawn: NaN, infinity, and on a logarithmic axis zero or less.
    pub not_drawn: usize,
    /// An x in each range that has such a value.
    pub(super) marks: Vec<f64>,
    pub(super) colour: Rgb,
}

impl Curve {
    pub(super) fn put_in_group(&mut self, group: &str) {
        self.name = format!("{} ({group})", self.column);
        self.group = Some(group.to_owned());
    }

    pub(super) fn values(&self) -> impl DoubleEndedIterator<Item = f64> + Clone {
        self.points.iter().map(|point| point.1).filter(|y| !y.is_nan())
    }

    /// The runs of points between gaps.
    pub(super) fn runs(&self) -> impl Iterator<Item = &[(f64, f64)]> {
        self.points.split(|point| point.1.is_nan()).filter(|run| !run.is_empty())
    }

    pub(super) fn summary(&self) -> String {
        let (Some((least, most)), Some(last)) =
            (scale::bounds(self.values()), self.values().next_back())
        else {
            return "no value to draw".into();
        };
        let [least, most, last] = [least, most, last].map(scale::brief);
        format!("min {least}, max {most}, last {last}")
    }
}
