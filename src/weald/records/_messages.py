"""The record types, wire-compatible with Nucleus's and with `tensorflow.Example`.

They are built at import in a descriptor pool of their own, so they need no protoc, work with any protobuf
runtime, and cannot clash with an imported TensorFlow or Nucleus.
"""

import re
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# A field is `name:number:type`. `T[]` repeats, `{T}` maps strings to T, and `|T` belongs to the oneof `kind`.
_GENOMICS = {
    "Range": "reference_name:1:string start:2:int64 end:3:int64",
    "Position": "reference_name:1:string position:2:int64 reverse_strand:3:bool",
    "ContigInfo": "name:1:string description:2:string n_bases:3:int64 pos_in_fasta:4:int32 extra:5:{string}",
    "Struct": "fields:1:{Value}",
    "ListValue": "values:1:Value[]",
    "Value": """null_value:1:|NullValue number_value:2:|double string_value:3:|string bool_value:4:|bool
        struct_value:5:|Struct list_value:6:|ListValue int_value:7:|int32""",
    "Variant": """id:2:string names:3:string[] reference_bases:6:string alternate_bases:7:string[]
        quality:8:double filter:9:string[] info:10:{ListValue} calls:11:VariantCall[] created:12:int64
        end:13:int64 reference_name:14:string variant_set_id:15:string start:16:int64""",
    "VariantCall": """info:2:{ListValue} phaseset:5:string genotype_likelihood:6:double[] genotype:7:int32[]
        call_set_id:8:string call_set_name:9:string is_phased:10:bool""",
    "VcfHeader": """fileformat:1:string contigs:2:ContigInfo[] filters:3:VcfFilterInfo[] infos:4:VcfInfo[]
        formats:5:VcfFormatInfo[] sample_names:6:string[] extras:7:VcfExtra[]
        structured_extras:8:VcfStructuredExtra[]""",
    "VcfFilterInfo": "id:1:string description:2:string",
    "VcfInfo": """id:1:string number:2:string type:3:string description:4:string source:5:string
        version:6:string""",
    "VcfFormatInfo": "id:1:string number:2:string type:3:string description:4:string",
    "VcfStructuredExtra": "key:1:string fields:2:VcfExtra[]",
    "VcfExtra": "key:1:string value:2:string",
    "Read": """id:1:string read_group_id:2:string read_group_set_id:3:string fragment_name:4:string
        proper_placement:5:bool duplicate_fragment:6:bool fragment_length:7:int32 read_number:8:int32
        number_reads:9:int32 failed_vendor_quality_checks:10:bool alignment:11:LinearAlignment
        secondary_alignment:12:bool supplementary_alignment:13:bool aligned_sequence:14:string
        aligned_quality:15:int32[] next_mate_position:16:Position info:17:{ListValue}""",
    "LinearAlignment": "position:1:Position mapping_quality:2:int32 cigar:3:CigarUnit[]",
    "CigarUnit": "operation:1:CigarUnit.Operation operation_length:2:int64 reference_sequence:3:string",
    "SamHeader": """format_version:1:string sorting_order:2:SamHeader.SortingOrder
        alignment_grouping:3:SamHeader.AlignmentGrouping contigs:4:ContigInfo[] read_groups:5:ReadGroup[]
        programs:6:Program[] comments:7:string[]""",
    "ReadGroup": """name:1:string sequencing_center:2:string description:3:string date:4:string
        flow_order:5:string key_sequence:6:string library_id:7:string program_ids:8:string[]
        predicted_insert_size:9:int32 platform:10:string platform_model:11:string platform_unit:12:string
        sample_id:13:string""",
    "Program": """command_line:1:string id:2:string name:3:string prev_program_id:4:string version:5:string
        description:6:string""",
    "FastqRecord": "id:1:string description:2:string sequence:3:string quality:4:string",
    "FastaRecord": "defline:1:string contig:2:ContigInfo region:3:Range sequence:4:string",
    "FastaHeader": "contigs:1:ContigInfo[]",
    "BedRecord": """reference_name:1:string start:2:int64 end:3:int64 name:4:string score:5:double
        strand:6:BedRecord.Strand thick_start:7:int64 thick_end:8:int64 item_rgb:9:string block_count:10:int32
        block_sizes:11:string block_starts:12:string""",
    "BedHeader": "num_fields:1:int32",
    "BedGraphRecord": "reference_name:1:string start:2:int64 end:3:int64 data_value:4:double",
    "GffRecord": """range:1:Range source:2:string type:3:string score:4:double strand:5:GffRecord.Strand
        phase:6:int32 attributes:7:{string}""",
    "GffHeader": "gff_version:1:string sequence_regions:2:Range[]",
}
# A `Variant` with its calls as one message: protobuf merges them, so a field gathers every call's value.
_MERGED = {
    "MergedVariant": """names:3:bytes[] reference_bases:6:bytes alternate_bases:7:bytes[] calls:11:MergedCalls
        reference_name:14:bytes start:16:int64""",
    "MergedCalls": "genotypes:7:bytes[] names:9:bytes[]",
}
# Values are numbered from 0.
_GENOMICS_ENUMS = {
    "NullValue": "NULL_VALUE",
    "CigarUnit.Operation": """OPERATION_UNSPECIFIED ALIGNMENT_MATCH INSERT DELETE SKIP CLIP_SOFT CLIP_HARD PAD
        SEQUENCE_MATCH SEQUENCE_MISMATCH""",
    "SamHeader.SortingOrder": "UNKNOWN UNSORTED QUERYNAME COORDINATE",
    "SamHeader.AlignmentGrouping": "NONE QUERY REFERENCE",
    "BedRecord.Strand": "NO_STRAND FORWARD_STRAND REVERSE_STRAND",
    "GffRecord.Strand": "UNSPECIFIED_STRAND FORWARD_STRAND REVERSE_STRAND",
}
_TENSORFLOW = {
    "Example": "features:1:Features",
    "Features": "feature:1:{Feature}",
    "Feature": "bytes_list:1:|BytesList float_list:2:|FloatList int64_list:3:|Int64List",
    "BytesList": "value:1:bytes[]",
    "FloatList": "value:1:float[]",
    "Int64List": "value:1:int64[]",
}

_Field = descriptor_pb2.FieldDescriptorProto
_POOL = descriptor_pool.DescriptorPool()


def _add_field(message: Any, name: str, number: int, kind: str) -> None:
    field = message.field.add(name=name, number=number, label=_Field.LABEL_OPTIONAL)
    base = re.sub(r"[][{}|]", "", kind)
    if kind.startswith("{"):
        entry = message.nested_type.add(name=f"{name.title()}Entry", options={"map_entry": True})
        _add_field(entry, "key", 1, "string")
        _add_field(entry, "value", 2, base)
        base = entry.name
    if kind.endswith(("]", "}")):
        field.label = _Field.LABEL_REPEATED
    if kind.startswith("|"):
        field.oneof_index = 0
    if base.islower():
        field.type = _Field.Type.Value(f"TYPE_{base.upper()}")
    else:
        field.type = _Field.TYPE_ENUM if base in _GENOMICS_ENUMS else _Field.TYPE_MESSAGE
        field.type_name = base


def _build(package: str, messages: dict[str, str], enums: dict[str, str]) -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name=f"{package}.proto", package=package, syntax="proto3")
    scopes: dict[str, Any] = {"": file}
    for name, fields in messages.items():
        scopes[name] = file.message_type.add(name=name, oneof_decl=[{"name": "kind"}] * ("|" in fields))
        for field in fields.split():
            field_name, number, kind = field.split(":")
            _add_field(scopes[name], field_name, int(number), kind)
    for name, values in enums.items():
        scope, _, short = name.rpartition(".")
        numbered = [{"name": value, "number": number} for number, value in enumerate(values.split())]
        scopes[scope].enum_type.add(name=short, value=numbered)
    described = _POOL.AddSerializedFile(file.SerializeToString()).message_types_by_name
    classes = {name: message_factory.GetMessageClass(described[name]) for name in messages}
    for message_class in classes.values():
        message_class.__module__ = "weald.records"  # where pickle looks for it
    return classes


MESSAGES = _build("nucleus.genomics.v1", _GENOMICS, _GENOMICS_ENUMS) | _build("tensorflow", _TENSORFLOW, {})
MergedVariant = _build("weald", _MERGED, {})["MergedVariant"]


def __getattr__(name: str) -> Any:
    if name not in MESSAGES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return MESSAGES[name]
