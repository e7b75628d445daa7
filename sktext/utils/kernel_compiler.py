"""A Numba compiler pipeline for kernels. It omits the work that they do not need.

Numba's default pipeline optimizes and emits machine code for every function, and again inside each
of its callers. Here a callee remains unoptimized LLVM IR, and only the kernel that Python calls is
optimized. Nothing here changes how other users of Numba in the process compile.
"""

from functools import cache
from typing import Any

from llvmlite import binding
from numba import extending, types
from numba.core import cgutils, codegen, compiler, lowering, typed_passes, typing
from numba.core import untyped_passes as untyped
from numba.core.compiler_machinery import PassManager, register_pass
from numba.cpython.builtins import max_vararg, min_vararg

from .kernel_cache import config


class KernelCompiler(compiler.CompilerBase):
    """Supports no allocation, closure, generator, array expression or ``with`` statement."""

    def define_pipelines(self) -> list[PassManager]:
        state = self.state
        state.typingctx = _TypingContext(state.typingctx)
        state.targetctx = state.targetctx.subtarget(typing_context=state.typingctx)
        library_class = _CalleeLibrary if state.flags.no_cpython_wrapper else _EntryLibrary
        state.library = library_class(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        state.library.has_float_reductions = bool(state.flags.fastmath)
        state.flags.no_compile = state.flags.no_cpython_wrapper
        manager = PassManager("kernel")
        manager._ENFORCING = False  # recomputes liveness, which only reference counting reads
        for compiler_pass in (
            untyped.TranslateByteCode,
            untyped.FixupArgs,
            untyped.InlineInlinables,
            untyped.DeadBranchPrune,
            untyped.GenericRewrites,
            untyped.ReconstructSSA,
            typed_passes.NopythonTypeInference,
            typed_passes.PreLowerStripPhis,
            _LoweringPass,
            typed_passes.NoPythonBackend,
        ):
            manager.add_pass(compiler_pass)
        manager.finalize()
        return [manager]


class _MemoizedFunction(types.Function):
    """Numba otherwise searches all templates of an operator several times for each use."""

    @cache  # noqa: B019
    def _resolve_call(self, context: Any, arguments: tuple) -> Any:
        return super().get_call_type(context, arguments, {})

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        if kws:
            return super().get_call_type(context, args, kws)
        return self._resolve_call(getattr(context, "base", context), tuple(args))


extending.register_model(_MemoizedFunction)(extending.models.OpaqueModel)


def _make_variadic(reduction: Any) -> Any:
    """Call Numba's intrinsic for `min` or `max` directly, and not through a compiled overload."""

    def reduce(typing_context: Any, *values: Any) -> Any:
        values_type = types.StarArgTuple.from_types([types.unliteral(value) for value in values])
        return reduction._defn(typing_context, values_type)

    return extending.intrinsic(reduce)


_REPLACEMENTS = {id(min): _make_variadic(min_vararg), id(max): _make_variadic(max_vararg)}


class _TypingContext(typing.Context):
    """A view of Numba's typing context `base`, with its registries."""

    def __init__(self, base: Any) -> None:
        self.__dict__.update(vars(base), base=base)

    def resolve_value_type(self, val: Any) -> Any:
        value_type = super().resolve_value_type(_REPLACEMENTS.get(id(val), val))
        return _memoize_function(value_type) if type(value_type) is types.Function else value_type


@cache
def _memoize_function(function_type: Any) -> _MemoizedFunction:
    return _MemoizedFunction(function_type.templates)


class _Lowering(lowering.Lower):
    """Indexes an array in a few instructions. Numba copies its struct, which is slow to compile."""

    def lower_getitem(self, resty: Any, expr: Any, value: Any, index: Any, signature: Any) -> Any:
        if (address := self._get_item_address(value, index)) is None:
            return super().lower_getitem(resty, expr, value, index, signature)
        array = self.typeof(value.name)
        item = self.context.unpack_value(self.builder, array.dtype, address)
        return self.context.cast(self.builder, item, array.dtype, resty)

    def lower_setitem(self, target_var: Any, index_var: Any, value_var: Any, signature: Any) -> Any:
        if (address := self._get_item_address(target_var, index_var)) is None:
            return super().lower_setitem(target_var, index_var, value_var, signature)
        dtype, item = self.typeof(target_var.name).dtype, self.loadvar(value_var.name)
        item = self.context.cast(self.builder, item, self.typeof(value_var.name), dtype)
        return self.context.pack_value(self.builder, dtype, item, address)

    def _get_item_address(self, array_variable: Any, index_variable: Any) -> Any:
        """Return None unless integers select one item of a C-contiguous array."""
        if index_variable is None:
            return None
        array_type, index_type = self.typeof(array_variable.name), self.typeof(index_variable.name)
        is_tuple = isinstance(index_type, types.BaseTuple)
        index_types = list(index_type) if is_tuple else [index_type]
        if not (
            isinstance(array_type, types.Array)
            and (array_type.layout, array_type.ndim) == ("C", len(index_types))
            and array_type.aligned
            and all(isinstance(each, types.Integer) for each in index_types)
        ):
            return None
        builder, model = self.builder, self.context.data_model_manager[array_type]
        array, index = self.loadvar(array_variable.name), self.loadvar(index_variable.name)
        offset = None
        for axis, axis_type in enumerate(index_types):
            value = builder.extract_value(index, axis) if is_tuple else index
            value = self.context.cast(builder, value, axis_type, types.intp)
            size = builder.extract_value(array, [model.get_field_position("shape"), axis])
            if axis_type.signed:
                is_negative = cgutils.is_neg_int(builder, value)
                value = builder.select(is_negative, builder.add(value, size), value)
            if self.context.enable_boundscheck:
                cgutils.do_boundscheck(self.context, builder, value, size, axis)
            offset = builder.add(builder.mul(offset, size), value) if axis else value
        return builder.gep(model.get(builder, array, "data"), [offset])


@register_pass(mutates_CFG=False, analysis_only=False)
class _LoweringPass(typed_passes.BaseNativeLowering):
    _name: Any = f"{__name__}.lowering"
    lowering_class = _Lowering


class _KernelLibrary(codegen.JITCodeLibrary):
    # Only these gain from interleaving vector loops, which is slow to compile.
    has_float_reductions = False

    def _optimize_functions(self, ll_module: Any) -> None:
        """Only promote variables to registers, which makes the IR cheap to link and inline."""
        ll_module.data_layout = self._codegen._data_layout
        manager = binding.create_new_module_pass_manager()
        manager.add_sroa_pass()
        manager.add_simplify_cfg_pass()
        manager.run(ll_module, self._codegen._pass_builder())

    def add_linking_library(self, library: Any) -> None:
        if library.name != "nrt":  # reference counting, which kernels do not use
            super().add_linking_library(library)
            if isinstance(library, _CalleeLibrary):
                self._linking_libraries += library._linking_libraries
                self.has_float_reductions |= library.has_float_reductions


class _CalleeLibrary(_KernelLibrary):
    """Its callees are linked only into the entry kernel, so that they are copied once."""

    def finalize(self) -> None:
        self._finalized = True


class _EntryLibrary(_KernelLibrary):
    def _optimize_final_module(self) -> None:
        # Only the CPython wrapper is exported, so no inlined function is also emitted.
        for function in self._final_module.functions:
            if not function.is_declaration and not function.name.startswith("_ZN7cpython"):
                function.linkage = binding.Linkage.internal
        # Level 3 takes longer to compile, and makes no kernel faster.
        options = binding.create_pipeline_tuning_options(min(int(config.OPT), 2))
        options.loop_vectorization = config.LOOP_VECTORIZE
        options.loop_interleaving = self.has_float_reductions
        builder = binding.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)
