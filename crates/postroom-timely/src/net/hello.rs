//! The first thing that each end of a connection says.

use std::io::{self, Read};
use std::time::Duration;

/// The last byte is the version of all that processes say to each other.
const MAGIC: [u8; 8] = *b"postrom2";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Hello {
    pub(crate) process: usize,
    pub(crate) processes: usize,
    pub(crate) threads: usize,
    /// How long a silence it puts up with.
    pub(crate) timeout: Duration,
}

impl Hello {
    pub(super) fn encode(&self) -> Vec<u8> {
        let millis = u64::try_from(self.timeout.as_millis()).unwrap_or(u64::MAX);
        let numbers = [self.process as u64, self.processes as u64, self.threads as u64, millis];
        [MAGIC].into_iter().chain(numbers.map(u64::to_le_bytes)).flatten().collect()
    }

    pub(super) fn read(mut from: impl Read) -> io::Result<Self> {
        let mut word = || {
            let mut word = [0; 8];
            from.read_exact(&mut word).map(|()| word)
        };
        if word()? != MAGIC {
            return Err(io::Error::other("it is another program, or another version of postroom"));
        }
        let mut number = || word().map(u64::from_le_bytes);
        Ok(Self {
            process: number()? as usize,
            processes: number()? as usize,
            threads: number()? as usize,
            timeout: Duration::from_millis(number()?),
        })
    }

    /// `called` is the process that this one called, unless the `other` called it.
    pub(super) fn check(&self, other: &Self, called: Option<usize>) -> Result<(), String> {
        let Self { process, processes, threads, .. } = *other;
        let callers = self.process + 1..self.processes;
        if (processes, threads) != (self.processes, self.threads) {
            Err(format!(
                "process {process} is one of {processes} with {threads} threads each, but this is \
                 one of {} with {}; start all processes alike",
                self.processes, self.threads
            ))
        } else if !called.map_or(callers.contains(&process), |it| it == process) {
            Err(format!(
                "process {process} is not where the list of addresses has it; give all the same \
                 list, and each its own index"
            ))
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hello(process: usize) -> Hello {
        Hello { process, processes: 3, threads: 2, timeout: Duration::from_secs(10) }
    }

    #[test]
    fn it_reads_back_and_other_bytes_do_not() {
        assert_eq!(Hello::read(&*hello(1).encode()).unwrap(), hello(1));
        assert!(Hello::read(&[b'x'; 40][..]).is_err());
    }

    #[test]
    fn only_the_process_that_was_called_or_a_later_one_that_calls_is_accepted() {
        let accepts = |other, called| hello(1).check(&hello(other), called).is_ok();
        assert!(accepts(0, Some(0)) && accepts(2, None));
        assert!(!accepts(2, Some(0)) && !accepts(1, None) && !accepts(3, None));
    }
}
