// Compiled once for each instruction set, whose name the build gives as INSTRUCTION_SET.
#include "attention.h"
#include "product.h"

extern const Kernels INSTRUCTION_SET = {read_rows, multiply, attend};
