#pragma once

#include <functional>
#include <memory>
#include <string>

#include "fs/node_tree.h"
#include "fs/retention.h"

namespace willrun {

/// A tar that can be cloned is only indexed, and its files are read from the clone when they are
/// opened. Any other is read here, once and from front to back, and is not needed afterwards.
std::shared_ptr<const NodeTree> tar_tree(Source& tar, const Retention& retention);

/// `zip` must be one that can be cloned. With `retention`, a large compressed file is summarised
/// when it is first wanted, so that it is unpacked only once.
std::shared_ptr<const NodeTree> zip_tree(Source& zip, const Retention* retention = nullptr);

}  // namespace willrun
