#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formats/content_reader.h"
#include "fs/archive_tree.h"
#include "fs/target.h"
#include "model/environment.h"

// An environment in a tar or a zip, as conda-pack and venv-pack make.

namespace willrun {

/// For ReadOptions::stops_at: it stops at the first sign that the archive may be one.
MemberWatch watch_for_packed_environment();

struct PackedEnvironment {
  Target target;  // the one that holds the archive, with a folder in the archive's place
  PythonInstall install;
};

/// Nothing unless the file at `path` is an archive with an environment at its top, or in its only
/// folder. Throws Error for a damaged archive.
std::optional<PackedEnvironment> open_packed_environment(const std::string& path,
                                                         const Target& target,
                                                         const Catalog& catalog,
                                                         const Progress& progress);

}  // namespace willrun
