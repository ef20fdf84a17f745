"""Converting between native files and TFRecords, or from either to its own kind."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from weald._earlier import staged_beside
from weald._errors import InputError
from weald._files import StrPath
from weald.records._formats import FORMATS, checked_format, format_by_suffix, messages, open_whole
from weald.records._htslib import log
from weald.records._messages import BedHeader
from weald.records._paths import expand_shards, format_suffix, is_tfrecord, shard_names
from weald.records._text.bed import columns_needed
from weald.records._vcf.header import completed
from weald.records._vcf.text import UndeclaredError


def convert(
    source: StrPath,
    target: StrPath,
    *,
    format: str | None = None,
    header: StrPath | None = None,
    ref_path: StrPath | None = None,
    num_fields: int = 0,
    compression_type: str | None = None,
) -> int:
    """Copy the records of `source` to `target`, whose name picks its format, and give their number.

    A file of that name with other content is moved into the folder `TARGET.earlier`.
    `header` names a file to take the header from, for TFRecords that have no header file beside them.
    """
    name = checked_format(source, format, likely=format_by_suffix(target))
    _check_target(source, target, name, [header, ref_path])
    by_format: dict[str, dict[str, Any]] = {"vcf": {"exact_likelihoods": True}, "sam": {"ref_path": ref_path}}
    options = {"compression_type": compression_type, **by_format.get(name, {})}
    with open_whole(source, name, header, ref_path, num_fields) as reader:
        kept = reader.header if is_tfrecord(target) else _native_header(source, name, reader)
        try:
            return _copy(reader, name, target, kept, options)
        except InputError as error:
            if not isinstance(error.__cause__, UndeclaredError):
                raise
        log.warning(f"{source} uses contigs, filters or keys that its header lacks. {target} declares them.")
        return _copy(reader, name, target, completed(kept, reader.iterate()), options)


def _check_target(source: StrPath, target: StrPath, name: str, also_read: list[StrPath | None]) -> None:
    known = FORMATS[name]
    suffixes = [suffix for suffix in known.suffixes if suffix != "gtf"]
    if not is_tfrecord(target) and format_suffix(target) not in suffixes:
        endings = ", ".join(f".{suffix}" for suffix in [*suffixes[:3], "tfrecord"])
        raise InputError(
            f"{target}: {source} holds {known.record_type} records. End the name with {endings}."
        )
    read = [*(expand_shards(source) if is_tfrecord(source) else [source]), *filter(None, also_read)]
    if _identities(read) & _identities(shard_names(target)):
        raise InputError(f"{target}: that would replace the input. Choose another name.")


def _identities(paths: Iterable[StrPath]) -> set[tuple[int, int]]:
    """What a file keeps under any link, or spelling of its name."""
    return {(status.st_dev, status.st_ino) for status in map(os.stat, filter(os.path.exists, paths))}


def _native_header(source: StrPath, name: str, reader: Any) -> Any:
    if reader.header is None and name == "bed":
        return BedHeader(num_fields=max(map(columns_needed, reader.iterate()), default=3))
    if reader.header is None and name in ("vcf", "sam"):
        raise InputError(
            f"{source}: TFRecords hold no header, and there is no header file beside these. "
            f"Name a {name.upper()} file that has the right header (--header)."
        )
    return reader.header


def _copy(reader: Any, name: str, target: StrPath, header: Any, options: dict[str, Any]) -> int:
    count = 0
    with (
        staged_beside(target) as place,
        FORMATS[name].writer(place(Path(target).name), header=header, **options) as writer,
    ):
        for record in messages(reader):
            writer.write(record)
            count += 1
    return count
