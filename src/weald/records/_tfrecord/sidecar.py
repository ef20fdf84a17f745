"""The small JSON file that keeps, beside a TFRecord file, what the format has no place for."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from google.protobuf import json_format

from weald._errors import InputError
from weald._files import StrPath
from weald.records._messages import MESSAGES

_KIND, _VERSION = "weald.records.header", 1
_MAX_BYTES = 1 << 30


@dataclass(frozen=True)
class Sidecar:
    """`counts` has the number of records in each shard, which shows a cut between two records."""

    record_type: str
    header: Any
    counts: list[int]

    def save(self, path: Path) -> None:
        kept = type(self.header).__name__ in MESSAGES
        content = {
            "kind": _KIND,
            "version": _VERSION,
            "record_type": self.record_type,
            "records": self.counts,
            "header_type": type(self.header).__name__ if kept else None,
            "header": json_format.MessageToDict(self.header, preserving_proto_field_name=True)
            if kept
            else None,
        }
        path.write_text(json.dumps(content, indent=1, sort_keys=True) + "\n", encoding="utf-8")


def load_sidecar(path: StrPath) -> Sidecar:
    try:
        if os.path.getsize(path) > _MAX_BYTES:
            raise ValueError("it is over 1 GiB")
        content = json.loads(Path(path).read_bytes())
        if content["kind"] != _KIND:
            raise ValueError("it is another kind of file")
        if content["version"] <= _VERSION:
            kind = content["header_type"]
            header = json_format.ParseDict(content["header"], MESSAGES[kind]()) if kind else None
            return Sidecar(str(content["record_type"]), header, [int(count) for count in content["records"]])
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError, json_format.ParseError) as error:
        raise InputError(
            f"{path}: not a header file that Weald can read ({error}). Restore it, or remove it."
        ) from None
    raise InputError(f"{path}: a later release of Weald wrote this header file. Upgrade Weald.")
