#pragma once

#include <string>
#include <vector>

#include <nanobind/nanobind.h>

namespace willrun {

// Paths cross as bytes, since they need not be UTF-8.

inline std::string text_of(const nanobind::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

inline std::vector<std::string> texts_of(const std::vector<nanobind::bytes>& list) {
  std::vector<std::string> texts;
  texts.reserve(list.size());
  for (const nanobind::bytes& each : list) texts.push_back(text_of(each));
  return texts;
}

}  // namespace willrun
