#pragma once

#include "loader/library_search.h"

namespace willrun {

enum class BuildKind : uint8_t { Folder, File, Archive };

/// An archive is anything that the loader could not be given as it is.
BuildKind kind_of_build(const Artifact& artifact, const FileTree& files);

/// The real folder that a build is, or that its lone file lies in.
std::string folder_of_build(const Artifact& artifact, const FileTree& files);

/// PREFIX/lib/NAME for the program PREFIX/bin/NAME, where it keeps what it loads as it runs. Empty
/// if there is no such folder.
std::string private_library_folder(const std::string& program, const FileTree& files);

/// An application that chooses among builds, and then loads the one that it chose.
struct Application {
  std::vector<std::string> library_folders;  // besides the folder that the build lies in
};

/// Adds what can be learnt of a build without the machine's disk: its side kernels, and what
/// its own libraries need.
void complete_as_carried(Artifact& artifact, const FileTree& files);

/// Adds to each file of a folder, or to a lone file, what loading it on the target would do.
/// With an `application`, what lies around the build is found, and a file without GPU code must
/// load too.
void resolve_build(Artifact& artifact, const Target& target, const Catalog& catalog,
                   const std::optional<Application>& application = {});

/// For a lone file without kernels that is meant for another machine: adds the libraries that its
/// own search path leads to, since those go with it.
void add_rpath_libraries(Artifact& artifact, const Target& target, const Catalog& catalog);

/// The libraries with GPU code that a process has mapped, as one build called `name`. `root` is
/// where the process's root folder can be reached, if that is not the target's.
Artifact read_mapped_libraries(std::string name, const std::string& root, const Target& target,
                               const Catalog& catalog);

/// What keeps a program with no search path of its own from finding the library `name`, if
/// anything.
std::optional<LinkProblem> look_for_library(const std::string& name, const Target& target,
                                            const Catalog& catalog);

}  // namespace willrun
