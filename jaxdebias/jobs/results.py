"""Write the best texts and the lists of a run."""

import dataclasses
from collections.abc import Iterable
from contextlib import ExitStack

from jaxdebias.documents import Translated
from jaxdebias.documents.formats import Document
from jaxdebias.errors import JaxdebiasError
from jaxdebias.files.reading import FilePath, one_line
from jaxdebias.files.writing import (
    Paths,
    check_no_overwrite,
    check_writable,
    is_stream,
    open_output,
)
from jaxdebias.lists.formats.detection import writer_for
from jaxdebias.lists.nbest import NBest
from jaxdebias.lists.records import Segment


@dataclasses.dataclass(frozen=True)
class Results:
    texts: FilePath
    lists: FilePath | None = None
    list_format: str | None = None

    def check(self, inputs: Paths = (), other_outputs: Paths = ()) -> None:
        """Refuse an output that cannot be written or is also an input, before the work begins."""
        writer_for(self.list_format or "native")
        if self.lists is None and self.list_format is not None:
            raise JaxdebiasError("--nbest-format has no effect without --nbest-out")
        outputs = [("the output", self.texts), ("--nbest-out", self.lists), *other_outputs]
        check_no_overwrite(inputs, outputs)
        for path in (self.texts, self.lists):
            if path is not None:
                check_writable(path)

    def write(self, windows: Iterable[NBest], document: Document | None = None) -> None:
        """Write all windows. A pipe gets each at once, but a file or a document only when whole."""
        translations = list[Translated]()
        write_lists = writer_for(self.list_format or "native")
        with ExitStack() as stack:
            files = {
                path: stack.enter_context(open_output(path))
                for path in (self.texts, self.lists)
                if path is not None
            }
            for nbest in windows:
                if self.lists is not None:
                    write_lists(nbest, files[self.lists])
                if document:
                    translations += map(_translated, nbest.best_texts(), nbest.lines())
                else:
                    lines = (f"{one_line(text)}\n" for text in nbest.best_texts())
                    files[self.texts].write("".join(lines).encode())
                for path in filter(is_stream, files):
                    files[path].flush()
            if document:
                files[self.texts].write(document.written(translations))


def _translated(text: str, parts: Iterable[Segment]) -> Translated:
    return Translated(text, [notice.message for part in parts for notice in part.notices_of_winner])
