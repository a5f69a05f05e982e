//! Saving a download. The file appears, or is replaced, only once all of it has arrived.

use std::{fs, io, io::Write, path::Path, pin::pin};

use futures_util::{Stream, TryStreamExt};
use indicatif::HumanBytes;
use tempfile::NamedTempFile;
use tokio_util::bytes::Bytes;

use super::{
    client::ClientError,
    exit::{CommandError, CommandResult, Exit},
    render::output::print,
};

/// `request` is made only once the file is known to be writable.
pub async fn save<Body>(
    file: &Path,
    request: impl Future<Output = Result<Body, ClientError>>,
) -> CommandResult
where
    Body: Stream<Item = Result<Bytes, ClientError>>,
{
    let failed = |cause| unwritable(file, &cause);
    let folder = file.parent().unwrap_or(Path::new(""));
    fs::create_dir_all(folder).map_err(failed)?;
    let mut copy = NamedTempFile::new_in(folder).map_err(failed)?;
    if file.with_added_extension("lock").exists() {
        return Err(failed(io::Error::other("it is a daemon's own store")));
    }
    let mut pieces = pin!(request.await?);
    let mut size = 0;
    while let Some(piece) = pieces.try_next().await? {
        copy.write_all(&piece).map_err(failed)?;
        size += piece.len() as u64;
    }
    copy.as_file().sync_all().map_err(failed)?;
    copy.persist(file).map_err(|error| failed(error.error))?;
    print(format_args!(
        "Wrote {} to {}",
        HumanBytes(size),
        file.display()
    ));
    Ok(Exit::Done)
}

pub fn unwritable(path: &Path, cause: &io::Error) -> CommandError {
    Exit::Usage.because(format!("cannot write {}: {cause}", path.display()))
}
