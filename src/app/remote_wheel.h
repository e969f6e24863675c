#pragma once

#include <optional>
#include <string>

#include "app/check.h"

namespace willrun {

/// The wheel at a URL, as a build by itself whose path is the wheel's name. Nothing where `path` is
/// no URL.
std::optional<Artifact> read_remote_wheel(const std::string& path, const CheckRequest& request,
                                          const Catalog& catalog, const Progress& progress);

}  // namespace willrun
