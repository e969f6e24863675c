#pragma once

#include "judge/container/nvidia_host.h"
#include "model/verdict.h"

namespace willrun {

/// The driver as the container gets it: lifted by the image's libcuda, or with one that could.
Driver driver_inside(const StartFacts& start, const NvidiaHost& host, const Catalog& catalog);

/// `uses_cuda` is false for an image that needs no more than to be started.
void judge_nvidia_start(Result& result, bool uses_cuda, const StartFacts& start,
                        const NvidiaHost& host, const Catalog& catalog);

}  // namespace willrun
