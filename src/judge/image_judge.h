#pragma once

#include <optional>
#include <vector>

#include "judge/judge.h"
#include "model/container.h"

namespace willrun {

/// The machine's CPU, with the image's system. `libc` is the image's, if it has one.
HostInfo host_inside(HostInfo host, const ContainerImage& image,
                     const std::optional<CLibrary>& libc);

/// One result for each device, for all the parts that decide. The machine's host is one from
/// inside.
std::vector<Result> judge_image(const ContainerImage& image, const ImageContents& contents,
                                const Machine& machine, const Catalog& catalog,
                                const JudgeOptions& options);

/// A SIF's writable overlay is not read, and may hold what the image lacks.
void doubt_for_overlay(Result& result);

}  // namespace willrun
