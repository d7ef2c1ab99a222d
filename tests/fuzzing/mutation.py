"""Changes one field of a protobuf message.

Most changes to a message's bytes end in protobuf's own parser. These reach the code behind it.
"""

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from jtf.core import registry

NUMBERS = (0, 1, 2, 3, 7, 20, 21, 65, 101, -1, -2, 1 << 16, (1 << 31) - 1, 1 << 40, (1 << 63) - 1)
FRAGMENTS = ("", ":", "^", ":1", ":0:0", ":²", ":" + "9" * 5000, "/", "../", "\0", "_", "é", "{}")
_MOST_STEPS = 12


def mutate_message(message, generator):
    """Walks down from the root, and changes the field at which the walk ends."""
    walked = [message]
    while len(walked) < _MOST_STEPS and generator.random() < 0.9:
        if not (groups := [*filter(None, _submessages(walked[-1]))]):
            break
        weights = [len(group) ** 0.5 for group in groups]
        walked.append(generator.choice(generator.choices(groups, weights)[0]))
    chosen = walked[-1] if generator.random() < 0.6 else generator.choice(walked[-3:])
    present = [field for field, _ in chosen.ListFields()]
    fields = present if present and generator.random() < 0.7 else chosen.DESCRIPTOR.fields
    if fields:
        try:
            _change(chosen, generator.choice(list(fields)), _words(walked, generator), generator)
        except ValueError:
            chosen.Clear()  # The number did not fit the field.


def _submessages(message):
    for field, value in message.ListFields():
        if isinstance(value, Message):
            yield [value]
        elif field.message_type:
            items = [value[key] for key in sorted(value)] if _is_map(field) else value
            yield [item for item in items if isinstance(item, Message)]


def _is_map(field):
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def _words(walked, generator):
    """Strings from nearby, so that a changed name often refers to something."""
    words = ["x"]
    nearby = [generator.choice(g) for each in walked for g in _submessages(each) if g]
    for message in walked + nearby:
        for field, value in message.ListFields():
            if _is_map(field):
                words += sorted(key for key in value if isinstance(key, str))
            elif field.type == FieldDescriptor.TYPE_STRING:
                words += [value] if isinstance(value, str) else value
    return words


def _change(message, field, words, generator):
    value = getattr(message, field.name)
    if generator.random() < 0.1:
        message.ClearField(field.name)
    elif field.full_name.endswith(".NodeDef.op"):
        _change_op(message, words, generator)
    elif _is_map(field):
        _change_map(value, field.message_type.fields_by_name, words, generator)
    elif isinstance(value, Message):
        value.SetInParent()
        mutate_message(value, generator)
    elif isinstance(value, int | float | str | bytes):
        setattr(message, field.name, _scalar(field, words, generator))
    elif value and generator.random() < 0.4:
        del value[generator.randrange(len(value))]
    elif field.message_type:
        added = value.add()
        added.MergeFromString(generator.choice(value).SerializeToString())
        mutate_message(added, generator)
    else:
        at = generator.randrange(len(value) + 1)
        value[at : at + generator.randrange(2)] = [_scalar(field, words, generator)]


def _change_map(entries, fields, words, generator):
    is_known = entries and generator.random() < 0.6
    key = (
        generator.choice(sorted(entries)) if is_known else _scalar(fields["key"], words, generator)
    )
    if key in entries and generator.random() < 0.5:
        del entries[key]
    elif fields["value"].message_type:
        mutate_message(entries[key], generator)
    else:
        entries[key] = _scalar(fields["value"], words, generator)


def _change_op(node, words, generator):
    """Another op, with some value for each attribute that it has."""
    node.op = generator.choice(registry.op_names() if generator.random() < 0.8 else words)
    attrs = registry.definition(node.op).attrs if registry.is_registered(node.op) else {}
    for name, attr in attrs.items():
        if name not in node.attr:
            kind = attr.kind if attr.kind in ("type", "shape", "tensor", "func") else attr.kind[0]
            holder = node.attr[name].list if attr.is_list else node.attr[name]
            _change(holder, holder.DESCRIPTOR.fields_by_name[kind], words, generator)


def _scalar(field, words, generator):
    if field.enum_type:
        return generator.choice(field.enum_type.values).number + (generator.random() < 0.05)
    if field.type == FieldDescriptor.TYPE_BOOL:
        return generator.random() < 0.5
    if field.type not in (FieldDescriptor.TYPE_STRING, FieldDescriptor.TYPE_BYTES):
        return generator.choice(NUMBERS)
    text = generator.choice(words)
    if generator.random() < 0.3:
        at = generator.choice([0, len(text), len(text), generator.randint(0, len(text))])
        text = text[:at] + generator.choice(FRAGMENTS) + text[at:] * generator.randrange(2)
    return text if field.type == FieldDescriptor.TYPE_STRING else text.encode()
