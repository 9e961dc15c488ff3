"""Compile the functions that kernels call as parts, which are optimised only within the kernel that Python calls.

Numba optimises each function and turns it into machine code, and then does both again in each of its callers. Over
several levels of calls that takes more than half of the compile time.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _WithoutMachineCode:
    """Numba's code generator, as a part sees it. A part has no address at which to store its environment."""

    def __init__(self, codegen: Any) -> None:
        self._codegen = codegen

    def __getattr__(self, name: str) -> Any:
        return getattr(self._codegen, name)

    def set_env(self, name: str, environment: Any) -> None:
        """Only code that handles Python objects would read it."""


class _PartLibrary(JITCodeLibrary):
    """LLVM's code of a function and its callees, which can be linked into another but not run."""

    @property
    def codegen(self) -> Any:
        return _WithoutMachineCode(self._codegen)

    def _optimize_functions(self, module: Any) -> None:
        """Numba would set up its passes for each function that the module only declares, too."""
        defined = [function for function in module.functions if not function.is_declaration]
        module.data_layout = self._codegen._data_layout
        super()._optimize_functions(SimpleNamespace(functions=defined))

    def _optimize_final_module(self) -> None:
        """The caller will."""

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class PartCompiler(Compiler):
    """Numba's compiler, with a `_PartLibrary` to put the code in."""

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _PartLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)
