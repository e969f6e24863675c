// A library that opens a driver with dlopen has no dependency on it that the loader could show,
// but the driver's name is among its strings. So is the name of the NumPy module that it imports,
// and a compiler holds the text that it prints for --version. None of them needs to be run.

#include "pyenv/binary_strings.h"

#include <algorithm>
#include <array>
#include <functional>
#include <span>

#include "base/collections.h"
#include "base/error.h"
#include "formats/binary_reader.h"

namespace willrun {
namespace {

constexpr size_t kStringOverlap = 64;  // between blocks; longer than any string that is looked for

/// Text that shows a use of a driver, and that driver's library.
constexpr std::array<std::pair<std::string_view, std::string_view>, 10> kDriverStrings = {{
    {"libcuda.so", "cuda"},
    {"nvcuda.dll", "cuda"},
    {"cuModuleLoadData", "cuda"},
    {"libamdhip64", "amdhip64"},
    {"amdhip64.dll", "amdhip64"},
    {"libOpenCL", "opencl"},
    {"OpenCL.dll", "opencl"},
    {"/etc/OpenCL", "opencl"},  // of a loader that is linked in
    {"libvulkan", "vulkan"},
    {"vulkan-1.dll", "vulkan"},
}};

// import_array() names the module that it takes NumPy's functions from. Since NumPy 2 it tries the
// module's new place as well.
constexpr std::string_view kNumpy1Module = "numpy.core._multiarray_umath";
constexpr std::string_view kNumpy2Package = "numpy._core";

std::vector<std::string_view> driver_strings() {
  std::vector<std::string_view> strings(kDriverStrings.size());
  std::ranges::transform(kDriverStrings, strings.begin(),
                         [](const auto& each) { return each.first; });
  return strings;
}

void search_section(Source& source, Extent section, std::span<const std::string_view> wanted,
                    std::vector<std::string>& found) {
  for (uint64_t at = section.offset; at < section.end();) {
    const std::string_view bytes = source.chunk({at, section.end() - at}, 2 * kStringOverlap);
    for (const std::string_view each : wanted) {
      const std::boyer_moore_horspool_searcher searcher(each.begin(), each.end());
      if (std::search(bytes.begin(), bytes.end(), searcher) != bytes.end())
        add_unique(found, std::string(each));
    }
    if (bytes.size() < 2 * kStringOverlap) return;
    at += bytes.size() - kStringOverlap;
  }
}

std::vector<std::string> search_data(Source& source, const HostLayout& layout,
                                     std::span<const std::string_view> wanted) {
  std::vector<std::string> found;
  for (const HostSection& section : layout.sections) {
    if (section.name.starts_with(".rodata") || section.name == ".rdata" || section.name == ".data")
      search_section(source, section.extent, wanted, found);
  }
  return found;
}

std::shared_ptr<const StringsSummary> strings_summary(const FileTree& files,
                                                      const std::string& path) {
  return std::dynamic_pointer_cast<const StringsSummary>(files.summary(path));
}

/// Those of `wanted` that it holds, and perhaps others.
std::vector<std::string> strings_in(const FileTree& files, const Library& library,
                                    std::span<const std::string_view> wanted) {
  try {
    if (const auto summary = strings_summary(files, library.path)) return summary->strings;
    const auto source = files.open(library.path);
    return search_data(*source, read_host_layout(*source, library.type).value_or(HostLayout{}),
                       wanted);
  } catch (const Error&) {
    return {};  // reading its GPU code reports the damage
  }
}

}  // namespace

std::vector<std::string_view> drivers_named_in(const FileTree& files, const Library& library) {
  const std::vector<std::string> found = strings_in(files, library, driver_strings());
  std::vector<std::string_view> drivers;
  for (const auto& [text, driver] : kDriverStrings) {
    if (contains(found, text)) add_unique(drivers, driver);
  }
  return drivers;
}

bool is_for_numpy_1(const FileTree& files, Library& library) {
  if (!contains(library.symbol_table().uses, "PyCapsule_GetPointer", &SymbolUse::name))
    return false;
  const auto found = strings_in(files, library, std::array{kNumpy1Module, kNumpy2Package});
  return contains(found, kNumpy1Module) && !contains(found, kNumpy2Package);
}

std::optional<Version> compiler_release(const FileTree& files, const std::string& path) {
  try {
    const auto summary = strings_summary(files, path);
    return summary ? summary->compiler_release : find_compiler_release(*files.open(path));
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::vector<std::string> find_telling_strings(Source& binary, const HostLayout& layout) {
  std::vector<std::string_view> wanted = driver_strings();
  append(wanted, {kNumpy1Module, kNumpy2Package});
  return search_data(binary, layout, wanted);
}

std::optional<Version> find_compiler_release(Source& program) {
  constexpr std::string_view kLead = "Cuda compilation tools, release ";
  constexpr size_t kBlockSize = 256U << 10U;
  const std::boyer_moore_horspool_searcher lead(kLead.begin(), kLead.end());
  for (uint64_t offset = 0; offset < program.size(); offset += kBlockSize - kStringOverlap) {
    const std::string_view text = program.peek(offset, kBlockSize).text();
    const std::string_view rest(lead(text.begin(), text.end()).second, text.end());
    if (const size_t comma = rest.substr(0, 8).find(','); comma != std::string_view::npos)
      return Version::parse(rest.substr(0, comma));
  }
  return std::nullopt;
}

}  // namespace willrun
