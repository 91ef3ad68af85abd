cfi_compiler_sources = privsep/cfi/compile.h
