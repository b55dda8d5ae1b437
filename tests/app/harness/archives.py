"""Zip archives as other programs write them."""

import zipfile


class _UnflaggedZipInfo(zipfile.ZipInfo):
    """A member whose name is stored in `encoding`, without the flag that declares UTF-8."""

    def __init__(self, name, encoding):
        super().__init__(name)
        self.encoding = encoding

    def _encodeFilenameFlags(self):
        return self.filename.encode(self.encoding), self.flag_bits


def write_unflagged_zip(path, files, encoding="utf-8"):
    """Write `files`, a mapping from name to content, and return `path`. macOS writes UTF-8 in this way."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(_UnflaggedZipInfo(name, encoding), content)
    return path
