"""FTP, on which a refusal passes neither for an empty folder nor for a missing file."""

import ftplib
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fsspec.implementations.ftp import FTPFileSystem


class FtpFiles(FTPFileSystem):  # type: ignore[misc]
    """fsspec calls a folder empty, and a file missing, whatever the server's error is."""

    def ls(self, path: str, detail: bool = True, **options: Any) -> Any:
        if not (entries := super().ls(path, detail, **options)):
            lines: list[str] = []
            with self._explaining(path):
                self.ftp.cwd(f"/{path.lstrip('/')}")
                self.ftp.dir(lines.append)
            is_empty = all(re.fullmatch(r"total \d+|.* \.\.?|", line) for line in lines)
            # Another process may have just written its first file.
            if not is_empty and not (entries := super().ls(path, detail, **options)):
                raise OSError("the server's listing is incomplete, or not in Unix form")
        return entries

    def cat_file(self, path: str, start: int = 0, end: int | None = None) -> bytes:
        self.ftp.voidcmd("TYPE I")
        with self._explaining(path):
            link = self.ftp.transfercmd(f"RETR {path}", start or None)
            with link, link.makefile("rb") as stream:
                data: bytes = stream.read(-1 if end is None else end - start)
            try:
                self.ftp.voidresp()
            except ftplib.error_temp:
                if start + len(data) != end:  # A server also objects when we end a range early.
                    raise
        return data

    def pipe_file(self, path: str, content: bytes) -> None:
        with self._explaining("/"):
            self.ftp.storbinary(f"STOR {path}", io.BytesIO(content), self.blocksize)

    def rm_file(self, path: str) -> None:
        with self._explaining(path):
            self.ftp.delete(path)

    @contextmanager
    def _explaining(self, path: str) -> Iterator[None]:
        """Missing and forbidden have one code, so the folder above must tell which it is."""
        try:
            yield
        except ftplib.error_perm as error:
            self.info(path)
            raise PermissionError(str(error)) from None
