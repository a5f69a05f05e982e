//! Works on a large run a page at a time, outside the async workers.

use std::{future::ready, io};

use futures_util::{Stream, StreamExt, TryStreamExt, stream, stream::BoxStream};
use tokio::task::spawn_blocking;

use crate::model::{Problem, ProblemCode};

/// The body of a response, which is made as the client reads it.
pub type Pieces<P> = BoxStream<'static, Result<P, Problem>>;

/// Changes `state` on a thread that may block, and returns it.
pub async fn update<S: Send + 'static>(
    mut state: S,
    change: impl FnOnce(&mut S) + Send + 'static,
) -> Result<S, Problem> {
    let changed = spawn_blocking(move || {
        change(&mut state);
        state
    });
    Ok(changed.await?)
}

/// Streams `head`, then what `write` makes of each item, and then what `finish` makes.
pub fn pieces<W: Send + 'static, T: Send + 'static, P: Send + 'static>(
    head: P,
    writer: W,
    items: impl Stream<Item = Result<T, Problem>> + Send + 'static,
    write: fn(&mut W, T) -> io::Result<P>,
    finish: fn(W) -> io::Result<P>,
) -> Pieces<P> {
    // The writer is `None` once `finish` has taken it.
    let start = (Some(writer), items.boxed());
    let rest = stream::try_unfold(start, move |(writer, mut items)| async move {
        let Some(mut writer) = writer else {
            return Ok(None);
        };
        let item = items.try_next().await?;
        let written = spawn_blocking(move || match item {
            Some(item) => (write(&mut writer, item), Some(writer)),
            None => (finish(writer), None),
        });
        let (piece, writer) = written.await?;
        let piece = piece.map_err(|cause| ProblemCode::Internal.because(cause))?;
        Ok(Some((piece, (writer, items))))
    });
    stream::once(ready(Ok(head))).chain(rest).boxed()
}
