#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "fs/file_tree.h"
#include "model/environment.h"
#include "wheels/wheel_facts.h"

namespace willrun {

struct SiteWheel {
  std::shared_ptr<const WheelFacts> facts;
  /// For facts of WheelPart::Records: gives those with the sources, or null. It is called at most
  /// once, on any thread, when one of the sources is first opened.
  std::function<std::shared_ptr<const WheelFacts>()> with_sources;
  // What an installer would record:
  bool is_requested = false;
  bool is_from_index = true;
};

/// A package of which only the name is known.
struct SiteRecord {
  std::string name;
  std::string version;
  std::vector<std::string> dependencies;
};

/// The files of the virtual environment that installing the wheels would make, and nothing else:
/// no interpreter and no system. `install` gives the prefix, the one site folder and, by its kind,
/// the installer. Where two wheels have the same file, the later one wins.
std::shared_ptr<const FileTree> site_tree(const PythonInstall& install,
                                          std::vector<SiteWheel> wheels,
                                          const std::vector<SiteRecord>& records);

}  // namespace willrun
