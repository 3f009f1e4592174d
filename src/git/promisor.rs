//! Fetches the trees and blobs that a partial clone lacks, when they are needed.

use gix::objs::{Data, Find};

use super::{Git, Objects, Upstream};

/// This is an object store that has git fetch what is missing, which gix does not do.
pub(super) struct Fetching<'a>(pub &'a Objects);

impl Find for Fetching<'_> {
    fn try_find<'a>(&self, id: &gix::oid, buffer: &'a mut Vec<u8>) -> gix::Result<Option<Data<'a>>> {
        let Self(objects) = self;
        if let Some(Data { kind, object_hash, .. }) = objects.try_find(id, buffer)? {
            return Ok(Some(Data { kind, object_hash, data: buffer }));
        }
        let folder = crate::os::files::resolve(objects.0.git_dir());
        let git = Git::at(&folder).no_hooks().env("GIT_DIR", &folder);
        // If it fails, the object is reported as missing.
        let _ = Upstream::without_prompts(git).args(["cat-file", "-t", &id.to_string()]).run();
        objects.try_find(id, buffer)
    }
}
