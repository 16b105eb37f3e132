//! Random access to the samples.

use std::collections::BTreeMap;
use std::io::Write;
use std::iter::repeat_n;
use std::path::Path;

use sourcebook_core::plugin::{NewFile, Samples, parallel};
use sourcebook_core::{Error, ErrorKind, Result, Sample};

use super::state::TarImages;
use crate::columns::NO_LABEL;
use crate::files;
use crate::record::Record;
use crate::rows::Part;
use crate::scan::names;
use crate::tar_file::Ranges;

impl TarImages {
    fn label(&self, part: &Part, record: &Record<'_>) -> i64 {
        self.rows.class(part, record).map_or(NO_LABEL, |class| class.label)
    }

    /// A sample whose image buffer is allocated, but not yet read.
    fn empty_sample(&self, part: &Part, record: &Record<'_>) -> Result<Sample> {
        let len = self.tars[part.tar].size_of(record.image())?;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(len).map_err(|_| {
            Error::new(ErrorKind::OutOfMemory, format!("'{}' does not fit in memory", record.name))
        })?;
        bytes.resize(len, 0);
        Ok(Sample::new(bytes, self.label(part, record)))
    }
}

impl Samples for TarImages {
    fn classes(&self) -> &[String] {
        &self.rows.classes.names
    }

    fn labels(&self) -> Vec<i64> {
        let mut labels = Vec::with_capacity(self.rows.len());
        for part in &self.rows.parts {
            let label_at = |index_in_part| {
                self.rows.record(part, index_in_part).map(|record| self.label(part, &record))
            };
            match &part.class {
                Some(class) => labels.extend(repeat_n(class.label, part.len())),
                None => labels.extend((0..part.len()).map(|at| label_at(at).unwrap_or(NO_LABEL))),
            }
        }
        labels
    }

    fn sample(&self, index: usize) -> Result<Sample> {
        let (part, record) = self.rows.get(index)?;
        let mut sample = self.empty_sample(part, &record)?;
        self.read_sample_into(index, &mut sample.bytes)?;
        Ok(sample)
    }

    fn sample_len(&self, index: usize) -> Result<Option<usize>> {
        let (part, record) = self.rows.get(index)?;
        self.tars[part.tar].size_of(record.image()).map(Some)
    }

    fn read_sample_into(&self, index: usize, out: &mut [u8]) -> Result<i64> {
        let (part, record) = self.rows.get(index)?;
        let label = self.label(part, &record);
        let image = record.image();
        if out.len() as u64 != image.size {
            return Err(Error::invalid_argument(format!("the sample takes {} bytes", image.size)));
        }
        self.tars[part.tar].read(&[record], &mut [(image.offset, out)])?;
        Ok(label)
    }

    fn read_samples(&self, indices: &[usize]) -> Result<Vec<Sample>> {
        let found: Vec<_> = indices.iter().map(|row| self.rows.get(*row)).collect::<Result<_>>()?;
        let empty = found.iter().map(|(part, record)| self.empty_sample(part, record));
        let mut samples = empty.collect::<Result<Vec<_>>>()?;
        let mut by_tar = BTreeMap::<_, (Vec<_>, Ranges<'_>)>::new();
        for ((part, record), sample) in found.into_iter().zip(&mut samples) {
            let (records, ranges) = by_tar.entry(part.tar).or_default();
            ranges.push((record.image().offset, &mut sample.bytes));
            records.push(record);
        }
        parallel::map_io(self.is_remote, by_tar, |(tar, (records, mut ranges))| {
            self.tars[tar].read(&records, &mut ranges)
        })?;
        Ok(samples)
    }

    fn place(&self, index: usize) -> String {
        let Ok((part, record)) = self.rows.get(index) else { return format!("sample {index}") };
        let member = names::join(&self.rows.run(part).inner_tar, record.name);
        format!("{}, member '{member}'", self.tars[part.tar].file)
    }

    fn skips_broken(&self) -> bool {
        self.skips_broken
    }

    fn write_index(&self, to: &Path) -> Result<()> {
        let write = || {
            if files::is_tar(&to.into()) {
                return Err(Error::invalid_argument("an index cannot take the name of a tar"));
            }
            let file = NewFile::create(to)?;
            file.file().write_all(self.rows.index.as_bytes())?;
            file.commit()
        };
        write().map_err(|error| error.in_file(to.display()))
    }
}
