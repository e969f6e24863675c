#include "tree.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <system_error>

#include <unistd.h>

namespace willrun::fuzz {

namespace fs = std::filesystem;

Tree::Tree(std::string_view input) : folder_(fs::temp_directory_path() / "willrun-fuzz-XXXXXX") {
  if (::mkdtemp(folder_.data()) == nullptr) throw std::system_error(errno, std::generic_category());
  for (size_t at = input.find(kTreeMark); at != std::string_view::npos;
       at = input.find(kTreeMark)) {
    input.remove_prefix(at + kTreeMark.size());
    const std::string_view file = input.substr(0, input.find(kTreeMark));
    const std::string path(file.substr(0, file.find('\n')));
    if (path.find("..") != std::string::npos || path.find('\0') != std::string::npos) continue;
    const fs::path place = folder_ + "/" + path;
    std::error_code ignored;
    fs::create_directories(place.parent_path(), ignored);
    std::ofstream(place, std::ios::binary) << file.substr(std::min(path.size() + 1, file.size()));
  }
}

Tree::~Tree() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

}  // namespace willrun::fuzz
