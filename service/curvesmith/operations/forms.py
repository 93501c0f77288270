"""A multipart body as a validated form."""

from typing import Any, get_origin

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from curvesmith.fitting.budget import require_at_most
from curvesmith.fitting.errors import InvalidRequest, pointer_to, quote
from curvesmith.operations.calls import Call
from curvesmith.schemas.decoding import Request, validate

_MOST_PARTS = 250
_CHUNK = 1 << 20
_ADVICE = "Send multipart/form-data with the table in the field `file`, as `curl -F file=@data.csv` does."


def read_form(call: Call, schema: type[Request]) -> Request:
    sent: dict[str, Any] = {}
    for name, content in _parts(call):
        field = schema.model_fields.get(name)
        value = content if name == "file" else content.decode(errors="replace")
        if value == "":
            continue  # a browser sends the fields that were left blank too
        if field and get_origin(field.annotation) is list:
            sent.setdefault(name, []).append(value)
        elif name in sent:
            raise InvalidRequest(f"The form has {quote(name)} twice; send it once.", pointer_to(name))
        else:
            sent[name] = value
    return validate(sent, schema)


def _parts(call: Call) -> list[tuple[str, bytes]]:
    names: list[str] = []
    contents: list[list[bytes]] = []
    header, value, ended = bytearray(), bytearray(), []

    def begin_part() -> None:
        require_at_most(len(names) + 1, _MOST_PARTS, "form fields")
        names.append("")
        contents.append([])

    def end_header() -> None:
        if header.lower() == b"content-disposition":
            names[-1] = parse_options_header(bytes(value))[1].get(b"name", b"").decode(errors="replace")
        header.clear()
        value.clear()

    try:
        media_type, parameters = parse_options_header(call.content_type)
        if media_type != b"multipart/form-data" or not parameters.get(b"boundary"):
            raise InvalidRequest(f"The body is not a form. {_ADVICE}")
        parser = MultipartParser(
            parameters[b"boundary"],
            {
                "on_part_begin": begin_part,
                "on_header_field": lambda data, start, end: header.extend(data[start:end]),
                "on_header_value": lambda data, start, end: value.extend(data[start:end]),
                "on_header_end": end_header,
                "on_part_data": lambda data, start, end: contents[-1].append(data[start:end]),
                "on_end": lambda: ended.append(True),
            },
        )
        for start in range(0, len(call.body), _CHUNK):
            parser.write(bytes(call.body[start : start + _CHUNK]))
    except (FormParserError, ValueError):
        ended.clear()
    if not ended:  # a file cut short would lose rows without a word
        raise InvalidRequest(f"The form is damaged or cut short. {_ADVICE}")
    return [(name, b"".join(pieces)) for name, pieces in zip(names, contents, strict=True)]
