"""The layout of profile and trace files, taken from the C headers that own it.

No compiler is needed. In return those headers keep to plain C in what is asked for here:
`typedef struct { ... } name;` with fixed-width fields, arrays and other such structures, and
constants that are enumerators or a `#define` of a number, a string or a list of strings.
"""

import ctypes
import functools
import json
import re
from typing import Any

import numpy as np

from matchbench.files import find_suite

HEADERS = [
    "include/matchbench/counters.h",
    "include/matchbench/match.h",
    "src/calls/format.h",
    "src/calls/queues.h",
    "src/probe/pmpi/marks_format.h",
    "src/probe/pmpi/times_format.h",
    "src/probe/store.h",
    "src/trace/format.h",
]
SCALARS = {"char": ctypes.c_char, "uint32_t": ctypes.c_uint32, "uint64_t": ctypes.c_uint64}


@functools.cache
def _read_headers() -> str:
    text = "".join((find_suite() / name).read_text(encoding="utf-8") for name in HEADERS)
    without_comments = re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)
    return without_comments.replace("\\\n", "")


@functools.cache
def find_constant(name: str) -> Any:
    if macro := re.search(rf"^#define {name} (.+)", _read_headers(), re.MULTILINE):
        return json.loads(macro[1].replace("{", "[").replace("}", "]"))
    for body in re.findall(r"enum \{(.*?)\}", _read_headers(), re.DOTALL):
        value = -1
        for enumerator, given in re.findall(r"(\w+)(?: = (\d+))?", body):
            value = int(given) if given else value + 1
            if enumerator == name:
                return value
    raise LookupError(f"no constant {name} in {', '.join(HEADERS)}")


def _read_declaration(declaration: str) -> list[tuple[str, Any]]:
    """Such as `uint64_t rank, lengths[MB_QUEUE_COUNT]`."""
    type_name, declarators = declaration.split(maxsplit=1)
    element: Any = SCALARS.get(type_name) or find_structure(type_name)
    fields = []
    for declarator in declarators.split(","):
        name, _, length = declarator.strip().removesuffix("]").partition("[")
        if length:
            count = int(length) if length.isdigit() else find_constant(length)
            fields.append((name, element * count))
        else:
            fields.append((name, element))
    return fields


@functools.cache
def find_structure(name: str) -> type[ctypes.Structure]:
    found = re.search(rf"typedef struct \{{([^{{}}]*)\}} {name};", _read_headers())
    if found is None:
        raise LookupError(f"no structure {name} in {', '.join(HEADERS)}")
    declarations = [text for text in found[1].split(";") if text.strip()]
    fields = [field for text in declarations for field in _read_declaration(text)]
    return type(name, (ctypes.Structure,), {"_fields_": fields})


def _convert_to_dtype(c_type: Any) -> Any:
    """NumPy by itself would make an array of single letters of a text."""
    if issubclass(c_type, ctypes.Structure):
        fields = [(field[0], _convert_to_dtype(field[1])) for field in c_type._fields_]
        return np.dtype(fields, align=True)
    is_text = issubclass(c_type, ctypes.Array) and c_type._type_ is ctypes.c_char
    return np.dtype(f"S{c_type._length_}" if is_text else c_type)


@functools.cache
def find_dtype(name: str) -> np.dtype[Any]:
    dtype: np.dtype[Any] = _convert_to_dtype(find_structure(name))
    return dtype
