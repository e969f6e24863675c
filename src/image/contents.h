#pragma once

#include <vector>

#include "catalog/catalog.h"
#include "fs/target.h"
#include "model/container.h"
#include "model/environment.h"
#include "pyenv/standing.h"

namespace willrun {

/// `target` is the image as its command will see it.
ImageContents read_image_contents(const ContainerImage& image, const Target& target,
                                  const PackageSelection& selection, const Catalog& catalog);

/// Every library and program in it.
Artifact read_image_binaries(const Target& target, const Catalog& catalog);

}  // namespace willrun
