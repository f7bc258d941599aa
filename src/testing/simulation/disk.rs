//! A disk in memory that can fail any operation, and that forgets what was not synced.

use std::{collections::BTreeMap, io, path::Path, sync::Arc, time::SystemTime};

use fastrand::Rng;
use parking_lot::Mutex;

use crate::store::{
    Folder,
    disk::{Disk, DiskFile, FileKind, Mode, Space, Stat, Supply},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// It has no effect. A lost sync also marks its pages clean, as Linux does.
    Lost,
    /// Half of the bytes are written, or synced.
    Short,
    /// It has its whole effect, and still reports an error.
    Done,
    /// The process dies: neither this nor any later operation happens.
    Crash,
}

pub const FAULTS: [Fault; 4] = [Fault::Lost, Fault::Short, Fault::Done, Fault::Crash];

/// Far smaller than a real block, so that a few short lines span several.
const BLOCK: usize = 128;

type Inode = usize;
const ROOT: Inode = 0;
/// By folder and name.
type Names = BTreeMap<(Inode, String), Inode>;

#[derive(Clone, Default)]
struct Node {
    is_dir: bool,
    cached: Vec<u8>,
    durable: Vec<u8>,
    /// A sync writes only from here on.
    dirty_from: usize,
}

/// One atomic change to names. Syncing a folder commits the changes that touch it.
#[derive(Clone)]
struct Change {
    names: Vec<((Inode, String), Option<Inode>)>,
    is_committed: bool,
}

#[derive(Clone, Default)]
struct State {
    nodes: Vec<Node>,
    names: Names,
    /// The names after the last power cut, and the changes since.
    base: Names,
    changes: Vec<Change>,
    operations: usize,
    fault: Option<(usize, Fault)>,
}

fn apply(names: &mut Names, change: &Change) {
    for (name, inode) in change.names.iter().cloned() {
        match inode {
            Some(inode) => names.insert(name, inode),
            None => names.remove(&name),
        };
    }
}

impl State {
    fn find(&self, path: &Path) -> io::Result<Inode> {
        let mut parts = path.iter().skip(1).map(|part| part.to_str().unwrap().to_owned());
        let found = parts.try_fold(ROOT, |dir, part| self.names.get(&(dir, part)).copied());
        Ok(found.ok_or(io::ErrorKind::NotFound)?)
    }

    fn name(&self, path: &Path) -> io::Result<(Inode, String)> {
        Ok((self.find(path.parent().unwrap())?, path.file_name().unwrap().to_str().unwrap().into()))
    }

    fn change(&mut self, names: Vec<((Inode, String), Option<Inode>)>) {
        let change = Change { names, is_committed: false };
        apply(&mut self.names, &change);
        self.changes.push(change);
    }

    fn find_or_make(&mut self, path: &Path, is_dir: bool) -> io::Result<Inode> {
        self.find(path).or_else(|_| {
            self.change(vec![(self.name(path)?, Some(self.nodes.len()))]);
            self.nodes.push(Node { is_dir, ..Node::default() });
            Ok(self.nodes.len() - 1)
        })
    }
}

#[derive(Clone)]
pub struct SimulatedDisk(Arc<Mutex<State>>);

impl SimulatedDisk {
    pub fn new() -> Self {
        let nodes = vec![Node { is_dir: true, ..Node::default() }];
        Self(Arc::new(Mutex::new(State { nodes, ..State::default() })))
    }

    pub fn folder(&self) -> Folder {
        Folder::new(Arc::new(self.clone()), Path::new("/"))
    }

    pub fn operations(&self) -> usize {
        self.0.lock().operations
    }

    /// Every name and every byte that a process would find.
    pub fn appearance(&self) -> impl Eq + std::hash::Hash + use<> {
        let state = self.0.lock();
        let bytes: Vec<_> =
            state.names.values().map(|it| state.nodes[*it].cached.clone()).collect();
        (state.names.clone(), bytes)
    }

    /// The operation of that number will fail.
    pub fn set_fault(&self, fault: Option<(usize, Fault)>) {
        self.0.lock().fault = fault;
    }

    /// Every operation waits until `act` is done.
    pub fn stalled_during<T>(&self, act: impl FnOnce() -> T) -> T {
        let _stalled = self.0.lock();
        act()
    }

    /// What the next process finds. With a fault, its operation of that number fails.
    pub fn after_kill(&self, fault: Option<(usize, Fault)>) -> Self {
        Self(Arc::new(Mutex::new(State { operations: 0, fault, ..self.0.lock().clone() })))
    }

    /// What is left after a power cut: what was synced and, with `luck`, any of the rest.
    pub fn after_power_cut(&self, mut luck: Option<Rng>) -> Self {
        let disk = self.after_kill(None);
        let mut state = disk.0.lock();
        for change in std::mem::take(&mut state.changes) {
            if change.is_committed || luck.as_mut().is_some_and(Rng::bool) {
                apply(&mut state.base, &change);
            }
        }
        state.names = state.base.clone();
        for node in &mut state.nodes {
            if let Some(luck) = &mut luck {
                node.write_back_some(luck);
            }
            node.cached = node.durable.clone();
            node.dirty_from = node.durable.len();
        }
        drop(state);
        disk
    }

    /// Runs one operation. `effect` is told if it is to be lost or short.
    fn operate<T>(
        &self,
        effect: impl FnOnce(&mut State, Option<Fault>) -> io::Result<T>,
    ) -> io::Result<T> {
        let state = &mut *self.0.lock();
        state.operations += 1;
        match state.fault {
            Some((at, Fault::Crash)) if state.operations >= at => {}
            Some((at, Fault::Done)) if state.operations == at => drop(effect(state, None)),
            Some((at, fault)) if state.operations == at => drop(effect(state, Some(fault))),
            _ => return effect(state, None),
        }
        Err(io::Error::other("a simulated fault"))
    }

    /// An operation that happens whole or not at all.
    fn atomically<T>(&self, effect: impl FnOnce(&mut State) -> io::Result<T>) -> io::Result<T> {
        self.operate(|state, fault| {
            fault.map_or_else(|| effect(state), |_| Err(io::ErrorKind::Other.into()))
        })
    }
}

impl Node {
    /// Pages that were marked clean and never written read as zeros afterwards.
    fn write_back(&mut self, end: usize) {
        self.durable.resize(self.dirty_from, 0);
        self.durable.extend(&self.cached[self.dirty_from..end]);
    }

    /// The end may be missing, and so may any block before it, which leaves a hole of zeros.
    fn write_back_some(&mut self, luck: &mut Rng) {
        self.write_back(luck.usize(self.dirty_from..=self.cached.len()));
        for block in self.durable[self.dirty_from..].chunks_mut(BLOCK) {
            if luck.u8(..4) == 0 {
                block.fill(0);
            }
        }
    }
}

impl Disk for SimulatedDisk {
    fn mount_points(&self) -> io::Result<Vec<std::path::PathBuf>> {
        Ok(Vec::new())
    }

    fn open(&self, path: &Path, mode: Mode) -> io::Result<Box<dyn DiskFile>> {
        let inode = self.atomically(|state| match mode {
            Mode::Read => state.find(path),
            Mode::Append => state.find_or_make(path, false),
        });
        Ok(Box::new(File(self.clone(), inode?)))
    }

    fn stat(&self, path: &Path) -> io::Result<Stat> {
        self.atomically(|state| {
            let node = &state.nodes[state.find(path)?];
            Ok(Stat {
                len: node.cached.len() as u64,
                modified: SystemTime::now(),
                kind: if node.is_dir { FileKind::Folder } else { FileKind::File },
                device: 0,
            })
        })
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        self.atomically(|state| {
            let dir = state.find(dir)?;
            Ok(state.names.keys().filter(|name| name.0 == dir).map(|name| name.1.clone()).collect())
        })
    }

    fn make_dir(&self, dir: &Path) -> io::Result<()> {
        let from_the_top = dir.ancestors().collect::<Vec<_>>().into_iter().rev();
        self.atomically(|state| {
            from_the_top.into_iter().try_for_each(|it| state.find_or_make(it, true).map(drop))
        })
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        self.atomically(|state| {
            let dir = state.find(dir)?;
            for change in &mut state.changes {
                change.is_committed |= change.names.iter().any(|((parent, _), _)| *parent == dir);
            }
            Ok(())
        })
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.atomically(|state| {
            state.change(vec![
                (state.name(from)?, None),
                (state.name(to)?, Some(state.find(from)?)),
            ]);
            Ok(())
        })
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.atomically(|state| {
            state.find(path)?;
            state.change(vec![(state.name(path)?, None)]);
            Ok(())
        })
    }

    fn touch(&self, path: &Path) -> io::Result<()> {
        self.atomically(|state| state.find(path).map(drop))
    }

    fn space(&self, _: &Path) -> io::Result<Space> {
        let plenty = Supply { free: 1 << 40, total: 1 << 40 };
        Ok(Space { bytes: plenty, inodes: plenty })
    }
}

struct File(SimulatedDisk, Inode);

/// How much of `len` bytes gets through.
fn part(len: usize, fault: Option<Fault>) -> usize {
    fault.map_or(len, |fault| if fault == Fault::Short { len / 2 } else { 0 })
}

impl DiskFile for File {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.0.atomically(|state| {
            let mut rest = state.nodes[self.1].cached.get(offset as usize..).unwrap_or_default();
            io::Read::read(&mut rest, buffer)
        })
    }

    fn len(&self) -> io::Result<u64> {
        self.0.atomically(|state| Ok(state.nodes[self.1].cached.len() as u64))
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.operate(|state, fault| {
            state.nodes[self.1].cached.extend(&bytes[..part(bytes.len(), fault)]);
            Ok(())
        })
    }

    fn truncate(&mut self, len: u64) -> io::Result<()> {
        self.0.atomically(|state| {
            let node = &mut state.nodes[self.1];
            node.cached.resize(len as usize, 0);
            node.dirty_from = node.dirty_from.min(len as usize);
            Ok(())
        })
    }

    fn sync(&self) -> io::Result<()> {
        self.0.operate(|state, fault| {
            let node = &mut state.nodes[self.1];
            node.write_back(node.dirty_from + part(node.cached.len() - node.dirty_from, fault));
            node.dirty_from = node.cached.len();
            Ok(())
        })
    }

    fn lock_shared(&self) -> io::Result<()> {
        self.lock()
    }

    fn lock(&self) -> io::Result<()> {
        self.0.atomically(|_| Ok(()))
    }
}
