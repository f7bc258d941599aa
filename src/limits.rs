//! Every bound on what a caller can make the service hold or wait for.

use std::time::Duration;

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;

/// Enough for the largest object, however its sender escaped it.
pub const REQUEST_BYTES: usize = 8 * MIB;
/// As the log encodes it. The rest of a page is for the object's audience.
pub const OBJECT_BYTES: usize = 3 * MIB;
/// The proxy reads no more of a reply than this.
pub const PAGE_BYTES: usize = 4 * MIB;
/// An agent's runtime puts a reply of over 8 KiB in a file, and shows only its path. This leaves
/// the runtime some room of its own.
pub const TOOL_REPLY_BYTES: usize = 8000;
/// What is left of each long field where an entry must fit a small reply. It is enough to recognise
/// a post, and leaves room for about ten.
pub const SHORT_FIELD_BYTES: usize = 300;
/// The Go service cannot read a line this long.
pub const WRITTEN_LINE_BYTES: usize = 8 * MIB;
/// The Go service could write longer lines than it could read. Past this, a line is damage.
pub const STORED_LINE_BYTES: usize = 96 * MIB;
/// A cell, file name, media type, id, address or query.
pub const FIELD_BYTES: usize = 4096;
pub const ADDRESSES: usize = 1000;
/// No request has more than three levels. The rest is for fields that are ignored.
pub const JSON_DEPTH: usize = 128;
/// Each word is one more pass over every text.
pub const QUERY_WORDS: usize = 64;
/// Follows, and blocks, of one member. Keeps the `relations` reading within one page.
pub const RELATIONS: usize = 10_000;
pub const IDEMPOTENCY_KEY_BYTES: usize = 255;
/// The longest membership reply, which is enough for some twenty thousand members.
pub const MEMBERSHIP_REPLY_BYTES: usize = 4 * MIB;
/// Digests that are remembered as recently uploaded, at about 200 bytes each.
pub const RECENT_UPLOADS: usize = 100_000;

/// A request's head, and what one connection buffers. Bodies and pages up to this size draw on
/// no budget, so that large ones cannot crowd them out.
pub const SMALL_BYTES: usize = 64 * KIB;
/// Large requests in flight. Parsing, signing and answering one takes three to four times its
/// share.
pub const REQUEST_BUDGET: usize = 64 * MIB;
/// Large replies being built or sent: pages, long results of a search, and lines that escapes more
/// than double.
pub const REPLY_BUDGET: usize = 160 * MIB;
/// About how much a segment's builder holds when it is full. Larger segments would share more of
/// their words, but take longer to finish and to merge.
pub const SEGMENT_BYTES: usize = 32 * MIB;
/// Search indexes that are being built. Each holds a segment's builder, and a large text.
pub const INDEX_BUILDS: usize = 4;
/// How much of a posted file is searched. It is more than the default lets anybody post.
pub const FILE_TEXT_BYTES: usize = 16 * MIB;
/// An agent's context is small, and each result costs a read of its claim.
pub const SEARCH_RESULTS: usize = 100;
/// The passages of one reply, beside the best of each result.
pub const SEARCH_PASSAGES: usize = 300;
/// Large membership replies being read.
pub const MEMBERSHIP_BUDGET: usize = 32 * MIB;
/// How much of a log one step of a read takes on. Others get their turn between two steps, and a
/// read whose caller has gone ends there.
pub const STEP_BYTES: usize = 512 * KIB;
/// How many entries, slots or records of the index one step looks at. It takes about a millisecond.
pub const STEP_ENTRIES: usize = 2048;
/// Making or checking a signature takes as long as hashing or parsing about this many bytes.
pub const SIGNATURE_WEIGHT: usize = 8 * KIB;
/// Kept free for writes that narrow, or a twentieth of the disk if that is less.
pub const RESERVE_BYTES: u64 = 64 * MIB as u64;
/// Inodes kept free for writes that narrow. A revoke may be its member's first write, which makes
/// their keys.
pub const RESERVE_INODES: u64 = 1024;

/// How long a request waits for its share of a budget before it gets a 503. The proxy waits 15 s.
pub const QUEUE_WAIT: Duration = Duration::from_secs(12);
/// A search answers within five seconds, waiting included. It stops waiting for indexes after the
/// first of these times, and ranking and reading after the second. After the third it answers with
/// nothing.
pub const INDEXING_TIME: Duration = Duration::from_millis(4000);
pub const RANKING_TIME: Duration = Duration::from_millis(4600);
pub const SEARCH_TIME: Duration = Duration::from_millis(4850);
/// A head must arrive within this, and a body or a membership reply may be silent this long.
pub const STALL: Duration = Duration::from_secs(10);
/// How long a whole body may take, so that a trickle cannot hold a budget for ever.
pub const BODY_TIME: Duration = Duration::from_secs(60);
/// How long a client may take to read a page, or one buffer of a download. The proxy has given up
/// by then.
pub const REPLY_TIME: Duration = Duration::from_secs(15);
/// The proxy keeps idle connections for 90 s and must be the one that closes them.
pub const IDLE: Duration = Duration::from_secs(100);
/// How long an upload waits for a publish to name it. The proxy uploads just before each publish.
pub const UPLOAD_MEMORY: Duration = Duration::from_secs(600);

/// The bounds that follow from the process's descriptor limit.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    pub connections: usize,
    /// Further connections, which are closed after one request.
    pub overflow: usize,
    /// Fewer than the connections, so that a stuck disk leaves some for reads.
    pub writes: usize,
    pub questions: usize,
    pub uploads: usize,
    pub downloads: usize,
    /// Only reading and writing threads open logs and keys, one file at a time each. Reading and
    /// opening tenants mostly compute, so many more threads than cores would only slow everything
    /// else.
    pub reading_threads: usize,
    /// Writing threads mostly wait for the disk. They also store small uploads, and parse and sign
    /// large requests.
    pub writing_threads: usize,
    /// Large uploads mostly hash, so more threads would only take the cores from other requests.
    pub large_upload_threads: usize,
}

impl Capacity {
    /// Standard streams, the runtime, listeners, the lease, the maintenance workers and a few idle
    /// connections to the proxy.
    const FIXED_DESCRIPTORS: usize = 24;

    pub fn within(descriptors: usize) -> Self {
        let free = descriptors.saturating_sub(Self::FIXED_DESCRIPTORS);
        let percent = |share: usize, most: usize| (free.saturating_mul(share) / 100).clamp(2, most);
        let connections = percent(62, 1024);
        let cores = std::thread::available_parallelism().map_or(1, std::num::NonZero::get);
        Self {
            connections,
            overflow: percent(6, 256),
            writes: connections * 3 / 4,
            questions: percent(8, 256),
            uploads: percent(5, 64),
            downloads: percent(7, 256),
            reading_threads: percent(8, 2 * cores + 4).min(32),
            writing_threads: percent(5, 24),
            large_upload_threads: (cores + 1).min(8),
        }
    }

    /// All blocking threads, with some for the control socket and for looking up the proxy's name.
    pub fn threads(self) -> usize {
        self.reading_threads + self.writing_threads + self.large_upload_threads + 16
    }
}
