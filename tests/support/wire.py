"""pprof's messages in Google's protobuf library, and the checks of its strictest readers.

The schema is stated again here, apart from proto/, so that a mistake there shows.
"""

import gzip
from itertools import accumulate, repeat

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# Fields in the order of their numbers, from 1: `name`, `name:type`, and `*` for repeated.
# The default type is int64; `text` is an int64 that indexes the string table.
SCHEMA = {
    "Profile": "sample_type:ValueType* sample:Sample* mapping:Mapping* location:Location* "
    "function:Function* string_table:string* drop_frames:text keep_frames:text time_nanos "
    "duration_nanos period_type:ValueType period comment:text* default_sample_type:text "
    "timeline:Timeline",
    "Timeline": "start length resolution:uint32 sample_count:uint32 weight_unit:uint64 "
    "sample:uint32* gap:uint64* span_length:uint32* weight:uint64*",
    "ValueType": "type:text unit:text",
    "Sample": "location_id:uint64* value:int64* label:Label*",
    "Label": "key:text str:text num num_unit:text",
    "Mapping": "id:uint64 memory_start:uint64 memory_limit:uint64 file_offset:uint64 "
    "filename:text build_id:text has_functions:bool has_filenames:bool has_line_numbers:bool "
    "has_inline_frames:bool",
    "Location": "id:uint64 mapping_id:uint64 address:uint64 line:Line*",
    "Line": "function_id:uint64 line",
    "Function": "id:uint64 name:text system_name:text filename:text start_line",
}
OWN_NUMBERS = {"timeline": 7171}


class InvalidProfile(AssertionError):
    pass


def _fields(message_name, schema=SCHEMA):
    for word in schema[message_name].split():
        name, _, kind = word.rstrip("*").partition(":")
        yield name, kind or "int64", word.endswith("*")


def message_class(schema, wanted, own_numbers):
    """A field whose name starts with `one_` is in the message's oneof."""
    file = descriptor_pb2.FileDescriptorProto(name="oracle.proto", package="o", syntax="proto3")
    for message_name in schema:
        message = file.message_type.add(name=message_name)
        for number, (name, kind, repeated) in enumerate(_fields(message_name, schema), 1):
            field = message.field.add(name=name, number=own_numbers.get(name, number))
            field.label = field.LABEL_REPEATED if repeated else field.LABEL_OPTIONAL
            if name.startswith("one_"):
                field.oneof_index = 0
                if not message.oneof_decl:
                    message.oneof_decl.add(name="kind")
            if kind in schema:
                field.type, field.type_name = field.TYPE_MESSAGE, f".o.{kind}"
            else:
                field.type = getattr(field, "TYPE_" + kind.replace("text", "int64").upper())
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    descriptor = pool.FindMessageTypeByName(f"o.{wanted}")
    if hasattr(message_factory, "GetMessageClass"):
        return message_factory.GetMessageClass(descriptor)
    return message_factory.MessageFactory(pool).GetPrototype(descriptor)


# Parsing one fails on a string that is not UTF-8.
ProfileMessage = message_class(SCHEMA, "Profile", OWN_NUMBERS)
_FIELDS = {name: list(_fields(name)) for name in SCHEMA}


def _require(condition, fault):
    if not condition:
        raise InvalidProfile(fault)


def _string_indexes(message, message_name):
    for name, kind, repeated in _FIELDS[message_name]:
        if kind == "text" or kind in SCHEMA:
            for value in getattr(message, name) if repeated else [getattr(message, name)]:
                yield from [value] if kind == "text" else _string_indexes(value, kind)


def _check_table(kind, present, used, may_be_idle=()):
    _require(not used - present, f"dangling {kind} ids: {sorted(used - present)[:5]}")
    idle = present - used - set(may_be_idle)
    _require(not idle, f"unused {kind} ids: {sorted(idle)[:5]}")


def _check_references(message):
    strings = message.string_table
    _require(strings and strings[0] == "", "the string table does not start with ''")
    _require(len(set(strings)) == len(strings), "a string is stored twice")
    _check_table("string", set(range(len(strings))), set(_string_indexes(message, "Profile")), [0])
    used = {
        "location": {each for sample in message.sample for each in sample.location_id},
        "function": {line.function_id for at in message.location for line in at.line},
        "mapping": {at.mapping_id for at in message.location} - {0},
    }
    for kind, references in used.items():
        ids = [entry.id for entry in getattr(message, kind)]
        _require(ids == list(range(1, len(ids) + 1)), f"{kind} ids are not 1..N in order")
        # The main binary comes first even if no sample fell in it.
        _check_table(kind, set(ids), references, [1] if kind == "mapping" else [])


def _check_contents(message):
    _require(message.sample_type, "no sample types")
    _require(message.duration_nanos > 0, "no duration")
    _require(message.time_nanos > 0, "no time")
    _require(message.period > 0 and message.period_type.type, "no period")
    for sample in message.sample:
        _require(len(sample.value) == len(message.sample_type), "values do not match types")
        _require(sample.location_id, "a sample with no stack")
        for label in sample.label:
            key = message.string_table[label.key]
            _require(key, "a label with no key")
            _require(bool(label.str) != bool(label.num or label.num_unit),
                     f"readers drop or misread the label '{key}'")
    for location in message.location:
        if location.mapping_id:
            mapping = message.mapping[location.mapping_id - 1]
            _require(mapping.memory_start <= location.address < mapping.memory_limit,
                     f"{location.address:#x} is outside {message.string_table[mapping.filename]}")


def spans(message):
    """Each span of the timeline as its start in ms since 1970, length, sample and weight."""
    line = message.timeline
    starts = (line.start + offset for offset in accumulate(line.gap))
    weights = (weight * line.weight_unit for weight in line.weight or repeat(1))
    return zip(starts, line.span_length or repeat(1), line.sample, weights)


def _check_timeline(message):
    line = message.timeline
    _require(line.sample_count == len(message.sample), "the timeline is of other samples")
    _require(set(line.sample) == set(range(line.sample_count)), "a sample has no time")
    _require(all(start + length <= line.start + line.length
                 for start, length, *_ in spans(message)), "a span is outside the timeline")


def decode(data):
    """The message in a gzipped profile. Raises unless every known reader would take it whole."""
    message = ProfileMessage.FromString(gzip.decompress(data))
    size = message.ByteSize()
    message.DiscardUnknownFields()
    _require(message.ByteSize() == size, "fields that pprof does not have")
    _check_references(message)
    _check_contents(message)
    if message.HasField("timeline"):
        _check_timeline(message)
    return message
