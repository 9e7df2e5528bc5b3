"""The processor that kernels are built for. Numba's NUMBA_CPU_NAME and NUMBA_CPU_FEATURES choose another."""

import os

import llvmlite.binding as llvm


def _features() -> str:
    if "NUMBA_CPU_FEATURES" in os.environ or "NUMBA_CPU_NAME" in os.environ:
        return os.environ.get("NUMBA_CPU_FEATURES", "")
    try:
        return llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # On some systems, such as macOS on Arm, LLVM knows only the processor's name.
        return ""


def _register_bytes() -> int:
    if "+avx512f" in FEATURES:
        return 64
    if "+avx2" in FEATURES or CPU in ("haswell", "skylake", "znver2", "znver3", "x86-64-v3"):
        return 32
    return 16


TRIPLE = llvm.get_process_triple()
CPU = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
FEATURES = _features()
REGISTER_BYTES = _register_bytes()


def machine() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(TRIPLE)
    relocation = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(CPU, FEATURES, opt=3, reloc=relocation, codemodel="jitdefault", jit=True)
