//! Sets aside how a file was saved, so that a byte-order mark, CRLF or a missing last line end is no change of a line.

use super::{Conflict, pick};

const BOM: &[u8] = "\u{feff}".as_bytes();

/// Three versions with plain line ends, and the way in which their merge is to be saved.
pub struct Texts {
    bodies: [Vec<u8>; 3],
    has_bom: bool,
    is_crlf: bool,
    lacks_last_end: bool,
}

impl Texts {
    /// Returns `None` if a version is binary.
    pub fn read(versions: [&[u8]; 3]) -> Option<Self> {
        if versions.iter().any(|version| version.contains(&0)) {
            return None;
        }
        // A version that does not show a choice goes by ours.
        let choice = |of: &dyn Fn(&[u8]) -> Option<bool>| {
            let shown = versions.map(of);
            let usual = shown[1].or(shown[2]).or(shown[0]).unwrap_or(false);
            pick(shown.map(|shown| shown.unwrap_or(usual))).unwrap_or(usual)
        };
        let ends = |version: &[u8]| -> Vec<bool> {
            let lines = version.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n"));
            lines.map(|line| line.ends_with(b"\r\n")).collect()
        };
        // Mixed line ends stay as they are, each with its line.
        let is_uniform = versions.iter().all(|version| ends(version).windows(2).all(|pair| pair[0] == pair[1]));
        let body = |version: &[u8]| {
            let mut body = Vec::with_capacity(version.len() + 1);
            for line in version.strip_prefix(BOM).unwrap_or(version).split_inclusive(|byte| *byte == b'\n') {
                let bare = line.strip_suffix(b"\r\n").filter(|_| is_uniform).or(line.strip_suffix(b"\n"));
                body.extend_from_slice(bare.unwrap_or(line));
                body.push(b'\n');
            }
            body
        };
        Some(Self {
            bodies: versions.map(body),
            has_bom: choice(&|version| (!version.is_empty()).then(|| version.starts_with(BOM))),
            is_crlf: is_uniform && choice(&|version| ends(version).pop()),
            lacks_last_end: choice(&|version| version.last().map(|last| *last != b'\n')),
        })
    }

    /// Returns the versions. Each of their lines ends with a line feed.
    pub fn bodies(&self) -> [&[u8]; 3] {
        self.bodies.each_ref().map(Vec::as_slice)
    }

    /// Returns the versions as strings.
    pub fn utf8(&self) -> Result<[&str; 3], Conflict> {
        let [base, ours, theirs] = self
            .bodies()
            .map(|body| std::str::from_utf8(body).map_err(|_| Conflict::Syntax("it is not UTF-8".to_owned())));
        Ok([base?, ours?, theirs?])
    }

    /// Saves a merged body in the way that the two sides have chosen.
    pub fn write(&self, body: &[u8]) -> Vec<u8> {
        let body = body.strip_suffix(b"\n").filter(|_| self.lacks_last_end).unwrap_or(body);
        let lines: Vec<&[u8]> = body.split(|byte| *byte == b'\n').collect();
        let end: &[u8] = if self.is_crlf { b"\r\n" } else { b"\n" };
        [if self.has_bom { BOM } else { b"" }, &lines.join(end)].concat()
    }
}
