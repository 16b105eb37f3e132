//! The awaitable forms of opening and reading. Each is [`unblock`] around the blocking form.

use serde_json::Value;

use crate::{
    Catalog, Data, Mapping, Registry, Result, Sample, Selection, Source, SourceConfig, unblock,
};

/// With the `tokio` feature. Dropping one of these futures stops its work.
impl Registry {
    /// The awaitable form of [`open`](Self::open).
    ///
    /// # Errors
    ///
    /// Those of [`open`](Self::open) and of [`unblock`].
    pub async fn open_async(&self, config: &SourceConfig) -> Result<Source> {
        let registry = self.clone();
        let config = config.clone();
        unblock(move || registry.open(&config)).await
    }

    /// The awaitable form of [`open_catalog`](Self::open_catalog).
    ///
    /// # Errors
    ///
    /// Those of [`open_catalog`](Self::open_catalog) and of [`unblock`].
    pub async fn open_catalog_async(&self, config: &SourceConfig) -> Result<Catalog> {
        let registry = self.clone();
        let config = config.clone();
        unblock(move || registry.open_catalog(&config)).await
    }
}

/// With the `tokio` feature. Dropping one of these futures stops its work.
impl Catalog {
    /// The awaitable form of [`open`](Self::open).
    ///
    /// # Errors
    ///
    /// Those of [`open`](Self::open) and of [`unblock`].
    pub async fn open_async(&self, name: &str) -> Result<Source> {
        self.open_with_async(name, Mapping::new()).await
    }

    /// The awaitable form of [`open_with`](Self::open_with).
    ///
    /// # Errors
    ///
    /// Those of [`open_with`](Self::open_with) and of [`unblock`].
    pub async fn open_with_async<K: Into<String>, V: Into<Value>>(
        &self,
        name: &str,
        parameters: impl IntoIterator<Item = (K, V)>,
    ) -> Result<Source> {
        let catalog = self.clone();
        let name = name.to_owned();
        let parameters: Mapping =
            parameters.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        unblock(move || catalog.open_with(&name, parameters)).await
    }

    /// The awaitable form of [`open_catalog`](Self::open_catalog).
    ///
    /// # Errors
    ///
    /// Those of [`open_catalog`](Self::open_catalog) and of [`unblock`].
    pub async fn open_catalog_async(&self, name: &str) -> Result<Self> {
        let catalog = self.clone();
        let name = name.to_owned();
        unblock(move || catalog.open_catalog(&name)).await
    }
}

/// With the `tokio` feature. Dropping one of these futures stops its read.
impl Source {
    /// The awaitable form of [`read`](Self::read).
    ///
    /// # Errors
    ///
    /// Those of [`read`](Self::read) and of [`unblock`].
    pub async fn read_async(&self) -> Result<Data> {
        self.read_selection_async(&Selection::all()).await
    }

    /// The awaitable form of [`read_partition`](Self::read_partition).
    ///
    /// # Errors
    ///
    /// Those of [`read_partition`](Self::read_partition) and of [`unblock`].
    pub async fn read_partition_async(&self, index: usize) -> Result<Data> {
        self.read_selection_async(&Selection::all().partition(index)).await
    }

    /// The awaitable form of [`read_selection`](Self::read_selection).
    ///
    /// # Errors
    ///
    /// Those of [`read_selection`](Self::read_selection) and of [`unblock`].
    pub fn read_selection_async(
        &self,
        selection: &Selection,
    ) -> impl Future<Output = Result<Data>> + Send + use<> {
        let source = self.clone();
        let selection = selection.clone();
        unblock(move || source.read_selection(&selection))
    }

    /// The awaitable form of [`deserialize`](Self::deserialize).
    ///
    /// # Errors
    ///
    /// Those of [`deserialize`](Self::deserialize) and of [`unblock`].
    #[cfg(feature = "rows")]
    pub fn deserialize_async<T: serde::de::DeserializeOwned + Send + 'static>(
        &self,
        selection: &Selection,
    ) -> impl Future<Output = Result<Vec<T>>> + Send + use<T> {
        let source = self.clone();
        let selection = selection.clone();
        unblock(move || source.deserialize(&selection))
    }

    /// The awaitable form of [`sample`](Self::sample).
    ///
    /// # Errors
    ///
    /// Those of [`sample`](Self::sample) and of [`unblock`].
    pub async fn sample_async(&self, index: usize) -> Result<Sample> {
        let source = self.clone();
        unblock(move || source.sample(index)).await
    }
}
