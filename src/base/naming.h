#pragma once

#include <string>

#include "base/error.h"

namespace willrun {

/// Runs `step`, and puts the file's name before any error.
template <typename Step>
auto naming(const std::string& path, const Step& step) {
  try {
    return step();
  } catch (const Error& error) {
    throw Error(path + ": " + error.what());
  }
}

}  // namespace willrun
