//! The real disk, with a log of changes and failures on request.

use std::any::Any;
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use postroom::fs::{Disk, File, FileSystem};

#[derive(Clone, Default)]
pub(crate) struct Spy(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    log: Vec<&'static str>,
    fault: Option<(&'static str, ErrorKind)>,
    ignores_locks: bool,
}

impl Spy {
    pub(crate) fn without_locks() -> Self {
        Self(Arc::new(Mutex::new(State { ignores_locks: true, ..State::default() })))
    }

    pub(crate) fn fail_once(&self, operation: &'static str, kind: ErrorKind) {
        self.0.lock().unwrap().fault = Some((operation, kind));
    }

    pub(crate) fn take_log(&self) -> Vec<&'static str> {
        std::mem::take(&mut self.0.lock().unwrap().log)
    }

    fn note(&self, operation: &'static str) -> io::Result<()> {
        let mut state = self.0.lock().unwrap();
        state.log.push(operation);
        let fault = state.fault.take_if(|(faulty, _)| *faulty == operation);
        fault.map_or(Ok(()), |(_, kind)| Err(kind.into()))
    }
}

impl FileSystem for Spy {
    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        Disk.create_dir(dir)
    }

    fn lock_dir(&self, dir: &Path) -> io::Result<Box<dyn Any + Send>> {
        if self.0.lock().unwrap().ignores_locks { Ok(Box::new(())) } else { Disk.lock_dir(dir) }
    }

    fn sync_dir(&self, _: &Path) -> io::Result<()> {
        self.note("sync_dir")
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        Disk.list(dir)
    }

    fn size(&self, file: &Path) -> io::Result<u64> {
        Disk.size(file)
    }

    fn read(&self, file: &Path, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        Disk.read(file, offset, length)
    }

    fn append(&self, file: &Path, keep: u64) -> io::Result<Box<dyn File>> {
        self.note("append")?;
        Ok(Box::new(SpiedFile(self.clone(), Disk.append(file, keep)?)))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.note("rename").and_then(|()| Disk.rename(from, to))
    }

    fn remove(&self, file: &Path) -> io::Result<()> {
        self.note("remove").and_then(|()| Disk.remove(file))
    }
}

struct SpiedFile(Spy, Box<dyn File>);

impl Write for SpiedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.note("write").and_then(|()| self.1.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.1.flush()
    }
}

impl File for SpiedFile {
    fn sync(&mut self) -> io::Result<()> {
        self.0.note("sync")
    }
}
