//! Copies blocks into a checkpoint's own file, so that it needs no other's.

use super::{CheckpointError, Storage};
use crate::checkpoint::format::{Block, CheckpointId, CheckpointName, Manifest, first_batch};

impl Storage {
    /// Commits a copy of a checkpoint under a new id.
    pub(crate) fn copy(
        &mut self,
        name: &CheckpointName,
        id: CheckpointId,
    ) -> Result<(), CheckpointError> {
        let mut manifest = Manifest { id, files: Vec::new(), ..self.manifest(name)? };
        self.begin(id, CheckpointName::Id(id), false)?;
        let append = |storage: &mut Self, bytes: &[u8]| storage.write(id, 0, bytes);
        self.gather(name, manifest.blocks_mut().collect(), 0, append)
            .inspect_err(|_| self.discard())?;
        self.seal(vec![manifest], &|| false)?;
        self.commit()
    }

    /// Hands `append` the bytes of some blocks of `source`, and lists them from `offset` in part 0.
    pub(super) fn gather(
        &mut self,
        source: &CheckpointName,
        mut blocks: Vec<&mut Block>,
        mut offset: u64,
        mut append: impl FnMut(&mut Self, &[u8]),
    ) -> Result<(), CheckpointError> {
        blocks.sort_by_key(|block| (block.file(), block.offset));
        let mut blocks = blocks.into_iter();
        while blocks.len() > 0 {
            let batch = first_batch(blocks.as_slice().iter().map(|block| **block));
            for (bytes, block) in self.read_blocks(source, &batch)?.into_iter().zip(&mut blocks) {
                block.check(&bytes, &self.location.of(Some(&block.file().name(source))))?;
                append(self, &bytes);
                (block.checkpoint, block.part, block.offset) = (None, 0, offset);
                offset += block.length;
            }
        }
        Ok(())
    }
}
