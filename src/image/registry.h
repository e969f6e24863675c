#pragma once

#include <memory>
#include <string_view>

#include "image/blob_store.h"
#include "model/variables.h"

namespace willrun {

/// The image that `reference`, which is what follows docker://, names. Nothing is asked of the
/// registry until a part is read, and a blob may outlive the store. `variables` are this process's.
/// Throws Error if the name is not valid or there is no curl. No error holds a secret.
std::unique_ptr<BlobStore> open_registry(std::string_view reference, const Variables& variables);

}  // namespace willrun
