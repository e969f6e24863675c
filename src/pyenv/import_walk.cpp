// Importing a.b runs a/__init__.py and then a/b.py, and those import more. A path through this
// graph is as sure as its least sure import, so the walk takes all the certain sources first, then
// the guarded and then the lazy ones. A binary is reached where it is imported as a module, or
// where a string holds its name.

#include "pyenv/import_walk.h"

#include <algorithm>
#include <array>
#include <deque>
#include <unordered_map>

#include "base/collections.h"
#include "base/text.h"

namespace willrun {
namespace {

// A package loads its native code near its top, and the largest have thousands of files.
constexpr size_t kMostCertainBytes = 3U << 19U;
constexpr size_t kMostOtherBytes = 3U << 18U;
constexpr size_t kLeastCost = 4096;  // of opening a file, in bytes read

bool has_part(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// "a.b" for a/b.py, a/b/__init__.py and a/b.cpython-312-x86_64-linux-gnu.so.
std::string dotted_name(std::string_view path) {
  path = path.substr(0, path.find('.', path.size() - base_name(path).size()));
  consume_suffix(path, "/__init__");
  std::string name(path);
  std::ranges::replace(name, '/', '.');
  return name;
}

std::string_view parent_module(std::string_view module) {
  const size_t dot = module.rfind('.');
  return module.substr(0, dot == std::string_view::npos ? 0 : dot);
}

/// The absolute form of a name that the source at `path` imports.
std::string absolute_module(std::string_view name, const std::string& path) {
  if (!name.starts_with('.')) return std::string(name);
  const std::string own = dotted_name(path);
  std::string_view base = base_name(path) == "__init__.py" ? own : parent_module(own);
  for (name.remove_prefix(1); consume_prefix(name, ".");) base = parent_module(base);
  return std::string(base) + (name.empty() || base.empty() ? "" : ".") + std::string(name);
}

bool is_named_like(std::string_view module, const std::string& package) {
  const std::string its = join(lower_words(module), "");
  const std::string wanted = join(lower_words(package), "");
  return !its.empty() && (has_part(wanted, its) || has_part(its, wanted));
}

class ImportWalk {
 public:
  explicit ImportWalk(const PackageTree& tree)
      : tree_(&tree), best_(tree.sources->size(), Reach::None) {
    for (size_t i = 0; i < best_.size(); ++i) sources_.emplace(dotted_name((*tree.sources)[i]), i);
    result_.binaries.resize(tree.binaries.size());
    for (size_t i = 0; i < tree.binaries.size(); ++i) {
      const std::string& path = tree.binaries[i];
      std::string_view stem = base_name(path).substr(0, base_name(path).find('.'));
      modules_.emplace(dotted_name(path), i);
      if (is_module(path)) result_.binaries[i].feature = dotted_name(path);
      stems_.emplace(stem, i);
      if (consume_prefix(stem, "lib")) stems_.emplace(stem, i);
    }
  }

  PackageReach run() && {
    const std::vector<std::string> tops = top_modules(tree_->name, *tree_->sources);
    result_.has_entry = !tops.empty();
    for (const std::string& top : tops) import_module(top, Reach::Certain);
    for (const auto& [module, index] : modules_) {
      if (!has_part(module, ".") && !has_part(tree_->binaries[index], "/") &&
          is_named_like(module, tree_->name))
        result_.binaries[index].reach = Reach::Certain;
    }
    visit_queue(Reach::Certain, kMostCertainBytes);
    spent_ = 0;
    visit_queue(Reach::Guarded, kMostOtherBytes);
    visit_queue(Reach::Lazy, kMostOtherBytes);
    // A user may import any module, and an empty __init__.py leads to none.
    std::vector<std::pair<ptrdiff_t, size_t>> rest;
    for (size_t i = 0; i < best_.size() && spent_ < kMostOtherBytes; ++i) {
      if (best_[i] == Reach::None)
        rest.emplace_back(std::ranges::count((*tree_->sources)[i], '/'), i);
    }
    std::ranges::sort(rest);
    for (const auto& [depth, index] : rest) enqueue(index, Reach::Lazy);
    visit_queue(Reach::Lazy, kMostOtherBytes);
    return std::move(result_);
  }

 private:
  void enqueue(size_t source, Reach reach) {
    if (reach >= best_[source]) return;
    best_[source] = reach;
    queues_.at(static_cast<size_t>(reach)).push_back(source);
  }

  /// Its parents are imported with it. Returns whether it is one of the package's own.
  bool import_module(std::string_view module, Reach reach) {
    bool is_own = false;
    for (; !module.empty(); module = parent_module(module)) {
      const std::string name(module);
      const auto [first, last] = modules_.equal_range(name);
      for (auto entry = first; entry != last; ++entry) mark(entry->second, reach, "");
      const auto source = sources_.find(name);
      if (source != sources_.end()) enqueue(source->second, reach);
      is_own = is_own || first != last || source != sources_.end();
    }
    return is_own;
  }

  void mark(size_t binary, Reach reach, const std::string& source) {
    BinaryReach& marked = result_.binaries[binary];
    marked.reach = std::min(marked.reach, reach);
    if (marked.feature.empty()) marked.feature = dotted_name(source);
  }

  void visit_queue(Reach reach, size_t budget) {
    std::deque<size_t>& queue = queues_.at(static_cast<size_t>(reach));
    for (; !queue.empty() && spent_ < budget; queue.pop_front()) {
      if (best_[queue.front()] == reach) visit((*tree_->sources)[queue.front()], reach);
    }
  }

  void visit(const std::string& path, Reach reach) {
    if (const auto summary = tree_->summary ? tree_->summary(path) : nullptr) {
      follow(summary->digest.scan, summary->digest.size, path, reach);
      return;
    }
    std::string text = tree_->read(path);
    if (line_end_of(text) == '\r') std::ranges::replace(text, '\r', '\n');
    follow(scan_python(text), text.size(), path, reach);
  }

  /// SourceDigester must keep each string that can make a difference here.
  void follow(const PythonSource& source, size_t size, const std::string& path, Reach reach) {
    spent_ += (size + kLeastCost) * (tree_->is_skimmed ? 3 : 1);
    bool has_ctypes = false;
    for (const Import& each : source.imports) {
      has_ctypes = has_ctypes || each.module == "ctypes";
      std::string module = absolute_module(each.module, path);
      if (import_module(module, std::max(reach, each.reach)) || each.reach != Reach::Certain)
        continue;
      result_.imports.try_emplace(std::move(module), reach);
    }
    for (const std::string_view string : source.strings) {
      if (has_part(string, " ")) continue;  // a message, which may name anything
      follow_string(string, path);
      if (has_ctypes && string.starts_with("lib"))
        result_.preloads.emplace(string.substr(0, string.find_first_of(".{*")));
      if (has_part(string, "nvcc")) result_.names_nvcc = std::min(result_.names_nvcc, reach);
      result_.names_nvrtc = result_.names_nvrtc || has_part(string, "nvrtc");
    }
  }

  /// A string may name a binary, or the start of several, as in "libk_cuda{}.so" and "_C*.so".
  void follow_string(std::string_view string, const std::string& path) {
    constexpr size_t kShortestStart = 5;
    if (stems_.empty()) return;
    for (const std::string_view word : split(string, "/.\\")) {
      const std::string_view start = word.substr(0, word.find_first_of("{%*"));
      const bool is_pattern = start.size() < word.size() && (start.size() >= kShortestStart ||
                                                             (start.size() > 1 && start[0] == '_'));
      for (auto entry = stems_.lower_bound(start);
           entry != stems_.end() &&
           (is_pattern ? entry->first.starts_with(start) : entry->first == start);
           ++entry)
        mark(entry->second, Reach::Lazy, path);
    }
  }

  const PackageTree* tree_;
  std::unordered_map<std::string, size_t> sources_;
  std::multimap<std::string, size_t> modules_;
  std::multimap<std::string_view, size_t> stems_;
  std::vector<Reach> best_;  // for each source
  std::array<std::deque<size_t>, 3> queues_;
  size_t spent_ = 0;
  PackageReach result_;
};

}  // namespace

Reach PackageReach::of_any(const std::vector<std::string>& modules) const {
  Reach surest = Reach::None;
  for (const std::string& module : modules) {
    for (auto entry = imports.lower_bound(module);
         entry != imports.end() && (entry->first + ".").starts_with(module + "."); ++entry)
      surest = std::min(surest, entry->second);
  }
  return surest;
}

bool is_tagged_module(std::string_view path) {
  const std::string name = lower(base_name(path));
  return name.ends_with(".pyd") || matches_pattern(name, "*.cpython-*.so") ||
         name.ends_with(".abi3.so");
}

bool is_module(std::string_view path) {
  const std::string_view name = base_name(path);
  return is_tagged_module(name) || (name.ends_with(".so") && !name.starts_with("lib"));
}

std::vector<std::string> top_modules(const std::string& package,
                                     const std::vector<std::string>& sources) {
  constexpr std::array kNotImported = {"test", "tests", "examples", "docs", "benchmarks", "setup"};
  std::set<std::string> modules;
  for (const std::string& path : sources) {
    if (path.ends_with("/__init__.py") || !has_part(path, "/")) modules.insert(dotted_name(path));
  }
  std::vector<std::string> tops;
  for (const std::string& module : modules) {
    const bool is_inner = !tops.empty() && module.starts_with(tops.back() + ".");
    if (!is_inner && !contains(kNotImported, module.substr(0, module.find('.'))))
      tops.push_back(module);
  }
  const auto is_other = [&](const std::string& top) { return !is_named_like(top, package); };
  if (!std::ranges::all_of(tops, is_other)) std::erase_if(tops, is_other);
  return tops;
}

PackageReach walk_imports(const PackageTree& tree) { return ImportWalk(tree).run(); }

}  // namespace willrun
