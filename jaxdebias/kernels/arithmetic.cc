// Compiled once for each instruction set, whose name the build gives as INSTRUCTION_SET.
#include "attention.h"
#include "norm.h"
#include "product.h"
#include "rows.h"
#include "shortlist.h"

extern const Kernels INSTRUCTION_SET = {read_rows, multiply, multiply_listed, find_leaders,
                                        find_normalizers, normalize, attend, to_halves};
