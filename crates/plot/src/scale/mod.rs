//! Maps values to positions along an axis, and chooses the ticks that label it.

mod numbers;
mod time;

pub(crate) use self::numbers::{Tick, brief};
use self::numbers::{exact, multiples, powers};
pub(crate) use self::time::{time_format, time_label};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Number,
    Integer,
    Log,
    /// Seconds since 1970.
    Time,
}

#[derive(Clone, Copy)]
pub(crate) struct Scale {
    pub(crate) least: f64,
    pub(crate) most: f64,
    unit: Unit,
}

pub(crate) fn bounds(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    let widen = |(least, most): (f64, f64), value: f64| {
        (if value < least { value } else { least }, if value > most { value } else { most })
    };
    Some(values.fold((f64::INFINITY, f64::NEG_INFINITY), widen))
        .filter(|(least, most)| least <= most)
}

impl Scale {
    pub(crate) fn new((least, most): (f64, f64), unit: Unit) -> Self {
        Self { least, most, unit }
    }

    /// The position of a value, from 0 at the least to 1 at the most. If those are equal it is 0.5.
    pub(crate) fn place(&self, value: f64) -> f32 {
        // The values are halved so that their difference cannot overflow.
        let straight =
            |value: f64| if self.unit == Unit::Log { value.log10() } else { value / 2.0 };
        let start = straight(self.least);
        let end = straight(self.most);
        if start < end {
            ((straight(value) - start) / (end - start)).clamp(0.0, 1.0) as f32
        } else {
            0.5
        }
    }

    /// Labels for the least and the greatest value, with enough digits to tell them apart.
    pub(crate) fn end_labels(&self) -> [String; 2] {
        let Self { least, most, unit } = *self;
        [least, most].map(match unit {
            Unit::Time => time::exact,
            _ if least == most || brief(least) != brief(most) => brief,
            _ => exact,
        })
    }

    /// Round values within the bounds: about `count` of them or fewer, and two if they differ.
    pub(crate) fn ticks(&self, count: usize) -> Vec<Tick> {
        let Self { least, most, unit } = *self;
        let found = (count.max(2)..count.max(2) + 4).map(|count| match unit {
            Unit::Log if most / least >= 10.0 => powers(least, most, count),
            Unit::Time => time::ticks(least, most, count),
            Unit::Integer => multiples(least, most, count, 1.0),
            _ => multiples(least, most, count, 0.0),
        });
        found.into_iter().find(|ticks| ticks.len() >= 2).unwrap_or_else(|| {
            let mut ends = Vec::from_iter([least, most].into_iter().zip(self.end_labels()));
            ends.dedup_by_key(|end| end.0);
            ends
        })
    }

    /// The most ticks whose labels stay `gap` apart on an axis of this length.
    pub(crate) fn ticks_fitting(
        &self,
        length: f32,
        gap: f32,
        width_of: impl Fn(&str) -> f32,
    ) -> Vec<Tick> {
        let fit = |ticks: &Vec<Tick>| {
            ticks.windows(2).all(|pair| {
                let room = (self.place(pair[1].0) - self.place(pair[0].0)) * length;
                room >= gap + (width_of(&pair[0].1) + width_of(&pair[1].1)) / 2.0
            })
        };
        let roomy = (2..=12).rev().map(|count| self.ticks(count)).find(fit);
        roomy.unwrap_or_else(|| self.ticks(2).into_iter().take(1).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(bounds: (f64, f64), unit: Unit, count: usize) -> String {
        Vec::from_iter(Scale::new(bounds, unit).ticks(count).into_iter().map(|tick| tick.1))
            .join("|")
    }

    #[test]
    fn ticks_are_round_and_say_their_own_value() {
        assert_eq!(labels((-0.13, 0.3), Unit::Number, 5), "-0.1|0|0.1|0.2|0.3");
        assert_eq!(labels((0.0, 2.9), Unit::Integer, 10), "0|1|2");
        assert_eq!(labels((1e-7, 4e-7), Unit::Number, 3), "1e-7|2e-7|3e-7|4e-7");
        assert_eq!(
            labels((1.7e9, 1.7e9 + 20.0), Unit::Number, 2),
            "1.7e9|1.70000001e9|1.70000002e9"
        );
        assert_eq!(labels((0.03, 2.0), Unit::Log, 6), "0.05|0.1|0.2|0.5|1|2");
        assert_eq!(labels((3e-7, 20.0), Unit::Log, 4), "1e-6|0.0001|0.01|1");
        assert_eq!(labels((7.0, 7.0), Unit::Number, 4), "7");
        assert_eq!(labels((0.0, 86_400.0 * 70.0), Unit::Time, 4), "1970-01|1970-02|1970-03");
        assert_eq!(
            labels((-1.0, 7200.0), Unit::Time, 3),
            "1970-01-01 00:00|1970-01-01 01:00|1970-01-01 02:00"
        );
    }

    #[test]
    fn any_bounds_give_a_few_ticks_in_order() {
        let ends =
            [f64::MIN, -1e18, -1.0, 0.0, 5e-324, 1e-300, 1.0, 1.0 + f64::EPSILON, 8e12, f64::MAX];
        for (least, most) in ends.iter().flat_map(|a| ends.map(|b| (*a, b))).filter(|(a, b)| a <= b)
        {
            for unit in [Unit::Number, Unit::Integer, Unit::Time, Unit::Log] {
                if unit != Unit::Log || least > 0.0 {
                    let scale = Scale::new((least, most), unit);
                    let places =
                        Vec::from_iter(scale.ticks(6).iter().map(|tick| scale.place(tick.0)));
                    assert!(
                        (1..=12).contains(&places.len()) && places.is_sorted(),
                        "{least} {most} {unit:?}"
                    );
                }
            }
        }
    }
}
