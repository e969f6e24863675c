#pragma once

#include "runtime/plan.h"

namespace willrun::runtime {

/// Divides a step's kernel into blocks, and decides whether the threads share them.
void divide_into_blocks(Step& step, int64_t threads, int64_t lanes);

}  // namespace willrun::runtime
