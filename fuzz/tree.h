#pragma once

#include <string>
#include <string_view>

namespace willrun::fuzz {

inline constexpr std::string_view kTreeMark = "\n==> ";

/// An input as a temporary folder of files. Each is the mark, its path, a newline and its content.
class Tree {
 public:
  explicit Tree(std::string_view input);
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;
  ~Tree();

  [[nodiscard]] const std::string& folder() const { return folder_; }

 private:
  std::string folder_;
};

}  // namespace willrun::fuzz
