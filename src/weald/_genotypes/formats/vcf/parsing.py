"""A batch of records to rows of calls: by the kernels where they can, and otherwise by htslib."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._genotypes.contig_names import may_be_haploid
from weald._genotypes.formats.quality import quality_of, quality_text
from weald._genotypes.formats.strings import strings
from weald._genotypes.formats.vcf import binary as vcf_binary
from weald._genotypes.formats.vcf import text as vcf_text
from weald._genotypes.formats.vcf.batches import PADDING, Batch, RecordError
from weald._genotypes.formats.vcf.calls import DECLINED, DONE, MOST_ALTS, QUICK, RECORD, THOROUGH
from weald._genotypes.formats.vcf.fields import FLOAT, INTEGER, TEXT, UNSUPPORTED
from weald._genotypes.formats.vcf.header import QUOTES, Header
from weald._genotypes.formats.vcf.htslib import read_records
from weald._genotypes.formats.vcf.rows import NO_CALLS, Rows
from weald._genotypes.formats.vcf.vectors import LANES
from weald._genotypes.source import HALF_CALLS, MIXED_PLOIDY, NO_ALT, PLACEHOLDERS, QUALITY, ROUNDED, VARIANTS

_CELLS = 1 << 22  # calls in a chunk, give or take a record
_MOST_ROWS = 1 << 14
_SPAN = np.dtype([("start", np.int64), ("end", np.int64)])
_PLACEHOLDERS = np.array(PLACEHOLDERS, f"S{max(map(len, PLACEHOLDERS)) + 1}")


class Parser(ABC):
    """Parses the batches of one part, on one thread."""

    def __init__(self, header: Header, dosages: bool, empty_sites: bool) -> None:
        self.header, self.dosages, self.samples = header, dosages, len(header.samples)
        self.empty_sites = empty_sites
        rows = min(_CELLS // self.samples + 1, _MOST_ROWS)
        self.records, self.alts = np.empty(rows, RECORD), np.empty(rows + MOST_ALTS, _SPAN)

    @abstractmethod
    def _index(self, batch: Batch, at: int) -> tuple[int, int, int]: ...

    @abstractmethod
    def _quick(self, data: np.ndarray, records: np.ndarray, codes: np.ndarray) -> None: ...

    @abstractmethod
    def _thorough(self, *arguments: np.ndarray | bool) -> None: ...

    @abstractmethod
    def _contigs(self, data: np.ndarray, records: np.ndarray) -> pa.Array: ...

    @abstractmethod
    def _quality(self, data: np.ndarray, records: np.ndarray, alts: np.ndarray) -> np.ndarray:
        """The quality of imputation of one ALT allele of each record. A record may be given repeatedly."""

    def parse(self, batch: Batch) -> Iterator[Rows]:
        at = 0
        while at < batch.size:
            self.records.view(np.uint8).fill(0)
            count, rows, at = self._index(batch, at)
            records = self.records[:count]
            parsed = self._rows(batch, records, self._codes(batch.data, records, rows))
            declined = [
                (batch.offset + start, batch.data[start:end].tobytes())
                for start, end in records[["start", "end"]][records["state"] == DECLINED].tolist()
            ]
            if declined:
                parsed = parsed.merged(read_records(self.header, declined, self.dosages, self.empty_sites))
            for column in (parsed.variants[name] for name in ("chrom", "id", "ref", "alt")):
                if (quoted := pc.index(pc.starts_with(column, '"'), True).as_py()) >= 0:
                    raise RecordError(int(parsed.offsets[quoted]), QUOTES)
            yield parsed

    def _codes(self, data: np.ndarray, records: np.ndarray, rows: int) -> np.ndarray:
        """A vector step spills into the next row, so the quick kernel goes first, and in order."""
        codes = np.empty(rows * self.samples + LANES, np.uint8)
        if (records["state"] == QUICK).any():
            self._quick(data, records, codes)
        if len(left := records[records["state"] == THOROUGH]):
            if (dosed := (records["state"] == THOROUGH) & (records["ds"] >= 0)).any():
                contigs = self._contigs(data, records[dosed]).dictionary_encode()
                marks = np.array([may_be_haploid(name) for name in contigs.dictionary.to_pylist()])
                records["may_be_haploid"][dosed] = marks[contigs.indices.to_numpy()]
            doses = np.empty(left["alts"][left["ds"] >= 0].max(initial=0) * self.samples, np.float32)
            self._thorough(data, records, codes, np.empty(2 * self.samples, np.uint8), doses, self.dosages)
        return codes[:-LANES].reshape(rows, self.samples)

    def _rows(self, batch: Batch, records: np.ndarray, codes: np.ndarray) -> Rows:
        """Keep the rows that the kernels filled and that have an allele and calls."""
        data, alts = batch.data, self.alts[: len(codes)]
        owners = np.repeat(np.arange(len(records)), records["alts"])
        alleles = ~_are_placeholders(data, alts)
        done, has_alt = records["state"] == DONE, np.bincount(owners[alleles], minlength=len(records)) > 0
        if self.empty_sites:
            alleles[records["row"][done & ~has_alt]] = True
            has_alt = done
        used = done & has_alt & ((records["gt"] >= 0) | (records["ds"] >= 0))
        notes = {
            NO_ALT: done & ~has_alt,
            NO_CALLS: done & has_alt & ~used,
            HALF_CALLS: records["half_calls"] * used,
            ROUNDED: records["rounded"] * used,
            MIXED_PLOIDY: records["mixed"] * used,
        }
        kept = alleles & used[owners]
        sites, alts = records[owners[kept]], alts[kept]
        named = sites["id_end"] - sites["id"] > (data[sites["id"]] == ord("."))
        columns = [
            self._contigs(data, sites),
            pa.Array.from_buffers(pa.int64(), len(sites), [None, pa.py_buffer(sites["pos"].copy())]),
            strings(data, sites["id"], np.where(named, sites["id_end"], sites["id"]), named),
            strings(data, sites["ref"], sites["ref_end"]),
            strings(data, alts["start"], alts["end"]),
        ]
        variants = pa.Table.from_arrays(columns, schema=VARIANTS)
        if self.header.quality_key:
            quality = self._quality(data, sites, np.flatnonzero(kept) - sites["row"])
            variants = variants.append_column(QUALITY, pa.array(quality))
        return Rows(
            batch.offset + sites["start"],
            variants,
            codes if kept.all() else codes[kept],
            sites["scale"],
            sites["ploidy"],
            Counter({note: int(counts.sum()) for note, counts in notes.items()}),
        )


class TextParser(Parser):
    def __init__(self, header: Header, dosages: bool, empty_sites: bool) -> None:
        super().__init__(header, dosages, empty_sites)
        kinds = {"String": TEXT, "Integer": INTEGER, "Float": FLOAT}
        keys: dict[int, int] = {}
        for name, type_name in header.formats.items():
            key = int.from_bytes(name.encode()[-vcf_text.LONGEST_KEY :], signed=True)
            kind = kinds.get(type_name, UNSUPPORTED)
            keys[key] = kind if keys.get(key, kind) == kind else UNSUPPORTED
        self.keys = np.array(list(keys.items()), np.int64)
        self.seen = np.empty(vcf_text.MOST_FIELDS, np.int64)
        self.cells = np.empty(4 * (self.samples + LANES), np.uint8)

    def _index(self, batch: Batch, at: int) -> tuple[int, int, int]:
        return vcf_text.index_lines(batch.data, at, batch.size, self.keys, self.seen, self.records, self.alts)

    def _quick(self, data: np.ndarray, records: np.ndarray, codes: np.ndarray) -> None:
        vcf_text.quick_calls(data, records, codes, self.cells, self.samples)

    def _thorough(self, *arguments: np.ndarray | bool) -> None:
        vcf_text.thorough_calls(*arguments)

    def _contigs(self, data: np.ndarray, records: np.ndarray) -> pa.Array:
        return strings(data, records["chrom"], records["chrom_end"])

    def _quality(self, data: np.ndarray, records: np.ndarray, alts: np.ndarray) -> np.ndarray:
        infos = strings(data, records["info"], records["info_end"])
        return quality_of(quality_text(infos, self.header.quality_key or ""), alts)


class BinaryParser(Parser):
    def __init__(self, header: Header, dosages: bool, empty_sites: bool) -> None:
        super().__init__(header, dosages, empty_sites)
        self.keys = np.zeros(max(header.keys.values()) + 1, np.uint8)
        for role, keys in [
            (vcf_binary.FILTER_KEY, header.filters),
            (vcf_binary.INFO_KEY, header.infos),
            (vcf_binary.FORMAT_KEY, header.formats),
            (vcf_binary.GT_KEY, header.keys.keys() & {"GT"}),
            (vcf_binary.DS_KEY, header.keys.keys() & {"DS"}),
            (vcf_binary.QUALITY_KEY, header.keys.keys() & {header.quality_key or ""}),
        ]:
            self.keys[[header.keys[key] for key in keys]] |= role
        numbers = sorted(header.contigs)
        names = [header.contigs[number].encode() for number in numbers]
        self.numbers, self.names = np.array(numbers, np.int64), np.frombuffer(b"".join(names), np.uint8)
        self.bounds = np.cumsum([0, *map(len, names)])

    def find_record(self, content: bytearray) -> int | None:
        """Where, in any stretch of the content, two whole and well-formed records follow each other."""
        data, count = np.frombuffer(content + bytes(PADDING), np.uint8), self.samples.to_bytes(3, "little")
        found = vcf_binary.SAMPLES_AT - 1
        while (found := content.find(count, found + 1)) >= 0:
            start = end = found - vcf_binary.SAMPLES_AT
            for _ in range(2):
                at, end = end, end + 8 + int(data[end : end + 8].view("<u4").sum(dtype=np.int64))
                if end > len(content):
                    break
                self._index(Batch(data, end, 0), at)
                if self.records["state"][0] == DECLINED:
                    break
            else:
                return start
        return None

    def _index(self, batch: Batch, at: int) -> tuple[int, int, int]:
        count, rows, at = vcf_binary.index_records(
            batch.data, at, batch.size, self.keys, self.samples, self.records, self.alts
        )
        records = self.records[:count]
        records["state"][~np.isin(records["chrom"], self.numbers)] = DECLINED
        return count, rows, at

    def _quick(self, data: np.ndarray, records: np.ndarray, codes: np.ndarray) -> None:
        vcf_binary.quick_calls(data, records, codes, self.samples)

    def _thorough(self, *arguments: np.ndarray | bool) -> None:
        vcf_binary.thorough_calls(*arguments)

    def _contigs(self, data: np.ndarray, records: np.ndarray) -> pa.Array:
        places = np.searchsorted(self.numbers, records["chrom"])
        return strings(self.names, self.bounds[places], self.bounds[places + 1])

    def _quality(self, data: np.ndarray, records: np.ndarray, alts: np.ndarray) -> np.ndarray:
        counts = (records["info_end"] - records["info"]) // 4
        places = np.where(counts == 1, 0, alts)
        starts = np.where(places < counts, records["info"] + 4 * places, 0)
        values = data[starts[:, None] + np.arange(4)].view("<f4")[:, 0]
        return np.where(places < counts, values, np.float32(np.nan))


def _are_placeholders(data: np.ndarray, spans: np.ndarray) -> np.ndarray:
    places = spans["start"][:, None] + np.arange(_PLACEHOLDERS.itemsize)
    openings = (data[places] * (places < spans["end"][:, None])).view(_PLACEHOLDERS.dtype)
    return (openings == _PLACEHOLDERS).any(axis=1)
