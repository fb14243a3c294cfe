//! Reads ranges of an object: neighbours in one request, and several requests at once.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, RetryError};

use crate::error::find;
use crate::retry::retry;

const REQUESTS_AT_ONCE: usize = 8;
/// Reading this much for nothing is quicker than another request.
const WIDEST_GAP: u64 = 64 << 10;
/// Ranges are joined only up to this, which bounds the memory held beyond what was asked for.
const LONGEST_SPAN: u64 = 2 << 20;
/// Servers take offsets to be signed.
const LAST_OFFSET: u64 = i64::MAX as u64;

/// One request, and the ranges in it with their places in the answer.
struct Span {
    whole: Range<u64>,
    parts: Vec<(usize, Range<u64>)>,
}

fn spans(ranges: &[(u64, u64)]) -> Vec<Span> {
    let range = |&(at, length): &(u64, u64)| {
        at.min(LAST_OFFSET)..at.saturating_add(length).min(LAST_OFFSET)
    };
    let mut parts = Vec::from_iter(ranges.iter().map(range).enumerate());
    parts.sort_by_key(|(_, range)| range.start);
    let mut spans = Vec::<Span>::new();
    for (place, range) in parts {
        match spans.last_mut() {
            Some(Span { whole, parts })
                if range.start <= whole.end + WIDEST_GAP
                    && range.end - whole.start <= LONGEST_SPAN =>
            {
                whole.end = whole.end.max(range.end);
                parts.push((place, range));
            }
            _ => spans.push(Span { whole: range.clone(), parts: vec![(place, range)] }),
        }
    }
    spans
}

/// Each range is an offset and a length, and gives as many of its bytes as the object has.
pub(crate) async fn read_ranges(
    client: Arc<dyn ObjectStore>,
    path: Path,
    ranges: Vec<(u64, u64)>,
) -> io::Result<Vec<Vec<u8>>> {
    let mut read = vec![Vec::new(); ranges.len()];
    let (client, path) = (&*client, &path);
    let requests = stream::iter(spans(&ranges))
        .map(|span| async move { retry(|| read_span(client, path, &span)).await });
    let mut replies = requests.buffer_unordered(REQUESTS_AT_ONCE);
    while let Some(parts) = replies.try_next().await? {
        parts.into_iter().for_each(|(place, bytes)| read[place] = bytes);
    }
    Ok(read)
}

async fn read_span(
    client: &dyn ObjectStore,
    path: &Path,
    Span { whole, parts }: &Span,
) -> object_store::Result<Vec<(usize, Vec<u8>)>> {
    // The library refuses a range that is empty, or that starts at or beyond the end.
    if whole.is_empty() {
        return client.head(path).await.map(|_| Vec::new());
    }
    let bytes = match client.get_range(path, whole.clone()).await {
        Ok(bytes) => bytes,
        Err(error) if is_other_failure(&error) || client.head(path).await?.size > whole.start => {
            return Err(error);
        }
        Err(_) => return Ok(Vec::new()),
    };
    let index = |offset: u64| (offset - whole.start).min(bytes.len() as u64) as usize;
    let cut = |range: &Range<u64>| bytes[index(range.start)..index(range.end)].to_vec();
    Ok(parts.iter().map(|(place, range)| (*place, cut(range))).collect())
}

/// Whether a request failed, and not because its range was beyond the end.
fn is_other_failure(error: &object_store::Error) -> bool {
    find::<RetryError>(error).is_some_and(|it| it.status().is_none_or(|status| status != 416))
}
