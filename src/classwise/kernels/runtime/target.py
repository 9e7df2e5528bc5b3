"""The processor that kernels are built for. Numba's NUMBA_CPU_NAME and NUMBA_CPU_FEATURES choose another."""

import os

import llvmlite.binding as llvm

CPU = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
FEATURES = os.environ.get(
    "NUMBA_CPU_FEATURES", "" if "NUMBA_CPU_NAME" in os.environ else llvm.get_host_cpu_features().flatten()
)
_AVX2_CPUS = ("haswell", "skylake", "znver2", "znver3", "x86-64-v3")
REGISTER_BYTES = 64 if "+avx512f" in FEATURES else 32 if "+avx2" in FEATURES or CPU in _AVX2_CPUS else 16


def machine() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    relocation = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(CPU, FEATURES, opt=3, reloc=relocation, codemodel="jitdefault", jit=True)
