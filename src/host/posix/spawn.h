#pragma once

#include <array>
#include <string>
#include <vector>

#include <sys/types.h>

#include "host/process.h"

namespace willrun::host {

/// Texts as the null-ended array that exec takes.
class ArgumentArray {
 public:
  explicit ArgumentArray(std::vector<std::string> texts) : texts_(std::move(texts)) {}
  explicit ArgumentArray(const Variables& variables) {
    for (const auto& [name, value] : variables) texts_.emplace_back(name).append("=").append(value);
  }

  char* const* pointers() {
    pointers_.clear();
    for (std::string& text : texts_) pointers_.push_back(text.data());
    pointers_.push_back(nullptr);
    return pointers_.data();
  }

 private:
  std::vector<std::string> texts_;
  std::vector<char*> pointers_;
};

/// The descriptors that become a child's standard input, output and error. -1 keeps ours.
using StandardStreams = std::array<int, 3>;

/// Starts one of willrun's own helpers, which inherits no other descriptor. Returns an errno value.
int spawn_helper(pid_t& child, const std::string& program, std::vector<std::string> words,
                 const Variables& variables, const StandardStreams& streams);

}  // namespace willrun::host
