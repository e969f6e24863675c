#pragma once

#include <functional>
#include <vector>

#include "catalog/catalog.h"
#include "model/artifact.h"
#include "pyenv/import_walk.h"

namespace willrun {

/// A binary of a Python package, with the evidence of whether the package needs it.
struct PartEvidence {
  const BinaryFile* file;
  Reach reach = Reach::None;
  bool is_required = false;  // whatever its reach
  bool is_spare = false;     // the catalog says that the package works without it

  /// Whether Python code can be seen to load it.
  [[nodiscard]] bool is_named() const;
};

/// Whether a library is missing that the catalog does not know.
bool needs_other_software(const LinkProblem& problem, const Catalog& catalog);

/// Whether it has registered kernels or links a vendor's library, itself or by what it loads.
/// Code that merely lies in a video codec's data does not count.
bool drives_gpu(const BinaryFile& file, const Catalog& catalog);

/// Which parts decide the package's verdict: those that its import is certain to load, and where
/// they have no kernels, its main GPU part with that part's alternatives. `falls_back` says that it
/// can leave its work to torch.
std::vector<bool> find_deciding_parts(const std::vector<PartEvidence>& parts, bool falls_back,
                                      const Catalog& catalog);

}  // namespace willrun
