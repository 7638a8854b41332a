"""Follows `extends` from file to file."""

from pathlib import Path

from tspec.spec.files import LIBRARY_PREFIX, beside, library_path, no_such_file
from tspec.spec.limits import MAX_NESTING
from tspec.spec.syntax.merging import overlay
from tspec.spec.syntax.nodes import Log, Node
from tspec.spec.syntax.reading import Document, read_documents
from tspec.spec.syntax.schema import check_schema
from tspec.spec.wording import quote


class Bases:
    """The files that specs extend, each read once."""

    def __init__(self) -> None:
        self._documents: dict[Path, list[Document]] = {}

    def inherit(self, spec: Node, log: Log) -> Node | None:
        """The spec laid over all that it extends, or None if some of that cannot be read."""
        chain = [spec]
        while "extends" in chain[-1]:
            link = chain[-1].get("extends")
            base = link and self._base(link, [layer.place.path for layer in chain], log)
            if base is None:
                return None
            chain.append(base)
        merged = chain.pop()
        while chain:
            merged = overlay(merged, chain.pop())
        return merged

    def _base(self, link: Node, chain: list[Path], log: Log) -> Node | None:
        in_library = link.text.startswith(LIBRARY_PREFIX)
        path = library_path(link.text) if in_library else beside(link.place.path, link.text)
        if problem := no_such_file(path, link.text):
            log.add(link, problem)
        elif any(path.samefile(earlier) for earlier in chain):
            loop = " -> ".join(quote(file.name) for file in [*chain, path])
            log.add(link, f"`extends` makes a loop: {loop}; move the shared keys to a file that extends nothing")
        elif len(chain) > MAX_NESTING:
            log.add(link, f"this chain of `extends` passes the limit of {MAX_NESTING} files")
        elif len(documents := self._read(path)) > 1:
            log.add(link, f"{quote(link.text)} holds {len(documents)} specs, but `extends` needs a file with one")
        else:
            log += documents[0].log
            return None if documents[0].root.broken else documents[0].root
        return None

    def _read(self, path: Path) -> list[Document]:
        if path not in self._documents:
            self._documents[path] = read_documents(path)
            for document in self._documents[path]:
                check_schema(*document)
        return self._documents[path]
