"""OTLP's profiles in Google's protobuf library, and the rules of the protocol.

The schema is stated again here, apart from proto/, so that a mistake there shows.
"""

from collections import Counter
from dataclasses import dataclass

from support.wire import message_class

PATH = "/v1development/profiles"

# As in wire.py. A name that ends in `_in_TABLE` is an index into that table.
SCHEMA = {
    "Request": "resources:ResourceProfiles* tables:Dictionary",
    "Dictionary": "mappings:Mapping* locations:Location* functions:Function* links:Link* "
    "strings:string* attributes:Attribute* stacks:Stack*",
    "ResourceProfiles": "resource:Resource scopes:ScopeProfiles* schema_url:string",
    "Resource": "pairs:KeyValue*",
    "ScopeProfiles": "scope:Scope profiles:Profile* schema_url:string",
    "Scope": "name:string version:string",
    "Profile": "sample_type:ValueType samples:Sample* time:fixed64 duration:uint64 "
    "period_type:ValueType period id:bytes dropped:uint32 format:string payload:bytes "
    "own_in_attributes:int32*",
    "ValueType": "type_in_strings:int32 unit_in_strings:int32",
    "Sample": "stack_in_stacks:int32 own_in_attributes:int32* link_in_links:int32 values* "
    "times:fixed64* lengths:uint32*",
    "Link": "trace:bytes span:bytes",
    "Stack": "frames_in_locations:int32*",
    "Location": "mapping_in_mappings:int32 address:uint64 lines:Line* own_in_attributes:int32*",
    "Line": "function_in_functions:int32 line column",
    "Function": "name_in_strings:int32 system_name_in_strings:int32 file_in_strings:int32 start",
    "Mapping": "start:uint64 limit:uint64 offset:uint64 path_in_strings:int32 "
    "own_in_attributes:int32*",
    "Attribute": "key_in_strings:int32 value:Value unit_in_strings:int32",
    "KeyValue": "key:string value:Value key_in_strings:int32",
    "Value": "one_text:string one_flag:bool one_number one_real:double one_list:List "
    "one_map:Resource one_data:bytes one_index:int32",
    "List": "items:Value*",
    "Response": "partial:PartialSuccess",
    "PartialSuccess": "rejected message:string",
    "Status": "code:int32 message:string",
}
Request, _Response, _Status = (message_class(SCHEMA, name, {"lengths": 7171})
                               for name in ("Request", "Response", "Status"))


def partial_success(rejected, message):
    return _Response(partial={"rejected": rejected, "message": message}).SerializeToString()


def status(message):
    return _Status(code=3, message=message).SerializeToString()


@dataclass
class Point:
    """One value of a sample. `stack` has the names from the leaf, and `frames` their attributes."""
    resource: dict
    type: str
    period: tuple
    window: int  # the time of its profile
    stack: tuple
    frames: list
    attributes: dict
    link: tuple
    value: int
    time: int  # or None
    neighbours: int  # the other values of its sample


def _indexes(message):
    for field, value in message.ListFields():
        for each in value if field.label == field.LABEL_REPEATED else [value]:
            if field.message_type:
                yield from _indexes(each)
            elif "_in_" in field.name:
                yield field.name.partition("_in_")[2], each


def _check_tables(request):
    used = set(_indexes(request))
    for field in request.tables.DESCRIPTOR.fields:
        entries = [each.SerializeToString() if field.message_type else each
                   for each in getattr(request.tables, field.name)]
        assert entries and not entries[0], f"entry 0 of {field.name} is not empty"
        assert len(set(entries)) == len(entries), f"{field.name} has an entry twice"
        assert {index for table, index in used if table == field.name} - {0} == set(
            range(1, len(entries))), f"{field.name} has unused or dangling entries"


def _unique(pairs):
    def plain(value):
        content = getattr(value, value.WhichOneof("kind"))
        return [plain(item) for item in content.items] if value.HasField("one_list") else content

    assert len(dict(pairs)) == len(pairs), f"a key is repeated: {pairs}"
    return {key: plain(value) for key, value in pairs}


def _points(tables, resource, profile):
    text = tables.strings

    def attributes(owner):
        found = [tables.attributes[index] for index in owner.own_in_attributes]
        return _unique([(text[each.key_in_strings], each.value) for each in found])

    for sample in profile.samples:
        locations = [tables.locations[index]
                     for index in tables.stacks[sample.stack_in_stacks].frames_in_locations]
        names = tuple(text[tables.functions[line.function_in_functions].name_in_strings]
                      for at in locations for line in at.lines)
        frames = [{**attributes(at), **attributes(tables.mappings[at.mapping_in_mappings])}
                  for at in locations]
        link = tables.links[sample.link_in_links]
        assert bool(sample.times) == bool(profile.samples[0].times), "samples differ in shape"
        for value, time in zip(sample.values, sample.times or [None], strict=True):
            assert time is None or 0 <= time - profile.time < profile.duration
            yield Point(resource, text[profile.sample_type.type_in_strings],
                        (text[profile.period_type.type_in_strings], profile.period), profile.time,
                        names, frames, attributes(sample), (link.trace.hex(), link.span.hex()),
                        value, time, len(sample.values) - 1)


def decode(data):
    """The Points of a request. Raises unless it keeps the rules of the protocol."""
    request = Request.FromString(data)
    request.DiscardUnknownFields()
    assert request.ByteSize() == len(data), "fields that OTLP does not have"
    _check_tables(request)
    assert request.resources and all(each.scopes[0].profiles for each in request.resources)
    return [point for each in request.resources for profile in each.scopes[0].profiles
            for point in _points(request.tables, _unique(
                [(pair.key, pair.value) for pair in each.resource.pairs]), profile)]


def totals(points, key, sample_type="samples"):
    found = Counter()
    for point in points:
        if point.type == sample_type:
            found[key(point)] += point.value
    return found


def foreign_request():
    """As other profilers write one: times without values, and resources that use the dictionary."""
    start = 10**18
    return Request(
        tables={
            "strings": ["", "samples", "count", "main", "work", "service.name", "shop", "ratio"],
            "functions": [{}, {"name_in_strings": 3}, {"name_in_strings": 4}],
            "locations": [{}, *({"lines": [{"function_in_functions": at}]} for at in (1, 2))],
            "stacks": [{}, {"frames_in_locations": [2, 1]}, {"frames_in_locations": [1]}],
            "attributes": [{}, {"key_in_strings": 7, "value": {"one_real": 0.5}}],
            "links": [{"trace": bytes(16), "span": bytes(8)}], "mappings": [{}]},
        resources=[{
            "resource": {"pairs": [
                {"key_in_strings": 5, "value": {"one_index": 6}},
                {"key": "k8s.container.name", "value": {"one_text": "web"}},
                {"key": "args", "value": {"one_list": {"items": [{"one_text": "a"},
                                                                 {"one_number": 2}]}}},
                {"key": "ratio", "value": {"one_real": 0.25}},
                {"key": "nested", "value": {"one_map": {"pairs": [{"key": "a"}]}}}]},
            "scopes": [{"profiles": [{
                "sample_type": {"type_in_strings": 1, "unit_in_strings": 2},
                "time": start, "duration": 10**9,
                "samples": [{"stack_in_stacks": 1, "own_in_attributes": [1],
                             "times": [start, start + 10**8, start + 9 * 10**8]},
                            {"stack_in_stacks": 2, "times": [start + 2 * 10**9]}]}]}]}])
