"""Serves FOLDER at MOUNT as APFS would: a name keeps its spelling, and answers to any case and Unicode composition.

Usage: /usr/bin/python3 caseless.py FOLDER MOUNT. It needs Debian's python3-fusepy, and unmounts on SIGTERM.
"""

import os
import sys
import unicodedata

import fusepy

STAT_FIELDS = ("st_mode", "st_ino", "st_nlink", "st_uid", "st_gid", "st_size")


def key(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()


class Caseless(fusepy.Operations):
    use_ns = True

    def __init__(self, folder: str) -> None:
        self.folder = folder

    def stored(self, path: str) -> str:
        """Where the path is kept, or would be if it were made."""
        if os.path.lexists(self.folder + path):
            return self.folder + path
        parent, name = os.path.split(path)
        folder = self.stored(parent)
        matches = [other for other in os.listdir(folder) if key(other) == key(name)]
        return os.path.join(folder, matches[0] if matches else name)

    def getattr(self, path, handle=None):
        found = os.fstat(handle) if handle else os.lstat(self.stored(path))
        times = {name: getattr(found, name + "_ns") for name in ("st_atime", "st_mtime", "st_ctime")}
        return times | {name: getattr(found, name) for name in STAT_FIELDS}

    def rename(self, source, target):
        # As on APFS, a file that is replaced lends its spelling to the new one.
        old, new = self.stored(source), self.stored(target)
        os.rename(old, os.path.join(os.path.dirname(new), os.path.basename(target)) if old == new else new)

    def readdir(self, path, _handle):
        return [".", "..", *os.listdir(self.stored(path))]

    def readlink(self, path):
        return os.readlink(self.stored(path))

    def symlink(self, path, target):
        os.symlink(target, self.stored(path))

    def link(self, path, source):
        os.link(self.stored(source), self.stored(path))

    def mkdir(self, path, mode):
        os.mkdir(self.stored(path), mode)

    def rmdir(self, path):
        os.rmdir(self.stored(path))

    def unlink(self, path):
        os.unlink(self.stored(path))

    def chmod(self, path, mode):
        os.chmod(self.stored(path), mode)

    def utimens(self, path, times=None):
        os.utime(self.stored(path), follow_symlinks=False, **({"ns": times} if times else {}))

    def truncate(self, path, length, handle=None):
        os.truncate(handle or self.stored(path), length)

    def create(self, path, mode, _info=None):
        return os.open(self.stored(path), os.O_CREAT | os.O_EXCL | os.O_RDWR, mode)

    def open(self, path, flags):
        return os.open(self.stored(path), flags)

    def read(self, _path, size, offset, handle):
        return os.pread(handle, size, offset)

    def write(self, _path, content, offset, handle):
        return os.pwrite(handle, content, offset)

    def release(self, _path, handle):
        os.close(handle)


# The kernel must remember no name, as it cannot know which others mean the same file.
NO_CACHE = {"entry_timeout": 0, "negative_timeout": 0, "attr_timeout": 0}
fusepy.FUSE(Caseless(sys.argv[1]), sys.argv[2], foreground=True, nothreads=True, use_ino=True, **NO_CACHE)
