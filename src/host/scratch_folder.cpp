#include "host/scratch_folder.h"

#include <filesystem>
#include <random>

#include "base/error.h"
#include "base/format.h"

namespace willrun::host {

ScratchFolder::ScratchFolder() {
  std::random_device random;
  std::error_code error;
  const std::filesystem::path folder = std::filesystem::temp_directory_path(error) /
                                       formatted("willrun-{:08x}{:08x}", random(), random());
  if (error || !std::filesystem::create_directory(folder, error))
    throw Error("cannot make a temporary folder: " + error.message());
  std::filesystem::permissions(folder, std::filesystem::perms::owner_all, error);
  const std::u8string text = std::filesystem::absolute(folder, error).generic_u8string();
  path_.assign(text.begin(), text.end());
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(std::u8string(path_.begin(), path_.end()), ignored);
}

}  // namespace willrun::host
