#pragma once

#include <memory>
#include <string>
#include <vector>

#include "fs/node_tree.h"
#include "model/platform.h"
#include "model/variables.h"

// The image format of Apptainer and Singularity.

namespace willrun {

struct SifImage {
  std::shared_ptr<const NodeTree> files;  // of its primary partition
  Platform platform;                      // with no CPU where the image names none
  Variables variables;                    // with Apptainer's default PATH, if they set no other
  std::vector<std::string> command;       // the entry point and its arguments, if it came from OCI
  bool has_overlay = false;  // a writable partition, whose changes `files` does not show
};

bool is_sif(Source& file);

/// `file` must be one that can be cloned, and is not needed afterwards.
SifImage open_sif(Source& file);

}  // namespace willrun
