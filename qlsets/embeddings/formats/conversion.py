"""Converting a file in another format to `EmbeddingData`, or to a `.qlm` file."""

import re
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from qlsets.core.errors import InputFileError
from qlsets.core.progress import Progress, report_progress
from qlsets.core.threads import map_ahead
from qlsets.embeddings.auto_angle import calibrate_angle
from qlsets.embeddings.data import EmbeddingData
from qlsets.embeddings.formats.fasttext import is_fasttext, read_fasttext
from qlsets.embeddings.formats.qlm import MAGIC, QlmWriter
from qlsets.embeddings.formats.row_filter import RowFilter, VectorBlock
from qlsets.embeddings.formats.source import open_model_stream
from qlsets.embeddings.formats.word2vec import read_word2vec
from qlsets.embeddings.frequency import WordFrequencies
from qlsets.embeddings.storage import VectorArrays
from qlsets.io.writing import sync_in_background

_PICKLE_PATTERN = re.compile(rb"\x80[\x02-\x05]|cgensim\.|ccopy_reg\n|\([dl]p\d+\n|[]}]q\0")
_NON_MODEL_SIGNATURES = {
    rb"(?i)\s*<(!doctype html|html[\s>]|head>|\?xml|!--)(?![ \t]*-?\d*\.\d)": (
        "an HTML page, not a model",
        "the download gave a web page; fetch the file from its raw or direct link",
    ),
    rb"version https://git-lfs": (
        "a Git LFS pointer, not a model",
        "fetch the file itself with: git lfs pull",
    ),
    re.escape(MAGIC): (
        "a compressed or piped .qlm file",
        "a .qlm is memory-mapped, so decompress it to a file first",
    ),
    rb"\x93NUMPY": (
        "a NumPy array, not a model",
        "it has no words; in Python: qlsets.Embedding(words, numpy.load(path))",
    ),
    rb"(?s).{257}ustar[\0 ]": ("a tar archive, not a model", "extract it, and load the vector file"),
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": (
        "compressed in an unsupported format",
        "decompress it; gzip, bzip2, xz, zstd and zip are read directly",
    ),
}


def _reject_non_model(head: bytes, name: str) -> None:
    """Raise `InputFileError` if the first bytes, `head`, identify a format that is not a model."""
    if not head:
        raise InputFileError(f"{name} is empty")
    if _PICKLE_PATTERN.match(head):
        command = (
            f"import gensim; m = gensim.utils.SaveLoad.load({name!r}); "
            'getattr(m, "wv", m).save_word2vec_format("model.bin", binary=True)'
        )
        raise InputFileError(
            f"{name} is a Python pickle, like gensim's .kv and .model files; "
            "qlsets never opens one, because that can run any code",
            f"if you trust it, convert it where gensim is installed, in Python: {command}",
        )
    for pattern, (description, hint) in _NON_MODEL_SIGNATURES.items():
        if re.match(pattern, head.removeprefix(b"\xef\xbb\xbf")):
            raise InputFileError(f"{name} is {description}", hint)


@dataclass(frozen=True, slots=True)
class ModelConverter:
    path: Path
    limit: int | None
    member: str | None
    encoding: str | None

    def _create_filter(self) -> RowFilter:
        # Only the file name, so that a saved model does not reveal its owner's directories.
        options = {"member": self.member, "encoding": self.encoding, "limit": self.limit}
        origin = {"source": self.path.name} | {key: value for key, value in options.items() if value}
        return RowFilter(origin, self.limit)

    def _iter_blocks(self) -> Generator[VectorBlock]:
        encoding, task, word_count = self.encoding or "utf-8", f"reading {self.path.name}", 0
        with open_model_stream(self.path, self.member) as stream:
            _reject_non_model(stream.head, stream.name)
            if is_fasttext(stream.head):
                blocks = read_fasttext(stream, encoding)
            else:
                blocks = read_word2vec(stream, self.path, encoding, self.limit)
            report_progress(Progress(task, 0, None))
            try:
                for block in blocks:
                    yield block
                    word_count += len(block.words)
                    fraction = word_count / self.limit if self.limit else stream.get_read_fraction()
                    total = None if fraction is None else 1
                    report_progress(Progress(task, min(fraction or 0, 0.99), total, f"{word_count:,} words"))
            except UnicodeError as error:
                raise InputFileError(f"{stream.name} is not {encoding} text: {error}") from error
            finally:
                report_progress(Progress(task, 1, 1))

    def read_data(self) -> EmbeddingData:
        with closing(self._iter_blocks()) as blocks:
            return self._create_filter().collect_data(blocks, str(self.path))

    def write_qlm(self, file: BinaryIO) -> None:
        """Write the model as `.qlm`, holding only its words and a few blocks of vectors in memory."""
        row_filter, writer = self._create_filter(), QlmWriter(file)
        with closing(self._iter_blocks()) as blocks, sync_in_background(file):
            for _ in map_ahead(writer.write, row_filter.filter_blocks(blocks), 1):
                pass
            words, norms, counts = row_filter.finish_vocabulary(str(self.path))
            arrays = VectorArrays(writer.map_matrix((len(words), row_filter.dim)), norms)
            frequency = WordFrequencies(words, counts)
            # The angle needs frequencies, and a load should not wait for wordfreq's lists.
            angle = None if frequency.source == "wordfreq" else calibrate_angle(arrays, frequency.order)
            data = EmbeddingData(words, arrays, row_filter.origin, counts, row_filter.subwords)
            writer.finish_file(data, angle)
