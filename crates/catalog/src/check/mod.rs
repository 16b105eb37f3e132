//! Opens every entry of a catalog, and compares it with a lock file.

mod lock;

use std::collections::HashSet;
use std::path::PathBuf;

use serde::Serialize;
use sourcebook_core::dataset::Dataset;
use sourcebook_core::plugin::{Opened, parallel};
use sourcebook_core::{Catalog, Error, ErrorKind, Mapping, Result};

use self::lock::{Entries, LockFile, LockedEntry};

/// What a [`Check`] does with the catalog's lock file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lock {
    /// Nothing.
    #[default]
    Ignore,
    /// Writes it, unless an entry fails.
    Write,
    /// Fails each entry whose files or schema differ from what it records.
    Verify,
}

/// The result for one entry. It serializes as `sourcebook check --json` prints it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The entry's name, with those of the catalogs around it.
    pub name: String,
    /// Whether it has no error.
    pub ok: bool,
    /// Why it does not open, or how it has drifted.
    pub error: Option<String>,
}

/// The result of opening every entry of a catalog, nested ones too, with its defaults.
///
/// ```
/// # let catalog = sourcebook::open_catalog("../../catalogs/demo.yaml")?;
/// use sourcebook::catalogs::{Check, Lock};
///
/// let check = Check::run(&catalog, Lock::Ignore)?;
/// assert!(check.is_ok());
/// assert_eq!(check.outcomes.len(), 4);
/// # Ok::<(), sourcebook::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Check {
    /// One for each source, and for each nested catalog that fails to open.
    pub outcomes: Vec<Outcome>,
    /// The lock file that was written or verified, if it is local.
    pub lock_file: Option<PathBuf>,
}

impl Check {
    /// Checks all entries, on all cores. An entry that fails is reported in its outcome, and does
    /// not make this call fail.
    ///
    /// # Errors
    ///
    /// Those of [`Catalog::walk`], and of reading or writing the lock file. Only a local catalog's lock
    /// file can be written, and any other is [`Unsupported`](ErrorKind::Unsupported).
    pub fn run(catalog: &Catalog, lock: Lock) -> Result<Self> {
        let file = (lock != Lock::Ignore).then(|| LockFile::beside(catalog)).transpose()?;
        if let (Some(file), Lock::Write) = (&file, lock) {
            // A lock file that cannot be written is refused before any file is hashed.
            file.path()?;
        }
        let recorded =
            file.as_ref().filter(|_| lock == Lock::Verify).map(LockFile::read).transpose()?;
        let catalog = &catalog.in_one_pass();
        let entries = catalog
            .walk()?
            .into_iter()
            .filter(|(entry, error)| !entry.is_catalog || error.is_some());
        let entries = entries.map(|(entry, error)| (entry.name, error));
        let opened = parallel::map(entries, |(name, error)| {
            match error.map_or_else(|| open_and_pin(catalog, &name, file.as_ref()), Err) {
                Err(error) if error.kind() == ErrorKind::Interrupted => Err(error),
                pinned => Ok((name, pinned)),
            }
        })?;

        let outcome = |name: &str, error: Option<String>| Outcome {
            name: name.to_owned(),
            ok: error.is_none(),
            error,
        };
        let error_of =
            |name: &str, pinned: &Result<Option<LockedEntry>, Error>| match (pinned, &recorded) {
                (Err(error), _) => Some(error.to_string()),
                (Ok(Some(now)), Some(recorded)) => recorded
                    .get(name)
                    .map_or(Some("the entry is not in the lock file".into()), |locked| {
                        locked.drift(now)
                    }),
                _ => None,
            };
        let mut outcomes = Vec::from_iter(
            opened.iter().map(|(name, pinned)| outcome(name, error_of(name, pinned))),
        );
        let names: HashSet<_> = opened.iter().map(|(name, _)| name).collect();
        let gone = recorded.iter().flatten().filter(|(name, _)| !names.contains(name));
        outcomes.extend(gone.map(|(name, _)| {
            outcome(name, Some("the entry is in the lock file, but not in the catalog".into()))
        }));

        let mut check = Self { outcomes, lock_file: None };
        if let Some(file) = file.filter(|_| lock == Lock::Verify || check.is_ok()) {
            if lock == Lock::Write {
                let mut entries = Entries::new();
                for (name, pinned) in opened {
                    entries.extend(pinned?.map(|pinned| (name, pinned)));
                }
                file.write(entries)?;
            }
            check.lock_file = file.path().ok().map(Into::into);
        }
        Ok(check)
    }

    /// Whether every entry passed.
    pub fn is_ok(&self) -> bool {
        self.outcomes.iter().all(|outcome| outcome.ok)
    }
}

/// Opens an entry, which is a source or a labelled dataset, and pins it if there is a lock file.
fn open_and_pin(
    catalog: &Catalog,
    name: &str,
    file: Option<&LockFile>,
) -> Result<Option<LockedEntry>> {
    let config = catalog.configure(name, &Mapping::new())?;
    let source = match catalog.registry().open_if_dataset(&config)? {
        Some(Opened::Dataset(opened)) => return check_and_pin_dataset(&opened, file),
        Some(Opened::Source(source)) => source,
        // A dataset, also a nested one, opens its variables from what it has read.
        None if catalog.dataset().is_some() || name.contains('/') => catalog.open(name)?,
        None => catalog.registry().open(&config)?,
    };
    file.map(|file| file.pin(&source)).transpose()
}

fn check_and_pin_dataset(opened: &Catalog, file: Option<&LockFile>) -> Result<Option<LockedEntry>> {
    let dataset = opened.dataset().ok_or_else(|| Error::invalid_argument("it is not a dataset"))?;
    // Files that are packed differently only join once they are decoded, which is no damage.
    if require_undamaged(dataset).is_err() {
        let decoded =
            opened.with_args(&Mapping::from_iter([("decode".to_owned(), true.into())]))?;
        decoded.dataset().map_or(Ok(()), require_undamaged)?;
    }
    file.map(|file| file.pin_dataset(opened.config(), dataset)).transpose()
}

/// A dataset opens even if some of its variables do not. One of a type or codec that cannot be read is no
/// sign of damage.
fn require_undamaged(dataset: &Dataset) -> Result<()> {
    let mut unreadable = dataset.variables.iter().filter(|variable| variable.unreadable.is_some());
    unreadable.try_for_each(|variable| match variable.open() {
        Err(error) if error.kind() != ErrorKind::Unsupported => Err(error),
        _ => Ok(()),
    })
}
