#pragma once

#include "runtime/kernels/kernels.h"

namespace willrun::runtime {

/// Finds the OpenMP runtime that this library, which is already loaded, was linked with.
void use_threads_of(const char* library);

/// False without such a runtime, and in the child of a fork.
bool has_threads();

/// Runs a kernel on that many of its threads, or else on the calling one. The scratch must hold
/// `scratch_for(kernel)` for each.
void run_on_threads(const KernelTable& table, const Kernel& kernel, KernelArgs args,
                    int64_t threads);

}  // namespace willrun::runtime
