//! The control socket: binding it safely, and one request on each connection.

use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt},
    path::PathBuf,
    time::Duration,
};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{UnixListener, UnixStream},
    sync::watch,
    task::JoinSet,
    time::{sleep, timeout},
};

use super::{
    markers::{PAUSE, STOP},
    protocol::{REQUEST_BYTES, Request},
};
use crate::{
    error::{about, bail},
    maintenance::{LAST_BACKUP, REPORTS},
    store::{Folder, disk::if_present, durable::TMP, layout::is_litter},
};

pub const SOCKET: &str = "socket";
const CONNECTIONS: usize = 8;
/// For a client to send its line, and to take the reply.
const TIMEOUT: Duration = Duration::from_secs(5);

/// Dropping it removes the socket's file.
pub struct Socket {
    listener: UnixListener,
    path: PathBuf,
}

impl Socket {
    /// The caller holds the store's lease.
    pub fn bind(control: &Folder) -> io::Result<Self> {
        make_private(control)?;
        let path = control.path(SOCKET);
        if let Some(found) = if_present(fs::symlink_metadata(&path))? {
            // The socket of an earlier run by another user cannot be tried, and the lease shows it
            // stale.
            let refused = |error: io::Error| {
                matches!(
                    error.kind(),
                    io::ErrorKind::ConnectionRefused | io::ErrorKind::PermissionDenied
                )
            };
            if !found.file_type().is_socket()
                || !std::os::unix::net::UnixStream::connect(&path).is_err_and(refused)
            {
                bail!("{} is not a stale socket, and was left alone", path.display());
            }
            fs::remove_file(&path)?;
        }
        let listener = UnixListener::bind(&path).map_err(|error| about(path.display(), error))?;
        let socket = Self { listener, path };
        fs::set_permissions(&socket.path, Permissions::from_mode(0o600))?;
        control.discard_drafts()?;
        Ok(socket)
    }

    /// `answer` gives the reply's line.
    pub async fn serve<F: Future<Output = io::Result<Vec<u8>>> + Send + 'static>(
        self,
        answer: impl Fn(Request) -> F + Clone + Send + 'static,
        mut stop: watch::Receiver<bool>,
    ) {
        let mut open = JoinSet::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept(), if open.len() < CONNECTIONS => match accepted {
                    Ok((stream, _)) => drop(open.spawn(serve_connection(stream, answer.clone()))),
                    Err(_) => sleep(Duration::from_millis(100)).await,
                },
                Some(_) = open.join_next() => {}
                _ = async { drop(stop.wait_for(|stop| *stop).await) } => break,
            }
        }
        drop(self);
        // The `stop` that brought this about has yet to get its reply.
        let _ = timeout(TIMEOUT, async { while open.join_next().await.is_some() {} }).await;
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// The folder's mode is what guards the socket between its bind and its `chmod`.
fn make_private(control: &Folder) -> io::Result<()> {
    control.create()?;
    let root = control.root();
    let found = fs::metadata(root)?;
    // Only its owner can close a folder. Whoever else may use it then has the store's own group.
    let is_ours = [0, found.uid()].contains(&rustix::process::getuid().as_raw());
    if found.mode() & if is_ours { 0o077 } else { 0o002 } == 0 {
        return Ok(());
    }
    // Closing a folder that others use, such as /run, would break them.
    let ours = [SOCKET, PAUSE, STOP, LAST_BACKUP, TMP, "journal", REPORTS];
    if !control.list("")?.iter().all(|name| ours.contains(&name.as_str()) || is_litter(name)) {
        bail!("{} is open to others and has other uses; name a folder of its own", root.display());
    }
    fs::set_permissions(root, Permissions::from_mode(0o700))
        .map_err(|error| about(root.display(), error))
}

async fn serve_connection<F: Future<Output = io::Result<Vec<u8>>>>(
    mut stream: UnixStream,
    answer: impl FnOnce(Request) -> F,
) -> io::Result<()> {
    let mut line = Vec::new();
    let mut reader = BufReader::new((&mut stream).take(REQUEST_BYTES as u64 + 1));
    // A line that stalls is answered as one that lacks its newline.
    if let Ok(read) = timeout(TIMEOUT, reader.read_until(b'\n', &mut line)).await {
        read?;
    }
    let reply = match Request::parse(&line) {
        Ok(request) => answer(request).await?,
        Err(refusal) => refusal,
    };
    let finish = async {
        stream.write_all(&reply).await?;
        stream.shutdown().await?;
        // Closing on a client that is still sending would cost it the reply.
        if line.len() > REQUEST_BYTES {
            tokio::io::copy(&mut stream, &mut tokio::io::sink()).await?;
        }
        Ok(())
    };
    timeout(TIMEOUT, finish).await?
}
