"""`SamHeader` from text, and back."""

from typing import Any

from weald.records._messages import SamHeader
from weald.records._text.lines import tab_line

_READ_GROUP = {
    "ID": "name",
    "CN": "sequencing_center",
    "DS": "description",
    "DT": "date",
    "FO": "flow_order",
    "KS": "key_sequence",
    "LB": "library_id",
    "PL": "platform",
    "PM": "platform_model",
    "PU": "platform_unit",
    "SM": "sample_id",
}
_PROGRAM = {
    "ID": "id",
    "PN": "name",
    "PP": "prev_program_id",
    "VN": "version",
    "DS": "description",
    "CL": "command_line",
}
_ORDERS = ["", "unsorted", "queryname", "coordinate"]
_GROUPINGS = ["", "query", "reference"]


def header_lines(text: str, kind: str) -> list[dict[str, str]]:
    """The tags of each line of one kind, such as `@SQ`."""
    lines = (line.rstrip("\r").split("\t") for line in text.split("\n") if line.startswith(f"{kind}\t"))
    return [{cell[:2]: cell[3:] for cell in cells[1:]} for cells in lines]


def header_from_text(text: str, lengths: dict[str, int]) -> Any:
    header = SamHeader()
    for tags in header_lines(text, "@HD"):
        header.format_version = tags.get("VN", "")
        header.sorting_order = _ORDERS.index(tags["SO"]) if tags.get("SO") in _ORDERS else 0
        header.alignment_grouping = _GROUPINGS.index(tags["GO"]) if tags.get("GO") in _GROUPINGS else 0
    for place, (name, length) in enumerate(lengths.items()):
        header.contigs.add(name=name, n_bases=length, pos_in_fasta=place)
    for tags in header_lines(text, "@RG"):
        group = header.read_groups.add(**{name: tags.get(tag, "") for tag, name in _READ_GROUP.items()})
        group.program_ids.extend([tags["PG"]] if "PG" in tags else [])
        size = tags.get("PI", "")
        group.predicted_insert_size = int(size) if size.isdecimal() and len(size) < 10 else 0
    for tags in header_lines(text, "@PG"):
        header.programs.add(**{name: tags.get(tag, "") for tag, name in _PROGRAM.items()})
    header.comments.extend(line[4:].rstrip("\r") for line in text.split("\n") if line.startswith("@CO\t"))
    return header


def _line(kind: str, tags: dict[str, object]) -> str:
    return tab_line([kind, *(f"{tag}:{value}" for tag, value in tags.items() if value)])


def sam_header_text(header: Any) -> str:
    order, grouping = dict(enumerate(_ORDERS)), dict(enumerate(_GROUPINGS))
    first = {"SO": order.get(header.sorting_order), "GO": grouping.get(header.alignment_grouping)}
    lines = [_line("@HD", {"VN": header.format_version or "1.6", **first})]
    lines += [tab_line(["@SQ", f"SN:{contig.name}", f"LN:{contig.n_bases}"]) for contig in header.contigs]
    for group in header.read_groups:
        tags = {tag: getattr(group, name) for tag, name in _READ_GROUP.items()}
        lines.append(
            _line("@RG", tags | {"PG": ",".join(group.program_ids), "PI": group.predicted_insert_size})
        )
    for program in header.programs:
        lines.append(_line("@PG", {tag: getattr(program, name) for tag, name in _PROGRAM.items()}))
    lines += [tab_line(["@CO", *comment.removeprefix("@CO\t").split("\t")]) for comment in header.comments]
    return "".join(lines)
