"""Base classes that choose between a format's native file and its TFRecord form."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from weald._files import StrPath
from weald.records._paths import is_tfrecord
from weald.records._reader import Reader
from weald.records._tfrecord.files import TFRecordReader, TFRecordWriter, check_compression_type
from weald.records._writer import Writer, require_type


class DispatchingReader(Reader):
    """Read TFRecords of `record_type` if the file's name holds `.tfrecord`, and the native format otherwise.

    A format defines `record_type` and `native_reader`, and perhaps `after_open` and `select`.
    """

    record_type: ClassVar[Any]

    def __init__(self, path: StrPath, *, compression_type: str | None = None, **options: Any) -> None:
        check_compression_type(compression_type)
        self.path, self.is_native = path, not is_tfrecord(path)
        if self.is_native:
            self._source = self.native_reader(path, **options)
        else:
            self._source = TFRecordReader(path, self.record_type, **options)
        self.header = self._source.header
        self.after_open()

    @abstractmethod
    def native_reader(self, path: StrPath) -> Reader:
        """Open the native file. It also receives any options that the constructor does not know."""

    def after_open(self) -> None:
        """A hook that runs once `header` is set."""

    def select(self, records: Iterable[Any]) -> Iterable[Any]:
        """A hook that filters or changes records, native or not, in iteration and in queries."""
        return records

    def read_all(self) -> Iterable[Any]:
        return self.select(self._source.read_all())

    def read_region(self, region: Any) -> Iterable[Any]:
        return self.select(self._source.read_region(region))

    def close(self) -> None:
        super().close()
        self._source.close()

    def _contig_lengths(self) -> Mapping[str, int]:
        return self._source._contig_lengths()


class DispatchingWriter(Writer):
    """Write TFRecords if the file's name holds `.tfrecord`, and otherwise the format of `native_writer`."""

    record_type: ClassVar[Any]

    def __init__(self, path: StrPath, header: Any = None, *, compression_type: str | None = None) -> None:
        super().__init__(path, header)
        check_compression_type(compression_type)
        self.is_native = not is_tfrecord(path)
        if self.is_native:
            sink = self.native_writer(path)
        else:
            sink = TFRecordWriter(path, self.record_type, header=header, compression_type=compression_type)
        self._sink = self._resources.enter_context(sink)

    @abstractmethod
    def native_writer(self, path: StrPath) -> Writer:
        """Open the native file. `header` is set by then."""

    def put(self, record: Any) -> None:
        require_type(record, self.record_type)
        self._sink.write(record)
