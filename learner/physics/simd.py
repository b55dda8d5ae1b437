"""Numba kernel decorators, and a SIMD vector type with `LANE_COUNT` float32 lanes.

A kernel is written as scalar code. `view_as_vectors` presents a structured array so that each field from
`define_lane_fields` is one vector, on which arithmetic, `min`, `max`, `sqrt` and `floor` act lane by lane.
Numba's auto-vectorisation of the equivalent loops gives code that takes twice as long.
"""

import ast
import hashlib
import operator
import sys
from collections.abc import Callable
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typeconv import Conversion
from numba.extending import intrinsic, lower_cast, models, overload, register_model

LANE_COUNT = 16
CACHE_LINE_BYTES = 64

type Lanes = Any  # a SIMD vector, or a scalar that is broadcast to all lanes
type Record = Any  # one element of a structured array; numba exposes its fields as attributes
type Records = Any  # a structured array

# No kernel allocates memory, so reference counting (`_nrt`) is disabled.
_JIT_OPTIONS: Any = {"fastmath": True, "error_model": "numpy", "_nrt": False}
_LLVM_VECTOR = ir.VectorType(ir.FloatType(), LANE_COUNT)
_intrinsic: Any = intrinsic  # numba's stubs count the typing context as an argument of the call

# Decorator for a kernel that is inlined into the kernels that call it.
kernel = numba.njit(forceinline=True, **_JIT_OPTIONS)


def cached_kernel(function: Callable[..., Any]) -> Any:
    """Compile a kernel that Python calls, and cache its machine code on disk.

    Numba invalidates a cache only when the function's own file changes, although the machine code also
    contains kernels and constants from other files. This cache is invalidated as well when any source file
    changes that the function's module imports from its own top-level package, directly or indirectly.
    """
    dispatcher: Any = numba.njit(cache=True, **_JIT_OPTIONS)(function)
    if dispatcher is not function:  # NUMBA_DISABLE_JIT returns the function unchanged
        # `IndexDataCacheFile._load_index` in `numba.core.caching` compares `_version` before it unpickles the
        # index, and the source stamp only afterwards. Extending the version therefore also discards an index
        # that refers to a class which has since been renamed.
        dispatcher._cache._cache_file._version += f"+{_hash_module_sources(function.__module__)}"
    return dispatcher


def _hash_module_sources(module_name: str) -> str:
    """Hash the source of a loaded module and of all that it imports from its own top-level package."""
    root_package = module_name.partition(".")[0]
    sources: dict[str, bytes] = {}
    pending_names = [module_name]
    while pending_names:
        name = pending_names.pop()
        if name in sources or name.partition(".")[0] != root_package:
            continue
        module = sys.modules.get(name)
        path = getattr(module, "__file__", None)
        if module and path:
            sources[name] = Path(path).read_bytes()
            pending_names += _parse_imported_names(sources[name], module.__package__)
    return hashlib.sha256(b"\0".join(sources[name] for name in sorted(sources))).hexdigest()


@cache
def _parse_imported_names(source: bytes, package: str | None) -> tuple[str, ...]:
    """Return the absolute names that `source` imports outside functions. Some may not be modules."""
    names: list[str] = []
    pending_nodes: list[ast.AST] = [ast.parse(source)]
    while pending_nodes:
        match node := pending_nodes.pop():
            case ast.Import(names=aliases):
                names += [alias.name for alias in aliases]
            case ast.ImportFrom(module=module, names=aliases, level=level):
                parent_name = resolve_name("." * level + (module or ""), package)
                names += [parent_name, *(f"{parent_name}.{alias.name}" for alias in aliases)]
            case ast.FunctionDef() | ast.expr():
                pass
            case _:
                pending_nodes += ast.iter_child_nodes(node)
    return tuple(names)


def define_lane_fields(*names: str) -> list[tuple[str, str, tuple[int]]]:
    """Return structured dtype fields that each hold one float32 per lane."""
    return [(name, "f4", (LANE_COUNT,)) for name in names]


def allocate_aligned_records(shape: int | tuple[int, ...], fields: list[Any]) -> Records:
    """Allocate zeroed records that each start on a cache line, so that no vector straddles two lines."""
    record_bytes = -(-np.dtype(fields).itemsize // CACHE_LINE_BYTES) * CACHE_LINE_BYTES
    layout = {name: field[:2] for name, field in (np.dtype(fields).fields or {}).items()}
    formats, offsets = zip(*layout.values(), strict=True)
    dtype = np.dtype(
        {"names": list(layout), "formats": formats, "offsets": offsets, "itemsize": record_bytes}
    )
    buffer = np.zeros(np.prod(shape) * record_bytes + CACHE_LINE_BYTES, np.uint8)
    start = -buffer.ctypes.data % CACHE_LINE_BYTES
    return buffer[start:][: len(buffer) - CACHE_LINE_BYTES].view(dtype).reshape(shape)


class _VectorType(types.Type):
    """The numba type of a SIMD vector. Scalars convert to it implicitly."""

    def can_convert_from(self, typing_context: Any, other: types.Type) -> Conversion | None:
        return Conversion.safe if isinstance(other, types.Number) else None

    def unify(self, typing_context: Any, other: types.Type) -> types.Type | None:
        return self if isinstance(other, types.Number) else None


class _VectorRecordType(types.Record):
    """The numba type of a record with vector fields, which have no NumPy equivalent."""

    @property
    def dtype(self) -> np.dtype[np.void]:
        return np.dtype((np.void, self.size))


_VECTOR = _VectorType("Lanes")


@register_model(_VectorType)
class _VectorDataModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: types.Type) -> None:
        super().__init__(manager, numba_type, _LLVM_VECTOR)


register_model(_VectorRecordType)(models.RecordModel)


@lower_cast(types.Number, _VectorType)
def _broadcast_scalar(
    context: Any, builder: Any, source_type: types.Type, target_type: types.Type, value: Any
) -> Any:
    scalar = context.cast(builder, value, source_type, types.float32)
    vector = builder.insert_element(_LLVM_VECTOR(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), LANE_COUNT)(None))


@_intrinsic
def view_as_vectors(typing_context: Any, records: Any) -> Any:
    """Return a view of `records`, inside a kernel, in which each lane field is one SIMD vector."""
    lane_array_type = types.NestedArray(types.float32, (LANE_COUNT,))
    fields: Any = [
        (name, {"type": _VECTOR if field.type == lane_array_type else field.type, "offset": field.offset})
        for name, field in records.dtype.fields.items()
    ]
    view_type = records.copy(dtype=_VectorRecordType(fields, records.dtype.size, aligned=False))
    return view_type(records), lambda context, builder, signature, arguments: arguments[0]


def _build_intrinsic_emitter(name: str) -> Callable[..., Any]:
    """Return a function that emits a call of the unary LLVM intrinsic `name` on a vector."""

    def emit_call(builder: Any, operand: Any) -> Any:
        signature = ir.FunctionType(_LLVM_VECTOR, [_LLVM_VECTOR])
        function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANE_COUNT}f32")
        return builder.call(function, [operand])

    return emit_call


def _register_vector_overload(
    function: Callable[..., Any], emit_instructions: Callable[..., Any], is_unary: bool = False
) -> None:
    """Overload `function` for vectors. `emit_instructions` takes an LLVM builder and the operands."""

    def generate_code(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return emit_instructions(builder, *operands)

    apply_unary = _intrinsic(lambda typing_context, a: (_VECTOR(_VECTOR), generate_code))
    apply_binary = _intrinsic(lambda typing_context, a, b: (_VECTOR(_VECTOR, _VECTOR), generate_code))
    register_overload = overload(function, jit_options=_JIT_OPTIONS | {"forceinline": True})
    if is_unary:
        register_overload(lambda a: (lambda a: apply_unary(a)) if a == _VECTOR else None)
    else:
        register_overload(lambda a, b: (lambda a, b: apply_binary(a, b)) if _VECTOR in (a, b) else None)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _register_vector_overload(getattr(operator, _name), getattr(ir.IRBuilder, _instruction))
    _register_vector_overload(getattr(operator, f"i{_name}"), getattr(ir.IRBuilder, _instruction))
_register_vector_overload(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_register_vector_overload(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_register_vector_overload(operator.neg, ir.IRBuilder.fneg, is_unary=True)
_register_vector_overload(np.sqrt, _build_intrinsic_emitter("sqrt"), is_unary=True)
_register_vector_overload(np.floor, _build_intrinsic_emitter("floor"), is_unary=True)
