//! Checkpoints whose files are not as they were written. These use the real disk, whose reads
//! must be bounded by what is there.

use std::fs;
use std::path::{Path, PathBuf};

use postroom::{CheckpointName, Checkpoints, RestoreFrom};
use postroom_tests::*;
use serde_json::Value;
use tempfile::TempDir;

use crate::job::{Job, files_of, seen};

const DAMAGED: &str = "is damaged";
const REMEDY: &str = "put back a good copy, or restore another checkpoint";
/// The magic bytes, the format and the length of the body.
const HEADER: usize = 8 + 4 + 8;

/// A folder with checkpoint 1 of the record 1, and checkpoint 2 of the record 2 as well.
struct Folder {
    dir: TempDir,
    data: PathBuf,
    manifest: PathBuf,
}

impl Folder {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let mut rig = Job::default().try_start(Checkpoints::in_dir(dir.path()).retain(2)).unwrap();
        rig.send(0, [record(1)]).checkpoint().unwrap();
        rig.send(0, [record(2)]).handle.suspend();
        rig.end().unwrap();
        let [data, manifest] = [0, 1].map(|file| dir.path().join(&files_of(&[2])[file]));
        Self { dir, data, manifest }
    }

    fn checkpoints(&self) -> Checkpoints {
        Checkpoints::in_dir(self.dir.path())
    }

    #[track_caller]
    fn assert_refused(&self, file: &Path, problem: &str, remedy: &str) {
        let error = Job::default().try_start(self.checkpoints()).unwrap_err();
        assert_says(&error, &format!("{} {problem}", file.display()));
        assert_says(&error, remedy);
    }

    #[track_caller]
    fn assert_restores(&self, number: u64, records: &[i64]) {
        let from = RestoreFrom::Named(CheckpointName::Id(id(number)));
        assert_eq!(
            seen(&mut Job::default().try_start(self.checkpoints().restore(from)).unwrap()),
            records
        );
        // Restoring an older checkpoint makes a copy of it the latest, which would hide the damage.
        for entry in fs::read_dir(self.dir.path()).unwrap().map(Result::unwrap) {
            let name = entry.file_name().into_string().unwrap();
            if name.starts_with("checkpoint-") && !files_of(&[1, 2]).contains(&name) {
                fs::remove_file(entry.path()).unwrap();
            }
        }
    }

    /// Checks that each damaged form of `file` is refused, and that both remedies work.
    #[track_caller]
    fn assert_damaged(&self, file: &Path, damage: impl FnOnce(&[u8]) -> Vec<Vec<u8>>) {
        let good = fs::read(file).unwrap();
        for bad in damage(&good).into_iter().step_by(effort(11, 1)) {
            // A new file, since some file systems flush one that is overwritten.
            fs::remove_file(file).and_then(|()| fs::write(file, bad)).unwrap();
            self.assert_refused(file, DAMAGED, REMEDY);
        }
        self.assert_restores(1, &[1]);
        fs::write(file, good).unwrap();
        self.assert_restores(2, &[1, 2]);
    }
}

/// A manifest with `bytes` put at `offset`, and the checksum as it was.
fn patched(manifest: &[u8], offset: usize, bytes: &[u8]) -> Vec<u8> {
    [&manifest[..offset], bytes, &manifest[offset + bytes.len()..]].concat()
}

fn with_valid_checksum(manifest: &[u8]) -> Vec<u8> {
    let end = manifest.len() - 4;
    patched(manifest, end, &crc32fast::hash(&manifest[..end]).to_le_bytes())
}

fn with_body(manifest: &[u8], body: &[u8]) -> Vec<u8> {
    let length = (body.len() as u64).to_le_bytes();
    with_valid_checksum(&[&manifest[..HEADER - 8], &length, body, &[0; 4]].concat())
}

#[test]
fn a_file_cut_short_at_any_byte_is_refused() {
    let folder = Folder::new();
    for file in [&folder.manifest, &folder.data] {
        folder
            .assert_damaged(file, |good| (0..good.len()).map(|end| good[..end].to_vec()).collect());
    }
}

#[test]
fn a_bit_flipped_in_any_byte_is_refused() {
    let folder = Folder::new();
    for file in [&folder.manifest, &folder.data] {
        folder.assert_damaged(file, |good| {
            // Every bit of the header, and elsewhere each in turn.
            let bits = (0..good.len() * 8).filter(|bit| bit / 8 < HEADER || bit % 8 == bit / 8 % 8);
            bits.map(|bit| patched(good, bit / 8, &[good[bit / 8] ^ 1 << (bit % 8)])).collect()
        });
    }
}

#[test]
fn a_file_of_another_checkpoint_or_a_manifest_with_a_tail_is_refused() {
    let folder = Folder::new();
    let older = |file: usize| fs::read(folder.dir.path().join(&files_of(&[1])[file])).unwrap();
    folder.assert_damaged(&folder.data, |_| vec![older(0)]);
    folder.assert_damaged(&folder.manifest, |good| vec![older(1), [good, b"\n"].concat()]);
}

#[test]
fn missing_data_is_refused_with_the_remedy_for_damage() {
    let folder = Folder::new();
    fs::remove_file(&folder.data).unwrap();
    folder.assert_refused(&folder.data, DAMAGED, REMEDY);
    folder.assert_restores(1, &[1]);
}

#[test]
fn a_manifest_that_claims_gigabytes_is_refused() {
    let folder = Folder::new();
    folder.assert_damaged(&folder.manifest, |good| {
        let lengths = [64 << 30, u64::MAX].map(|it| patched(good, HEADER - 8, &it.to_le_bytes()));
        // In MessagePack, a map whose one field has 2^32 - 1 elements or bytes.
        let bodies = [0xdd, 0xdb, 0xc6].map(|kind| {
            with_body(good, &[b"\x81\xa9operators", &[kind, 0xff, 0xff, 0xff, 0xff][..]].concat())
        });
        lengths.into_iter().flat_map(|it| [with_valid_checksum(&it), it]).chain(bodies).collect()
    });
}

#[test]
fn a_block_that_claims_gigabytes_is_refused_even_with_a_valid_checksum() {
    let folder = Folder::new();
    let good = fs::read(&folder.manifest).unwrap();
    for field in ["offset", "length", "entries"] {
        for claim in [64 << 30, u64::MAX] {
            let mut body: Value = rmp_serde::from_slice(&good[HEADER..]).unwrap();
            let mut operators = body["operators"].as_array_mut().unwrap().iter_mut();
            let sum = operators.find(|operator| operator["name"] == "sum").unwrap();
            *sum["states"][0]["blocks"][0].get_mut(field).unwrap() = claim.into();
            fs::write(&folder.manifest, with_body(&good, &rmp_serde::to_vec(&body).unwrap()))
                .unwrap();
            folder.assert_refused(&folder.data, DAMAGED, REMEDY);
        }
    }
    folder.assert_restores(1, &[1]);
}

#[test]
fn a_newer_format_is_refused_as_such_whatever_its_body() {
    let folder = Folder::new();
    let newer = patched(&fs::read(&folder.manifest).unwrap(), 8, &3_u32.to_le_bytes());
    for manifest in [with_valid_checksum(&newer), with_body(&newer, b"something new")] {
        fs::write(&folder.manifest, manifest).unwrap();
        let remedy = "upgrade postroom, or restore an older checkpoint";
        folder.assert_refused(&folder.manifest, "has format 3", remedy);
    }
    folder.assert_restores(1, &[1]);
}
