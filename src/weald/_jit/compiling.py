"""Numba's compiler, with less work for LLVM.

Left alone, Numba optimises every helper and makes its machine code, and then does both again inside each
function that calls it. It also copies a kernel into the wrapper that Python calls. Here a kernel is
optimised once, with its helpers in it, and its wrapper is not optimised at all.
"""

from typing import Any

from llvmlite import binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


def _tidy(module: Any, codegen: Any) -> None:
    """Numba keeps every variable in memory. Registers take a third of the text, which is copied often."""
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, codegen._pass_builder())


class _KernelLibrary(JITCodeLibrary):
    def add_ir_module(self, ir_module: Any) -> None:
        if ir_module.name == "wrapper":
            for function in ir_module.functions:
                if not function.is_declaration:
                    function.attributes.add("noinline")
                    function.attributes.add("optnone")
        super().add_ir_module(ir_module)

    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout
        _tidy(ll_module, self._codegen)


class _NoMachineCode:
    """Stands in for the code generator of a function that has no address."""

    def __init__(self, codegen: Any) -> None:
        self._codegen = codegen

    def __getattr__(self, name: str) -> Any:
        return getattr(self._codegen, name)

    def set_env(self, name: str, environment: Any) -> None:
        pass


class _HelperLibrary(_KernelLibrary):
    @property
    def codegen(self) -> Any:
        return _NoMachineCode(self._codegen)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class KernelCompiler(Compiler):
    library: type[JITCodeLibrary] = _KernelLibrary

    def compile_extra(self, func: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)


class HelperCompiler(KernelCompiler):
    library = _HelperLibrary
