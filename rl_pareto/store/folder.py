"""A folder on a disk or in an object store, whose files are replaced whole or not at all."""

import errno
import json
import os
import re
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import tenacity
from pyarrow import fs

Location = str | os.PathLike[str]


OUTAGE_SECONDS = 900.0
"""How long a running sweep waits for its storage to come back."""

_PARTIAL = ".partial"
_PASSING = (errno.EIO, errno.ESTALE, errno.EAGAIN, errno.ETIMEDOUT)  # From network file systems.
_LASTING = re.compile("ACCESS_DENIED|NO_SUCH_BUCKET|INVALID_ACCESS_KEY|SIGNATURE|PERMISSION_DENIED")
_REREADS = 5


class DamagedFileError(ValueError):
    pass


@dataclass(frozen=True)
class Folder:
    location: str
    """An absolute path or a URI: what `Folder.at` takes to open the same folder elsewhere."""
    _files: fs.FileSystem = field(repr=False, compare=False)
    _root: str = field(repr=False, compare=False)
    patience: float = field(default=5.0, compare=False)
    """The seconds for which a failing call is tried again."""

    @classmethod
    def at(cls, location: Location) -> Self:
        text = os.fspath(location)
        if "://" not in text:
            path = str(Path(text).expanduser().resolve())
            return cls(path, fs.LocalFileSystem(), path)
        # A key may hold a slash, which would hide it from a URI parser.
        if re.search(r"^s3://.*@|://.*:.*@|[?&]sig=", text):
            raise ValueError(
                "Keys in a storage URI would show up in logs and reports. Remove them, and set "
                "them in the environment (AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY for S3)."
            )
        files, root = fs.FileSystem.from_uri(text)
        return cls.at(root) if files.type_name == "local" else cls(text, files, root.rstrip("/"))

    def patient(self) -> Self:
        return replace(self, patience=OUTAGE_SECONDS)

    @property
    def is_local(self) -> bool:
        return self._files.type_name == "local"

    @property
    def name(self) -> str:
        return self._root.rpartition("/")[2]

    @property
    def parent(self) -> Self:
        return self._at(self._root.rpartition("/")[0], lambda path: path.rpartition("/")[0])

    def __truediv__(self, name: str) -> Self:
        return self._at(f"{self._root}/{name}", lambda path: f"{path}/{quote(name)}")

    def _at(self, root: str, move: Any) -> Self:
        if self.is_local:
            return replace(self, location=root, _root=root)
        path, mark, options = self.location.partition("?")
        return replace(self, location=move(path.rstrip("/")) + mark + options, _root=root)

    def _retried[T](self, call: Callable[..., T], *arguments: Any) -> T:
        def may_pass(error: BaseException) -> bool:
            if not isinstance(error, OSError) or isinstance(error, FileNotFoundError):
                return False
            return error.errno in _PASSING if self.is_local else not _LASTING.search(str(error))

        return tenacity.Retrying(
            retry=tenacity.retry_if_exception(may_pass),
            wait=tenacity.wait_random_exponential(0.25, 20),
            stop=tenacity.stop_before_delay(self.patience),
            reraise=True,
        )(call, *arguments)

    def folders(self) -> list[str]:
        return [entry.base_name for entry in self._list() if entry.type == fs.FileType.Directory]

    def files(self) -> list[str]:
        return [entry.base_name for entry in self._list() if entry.is_file]

    def _list(self) -> list[fs.FileInfo]:
        selector = fs.FileSelector(self._root, allow_not_found=True)
        entries = self._retried(self._files.get_file_info, selector)
        return sorted(entries, key=lambda entry: entry.base_name)

    def has(self, name: str) -> bool:
        return bool(self._info(name).is_file)

    def modified(self, name: str) -> float:
        return float(self._info(name).mtime.timestamp())

    def _info(self, name: str) -> fs.FileInfo:
        return self._retried(self._files.get_file_info, f"{self._root}/{name}")

    def read(self, name: str) -> bytes | None:
        """The file's contents, or None if there is no such file."""
        return self._retried(self._read, name)

    def parse[T](self, name: str, parser: Callable[[bytes], T]) -> T | None:
        """The same, through a parser that raises a ValueError for what it cannot read.

        Arrow asks an object store for a file's size, then for that many bytes. A file replaced
        in between comes back cut short, and is whole at the next try.
        """
        for _ in range(1 if self.is_local else _REREADS):
            try:
                return None if (data := self.read(name)) is None else parser(data)
            except ValueError as error:
                problem = error
        raise DamagedFileError(f"{name} in {self.location} is damaged: {problem}")

    def _read(self, name: str) -> bytes | None:
        try:
            with self._files.open_input_stream(f"{self._root}/{name}", compression=None) as file:
                return file.read()
        except FileNotFoundError, NotADirectoryError:
            return None

    def write(self, name: str, data: bytes) -> None:
        """Replace a file. A crash or a full disk leaves the old contents in place."""
        self._retried(self._write, name, data)

    def _write(self, name: str, data: bytes) -> None:
        if not self.is_local:  # An object appears only when its upload is complete.
            with self._files.open_output_stream(f"{self._root}/{name}", compression=None) as file:
                file.write(data)
            return
        path = Path(self._root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{_PARTIAL}")
        try:
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def append(self, name: str, data: bytes) -> None:
        """Extend a file in place, for readers that keep it open. A crash can tear its end."""
        if not self.is_local:
            return self.write(name, (self.read(name) or b"") + data)
        with Path(self._root, name).open("ab") as file:
            file.write(data)

    def delete(self, name: str) -> None:
        if self.has(name):
            self._retried(self._files.delete_file, f"{self._root}/{name}")

    def set_aside(self, name: str) -> None:
        """Make room for a new file, and lose nothing."""
        if (data := self.read(name)) is not None:
            self.write(f"{name}.old", data)
            self.delete(name)

    def delete_partial_files(self) -> None:
        """Clear away what a killed writer left half-written."""
        for name in self.files():
            if name.endswith(_PARTIAL):
                self.delete(name)

    def read_json(self, name: str) -> Any:
        return self.parse(name, json.loads)

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, json.dumps(value, indent=1, ensure_ascii=False).encode() + b"\n")
