#pragma once

#include <optional>
#include <vector>

#include "app/check.h"
#include "image/image_source.h"

namespace willrun {

struct ImageCheck {
  std::vector<Result> results;
  std::vector<ContainerImage> images;        // one for each platform that a machine takes
  std::optional<PythonInstall> environment;  // the first that decides
};

/// Judges each machine by the image that it would pull. The results have `path` as theirs.
ImageCheck check_image(ImageSource& source, const std::string& path,
                       const std::vector<Machine>& machines, const CheckRequest& request,
                       const Catalog& catalog);

/// The binaries of the image for this machine's CPU.
Artifact inspect_image(ImageSource& source, const std::string& path, const Catalog& catalog);

}  // namespace willrun
