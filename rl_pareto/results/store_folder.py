"""A folder on a disk or in an object store, whose files are replaced whole or not at all."""

import json
import os
import re
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from pyarrow import fs

Location = str | os.PathLike[str]

_PARTIAL = ".partial"


@dataclass(frozen=True)
class Folder:
    location: str
    """An absolute path or a URI: what `Folder.at` takes to open the same folder elsewhere."""
    _files: fs.FileSystem = field(repr=False, compare=False)
    _root: str = field(repr=False, compare=False)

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
            return type(self)(root, self._files, root)
        path, mark, options = self.location.partition("?")
        return type(self)(move(path.rstrip("/")) + mark + options, self._files, root)

    def folders(self) -> list[str]:
        return [entry.base_name for entry in self._list() if entry.type == fs.FileType.Directory]

    def files(self) -> list[str]:
        return [entry.base_name for entry in self._list() if entry.is_file]

    def _list(self) -> list[fs.FileInfo]:
        entries = self._files.get_file_info(fs.FileSelector(self._root, allow_not_found=True))
        return sorted(entries, key=lambda entry: entry.base_name)

    def has(self, name: str) -> bool:
        return bool(self._files.get_file_info(f"{self._root}/{name}").is_file)

    def read(self, name: str) -> bytes | None:
        """The file's contents, or None if there is no such file."""
        try:
            with self._files.open_input_stream(f"{self._root}/{name}", compression=None) as file:
                return file.read()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self, name: str, data: bytes) -> None:
        """Replace a file. A crash or a full disk leaves the old contents in place."""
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
            self._files.delete_file(f"{self._root}/{name}")

    def delete_partial_files(self) -> None:
        """Clear away what a killed writer left half-written."""
        for name in self.files():
            if name.endswith(_PARTIAL):
                self.delete(name)

    def read_json(self, name: str) -> Any:
        data = self.read(name)
        try:
            return None if data is None else json.loads(data)
        except ValueError as error:
            raise ValueError(f"{name} in {self.location} is damaged: {error}") from None

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, json.dumps(value, indent=1, ensure_ascii=False).encode() + b"\n")
