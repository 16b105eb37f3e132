//! An fsspec file system as a read-only object store. `_stores.py` has the other half.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use pyo3::exceptions::{PyFileNotFoundError, PyPermissionError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use sourcebook::object_store::path::Path;
use sourcebook::object_store::{
    CopyOptions, Error, GetOptions, GetRange, GetResult, GetResultPayload, ListResult,
    MultipartUpload, ObjectMeta, ObjectStore, PutMultipartOptions, PutOptions, PutPayload,
    PutResult, Result,
};

#[derive(Clone, Debug)]
pub(crate) struct FileSystem {
    pub(crate) name: String,
    pub(crate) adapter: Arc<Py<PyAny>>,
}

fn failed(cause: impl ToString) -> Error {
    Error::Generic { store: "fsspec", source: cause.to_string().into() }
}

fn read_only() -> Error {
    Error::NotSupported { source: "the store is read-only".into() }
}

fn meta(location: Path, size: u64, version: String) -> ObjectMeta {
    ObjectMeta {
        location,
        size,
        e_tag: Some(version),
        last_modified: Default::default(),
        version: None,
    }
}

impl FileSystem {
    /// On a thread of its own, so that requests overlap while each waits without the GIL.
    async fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T> + Send + 'static,
    ) -> Result<T> {
        let adapter = self.adapter.clone();
        let run = move |py: Python<'_>| {
            work(adapter.bind(py)).map_err(|error| {
                let path = String::new();
                let source = error.to_string().into();
                if error.is_instance_of::<PyFileNotFoundError>(py) {
                    Error::NotFound { path, source }
                } else if error.is_instance_of::<PyPermissionError>(py) {
                    Error::PermissionDenied { path, source }
                } else {
                    failed(error)
                }
            })
        };
        let answer =
            tokio::task::spawn_blocking(|| Python::try_attach(run)).await.map_err(failed)?;
        answer.unwrap_or_else(|| Err(failed("Python is shutting down")))
    }

    async fn listing(self, folder: String, deep: bool) -> Result<ListResult> {
        let entries: Vec<(String, Option<u64>, String)> = self
            .ask(move |adapter| adapter.call_method1("list", (folder, deep))?.extract())
            .await?;
        let mut objects = Vec::new();
        let mut common_prefixes = Vec::new();
        for (key, size, version) in entries {
            match size {
                Some(size) => objects.push(meta(Path::parse(key)?, size, version)),
                None => common_prefixes.push(Path::parse(key)?),
            }
        }
        Ok(ListResult { objects, common_prefixes, extensions: Default::default() })
    }
}

#[async_trait]
impl ObjectStore for FileSystem {
    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        let (start, end) = match options.range {
            _ if options.head => (0, 0),
            None => (0, u64::MAX),
            Some(GetRange::Bounded(range)) => (range.start, range.end),
            Some(_) => return Err(failed("only bounded ranges are read")),
        };
        let key = location.to_string();
        let read = move |adapter: &Bound<'_, PyAny>| {
            let (bytes, size, version): (PyBackedBytes, u64, String) =
                adapter.call_method1("read", (key, start, end))?.extract()?;
            Ok((bytes.to_vec(), size, version))
        };
        let (bytes, size, version) = self.ask(read).await?;
        Ok(GetResult {
            range: start..start + bytes.len() as u64,
            payload: GetResultPayload::Stream(stream::iter([Ok(bytes.into())]).boxed()),
            meta: meta(location.clone(), size, version),
            attributes: Default::default(),
            extensions: Default::default(),
        })
    }

    fn list(&self, folder: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let listed = self.clone().listing(folder.map(Path::to_string).unwrap_or_default(), true);
        listed.into_stream().map_ok(|all| stream::iter(all.objects).map(Ok)).try_flatten().boxed()
    }

    async fn list_with_delimiter(&self, folder: Option<&Path>) -> Result<ListResult> {
        self.clone().listing(folder.map(Path::to_string).unwrap_or_default(), false).await
    }

    async fn put_opts(&self, _: &Path, _: PutPayload, _: PutOptions) -> Result<PutResult> {
        Err(read_only())
    }

    async fn put_multipart_opts(
        &self,
        _: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        Err(read_only())
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        paths.map(|_| Err(read_only())).boxed()
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        Err(read_only())
    }
}

impl std::fmt::Display for FileSystem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}
