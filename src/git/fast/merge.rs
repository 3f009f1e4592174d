//! Merges two trees that change different files, with no process started.

use std::collections::BTreeSet;

use super::eligibility::{Decline, FastPath};
use crate::git::{Entry, Objects, Oid, RepoPath};

impl Objects {
    /// Merges the trees of the base, our side and their side. It returns `None` where git has to do that.
    pub(in crate::git) fn merge_disjoint(&self, trees: [Oid; 3]) -> Option<Oid> {
        FastPath::DisjointMerge.attempt(self, || {
            let mut edits = Vec::new();
            self.collect_their_edits(&RepoPath::default(), trees, &mut edits)?;
            Ok(self.edit(trees[1], edits.iter().map(|(path, entry)| (path, *entry)))?)
        })
    }

    /// Collects their changes below `path`. It declines if both sides changed an entry that is not a folder in all
    /// three trees, since only such an entry can bring a content merge or a rename into play.
    fn collect_their_edits(
        &self,
        path: &RepoPath,
        trees: [Oid; 3],
        edits: &mut Vec<(RepoPath, Option<Entry>)>,
    ) -> Result<(), Decline> {
        let [base, ours, theirs] = trees.map(|tree| self.entries(Some(tree)));
        let (base, ours, theirs) = (base?, ours?, theirs?);
        for name in base.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
            let sides = [&base, &ours, &theirs].map(|side| side.get(name).copied());
            if sides[2] == sides[0] {
                continue;
            }
            if sides[1] == sides[0] {
                edits.push((path.join(name), sides[2]));
                continue;
            }
            let [Some(base), Some(ours), Some(theirs)] = sides.map(|side| side.and_then(Entry::folder)) else {
                return Err(Decline::Case("both sides changed one path"));
            };
            self.collect_their_edits(&path.join(name), [base, ours, theirs], edits)?;
        }
        Ok(())
    }
}
