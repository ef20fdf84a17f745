"""`VcfHeader` from htslib's header, and back to text."""

import re
from collections.abc import Iterable
from typing import Any

from weald.records._messages import VcfHeader
from weald.records._text.lines import tab_line
from weald.records._wire import plain_values

_COLUMNS = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO"]
_ALWAYS_QUOTED = ("Description", "Source", "Version")
_BARE = re.compile(r'\[[^\[\]"<>]*\]|[^\s,"<>\[]+')
_DEFINITIONS = {
    "FILTER": ("filters", ("ID", "Description")),
    "INFO": ("infos", ("ID", "Number", "Type", "Description", "Source", "Version")),
    "FORMAT": ("formats", ("ID", "Number", "Type", "Description")),
}


def _unquoted(value: str) -> str:
    return re.sub(r'\\(["\\])', r"\1", value[1:-1]) if value[:1] == '"' == value[-1:] else value


def header_from_htslib(source: Any) -> Any:
    header = VcfHeader(sample_names=list(source.samples))
    for line in source.records:
        fields = {key: _unquoted(value or "") for key, value in line.attrs if key != "IDX"}
        if line.key == "fileformat":
            header.fileformat = line.value
        elif line.value is not None:
            header.extras.add(key=line.key, value=line.value)
        elif line.key in _DEFINITIONS:
            group, keys = _DEFINITIONS[line.key]
            getattr(header, group).add(**{key.lower(): fields.get(key, "") for key in keys})
        elif line.key == "contig":
            name, length = fields.pop("ID", ""), fields.pop("length", "")
            n_bases = int(length) if length.isdigit() else 0
            header.contigs.add(name=name, n_bases=n_bases, pos_in_fasta=len(header.contigs), extra=fields)
        else:
            extras = [{"key": key, "value": value} for key, value in fields.items()]
            header.structured_extras.add(key=line.key, fields=extras)
    return header


def _structured(key: str, fields: Iterable[tuple[str, object]]) -> str:
    def spelt(name: str, value: str) -> str:
        if name not in _ALWAYS_QUOTED and (name == "ID" or _BARE.fullmatch(value)):
            return value
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'

    return f"##{key}=<{','.join(f'{name}={spelt(name, str(value))}' for name, value in fields)}>"


def vcf_header_text(header: Any) -> str:
    lines = [f"##fileformat={header.fileformat or 'VCFv4.2'}"]
    if all(known.id != "PASS" for known in header.filters):
        lines.append('##FILTER=<ID=PASS,Description="All filters passed">')
    for kind, (group, keys) in _DEFINITIONS.items():
        for definition in getattr(header, group):
            fields = ((key, getattr(definition, key.lower())) for key in keys)
            lines.append(_structured(kind, (pair for pair in fields if pair[1] or pair[0] == "Description")))
    for extra in header.structured_extras:
        lines.append(_structured(extra.key, ((field.key, field.value) for field in extra.fields)))
    lines += [f"##{extra.key}={extra.value}" for extra in header.extras]
    for contig in header.contigs:
        given = (
            pair for pair in [("length", contig.n_bases), ("description", contig.description)] if pair[1]
        )
        lines.append(_structured("contig", [("ID", contig.name), *given, *sorted(contig.extra.items())]))
    if any("\n" in line or "\r" in line for line in lines):
        raise ValueError("a line of the header holds a line break")
    columns = [*_COLUMNS, "FORMAT", *header.sample_names] if header.sample_names else _COLUMNS
    return "\n".join(lines) + "\n" + tab_line(columns)


def completed(header: Any, variants: Iterable[Any]) -> Any:
    """A copy of `header` that declares every contig, filter and key that `variants` use."""
    contigs: dict[str, None] = {}
    filters: dict[str, None] = {}
    infos: dict[str, str] = {}
    formats: dict[str, str] = {}
    for variant in variants:
        contigs[variant.reference_name] = None
        filters.update(dict.fromkeys(variant.filter))
        _note_types(infos, variant.info)
        if variant.end != variant.start + len(variant.reference_bases):
            infos["END"] = "Integer"
        for call in variant.calls:
            _note_types(formats, call.info)
            if call.genotype:
                formats["GT"] = "String"
            if call.genotype_likelihood and not any(known.id == "PL" for known in header.formats):
                formats["GL"] = "Float"
    full = VcfHeader.FromString(header.SerializeToString())
    for name in _new(contigs, (contig.name for contig in header.contigs)):
        full.contigs.add(name=name, pos_in_fasta=len(full.contigs))
    for name in _new(filters, (known.id for known in header.filters)):
        full.filters.add(id=name)
    for group, types in ((full.infos, infos), (full.formats, formats)):
        for key in sorted(_new(types, (known.id for known in group))):
            # htslib reads an undeclared key as a String, and this keeps the values that it gave.
            group.add(id=key, number={"GT": "1", "END": "1", "GL": "G"}.get(key, "."), type=types[key])
    return full


def _new(used: Iterable[str], declared: Iterable[str]) -> list[str]:
    known = set(declared)
    return [name for name in used if name not in known]


def _note_types(types: dict[str, str], info: Any) -> None:
    widening = ["Integer", "Float", "String"]
    for key in info:
        for value in plain_values(info[key]):
            if value is not None and value is not False:
                kind = {int: "Integer", float: "Float"}.get(type(value), "String")
                types[key] = max(kind, types.get(key, kind), key=widening.index)
