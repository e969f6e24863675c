// Once the libraries are mapped, the loader binds each symbol that a file uses. On Windows a use
// names its DLL. In ELF it does not: any library in the scope may define it, and the scope is the
// program's libraries with all that the opened file brings in. glibc adds versions, such as
// GLIBC_2.34, which do name a library, and checks them before any symbol.
//
// Python and most plug-in hosts open a file with RTLD_NOW, so that one missing symbol fails the
// load. But glibc binds the functions of a program, and of the libraries that it starts with,
// lazily, at their first call. Such a program runs until it makes the call.
//
// A symbol that is not found is no fault if something that was not read may define it: the driver,
// Python, or a library that is reported as missing already.
//
// A library is in the scope of many files, so its symbols are looked up once, and its Binding
// remembers where they were. In a scope that has the same providers, only the rest are checked.

#include "loader/symbol_check.h"

#include <algorithm>
#include <array>

#include "base/collections.h"
#include "base/text.h"

namespace willrun {
namespace {

bool is_torch_symbol(std::string_view name) {
  if (name.starts_with("aoti_torch_")) return true;
  if (!consume_prefix(name, "_ZN")) return false;
  consume_prefix(name, "K");
  return name.starts_with("3c10") || name.starts_with("2at") || name.starts_with("5torch");
}

/// cuInit is the driver's, and cublasCreate is not.
bool is_driver_symbol(std::string_view name) {
  constexpr std::array<std::string_view, 7> kPrefixes = {"cu", "cuvid", "nvml", "Nv",
                                                         "ze", "cl",    "vk"};
  return std::ranges::any_of(kPrefixes, [&](std::string_view prefix) {
    return name.starts_with(prefix) && name.size() > prefix.size() && name[prefix.size()] >= 'A' &&
           name[prefix.size()] <= 'Z';
  });
}

/// The C and C++ runtimes have no name in camel case, such as ncclCommInit, and their C++ names are
/// in std or start with two underscores. zlib's few are told by name.
bool may_be_base_symbol(std::string_view name) {
  if (consume_prefix(name, "_Z")) {
    if (consume_prefix(name, "N")) consume_prefix(name, "K");
    const size_t letters = std::min(name.find_first_not_of("0123456789"), name.size());
    return letters == 0 || name.substr(letters).starts_with("__");
  }
  constexpr std::array kOfZlib = {"inflate", "deflate", "compress", "zlib", "zError"};
  return name.empty() || name[0] < 'a' || name == lower(name) ||
         std::ranges::any_of(kOfZlib, [&](const char* each) { return name.starts_with(each); });
}

std::optional<Version> number_in_version(std::string_view version) {
  return Version::leading(version.substr(version.rfind('_') + 1));
}

const Library* library_at(const Process& process, const Link& link) {
  return link.is_loaded() ? process.loaded()[link.to].library : nullptr;
}

}  // namespace

/// The check of one file.
class SymbolScope::FileCheck {
 public:
  FileCheck(SymbolScope& scope, const LoadedLibrary& file)
      : scope_(&scope),
        process_(scope.process_),
        file_(&file),
        table_(&file.library->symbol_table()),
        linker_(&process_->linker_of(*file.library)) {}

  /// Checks every version and symbol, and remembers which libraries had them.
  std::vector<LinkProblem> check_all() && {
    if (linker_->traits().checks_versions) check_versions();
    // The loader stops there, and each symbol of such a version would only say it again.
    if (!problems_.empty()) return std::move(problems_);
    Binding binding{.linker = linker_};
    for (const Link& link : process_->links_of(*file_))
      binding.linked.push_back(library_at(*process_, link));
    for (const SymbolUse& use : table_->uses) {
      if (!bind(use, binding)) binding.unbound.push_back(&use);
    }
    for (const SymbolUse* use : binding.unbound) check_unbound(*use);
    file_->library->binding = std::move(binding);
    return std::move(problems_);
  }

  /// For a file whose libraries are as they were: only what they lacked is looked for again.
  std::vector<LinkProblem> check_again(const std::vector<const SymbolUse*>& unbound) && {
    for (const SymbolUse* use : unbound) check_unbound(*use);
    return std::move(problems_);
  }

 private:
  [[nodiscard]] const LoadedLibrary* linked(std::string_view name) const {
    for (const Link& link : process_->links_of(*file_)) {
      if (link.is_loaded() && link.name().text == name) return &process_->loaded()[link.to];
    }
    return nullptr;
  }

  [[nodiscard]] SymbolTable::Key key_of(const SymbolUse& use) const {
    return {use, linker_->traits().checks_versions};
  }

  void check_versions() {
    for (const SymbolUse& version : table_->needed_versions) {
      const LoadedLibrary* from = linked(version.library);
      if (from != nullptr && !from->library->symbol_table().has_version(version.version))
        report(LinkIssue::MissingVersion, version.version, from);
    }
  }

  /// Returns whether a library that the file itself brings in defines it. Those are the libraries
  /// most likely to be in the next scope too.
  bool bind(const SymbolUse& use, Binding& binding) {
    const SymbolTable::Key key = key_of(use);
    if (file_->library->is_windows()) {
      const LoadedLibrary* from = linked(use.library);
      return from == nullptr || from->library->symbol_table().defines(key);
    }
    if (nearest_first_.empty())
      nearest_first_ = process_->reach(process_->index_of(*file_->library));
    const auto provider = std::ranges::find_if(nearest_first_, [&](size_t index) {
      return process_->loaded()[index].library->symbol_table().defines(key);
    });
    if (provider == nearest_first_.end()) return false;
    add_unique(binding.providers, process_->loaded()[*provider].library);
    // A file takes most of its symbols from a few libraries, so those are asked first.
    std::rotate(nearest_first_.begin(), provider, provider + 1);
    return true;
  }

  template <typename Predicate>
  [[nodiscard]] const LoadedLibrary* find_member(Predicate predicate) const {
    for (const size_t index : scope_->members_) {
      if (predicate(process_->loaded()[index])) return &process_->loaded()[index];
    }
    return nullptr;
  }

  void check_unbound(const SymbolUse& use) {
    const bool is_windows = file_->library->is_windows();
    const bool names_library =
        !use.library.empty() && (is_windows || linker_->traits().checks_versions);
    const LoadedLibrary* from = names_library ? linked(use.library) : nullptr;
    if (names_library ? from == nullptr : scope_->is_provided(use.name)) return;
    if (is_windows) {
      // The system's DLLs differ between the machine that is judged and this one.
      if (from != nullptr &&
          (from->resolved->found_by != FoundBy::WindowsFolder || from->rivals.own_copy != nullptr))
        report(LinkIssue::MissingSymbol, use.name, from);
      return;
    }
    const SymbolTable::Key key = key_of(use);
    const auto defines = [&](const LoadedLibrary& each) {
      return each.library->symbol_table().defines(key);
    };
    if (last_provider_ != nullptr && defines(*last_provider_)) return;
    if (const LoadedLibrary* provider = find_member(defines)) {
      last_provider_ = provider;
    } else if (from != nullptr) {
      report(LinkIssue::MissingSymbol, use.name, from);
    } else {
      report_without_library(use, key);
    }
  }

  /// Nothing says which library should have it, so the evidence must.
  void report_without_library(const SymbolUse& use, const SymbolTable::Key& key) {
    constexpr uint64_t kMostAbiSearches = 4;  // each reads every library's names again
    const LoadedLibrary* shadow = find_member([&](const LoadedLibrary& each) {
      if (each.rivals.own_copy == nullptr) return false;
      Library* own = process_->search().store().open(*each.rivals.own_copy);
      return own != nullptr && own->symbol_table().is_known && own->symbol_table().defines(key);
    });
    if (shadow != nullptr) {
      report(LinkIssue::MissingSymbol, use.name, shadow);
      return;
    }
    if (scope_->is_defined_by_others(key)) return;
    if (use.name.starts_with("_Z") && abi_searches_++ < kMostAbiSearches) {
      const LoadedLibrary* other = find_member([&](const LoadedLibrary& each) {
        return each.library->defines_in_other_abi(std::string(use.name));
      });
      if (other != nullptr) {
        report(LinkIssue::OtherAbi, use.name, other);
        return;
      }
    }
    // The rest are most likely more of the same.
    const auto abi = std::ranges::find(problems_, LinkIssue::OtherAbi, &LinkProblem::issue);
    if (abi != problems_.end()) {
      ++abi->symbol_count;
      abi->is_lazy = abi->is_lazy && is_lazy(use.name);
    } else {
      report(
          scope_->leniency_.host_unknown ? LinkIssue::MaybeMissingSymbol : LinkIssue::MissingSymbol,
          use.name, nullptr);
    }
  }

  [[nodiscard]] bool is_lazy(std::string_view symbol) const {
    const auto& loads_with_program = scope_->leniency_.loads_with_program;
    return linker_->traits().binds_lazily && loads_with_program && loads_with_program() &&
           file_->library->may_bind_lazily(std::string(symbol));
  }

  /// Symbols that are missing from the same library make one problem.
  void report(LinkIssue issue, std::string_view symbol, const LoadedLibrary* from) {
    const std::string copy = from != nullptr ? from->resolved->path : "";
    const bool lazy = issue != LinkIssue::MissingVersion && is_lazy(symbol);
    LinkProblem* same = find_first(problems_, [&](const LinkProblem& problem) {
      return problem.issue == issue && problem.copy == copy;
    });
    if (same == nullptr) {
      same = &problems_.emplace_back(LinkProblem{.issue = issue, .copy = copy});
      if (from != nullptr) {
        same->library = base_name(copy);
        same->own_copy = from->rivals.own_copy != nullptr ? *from->rivals.own_copy : "";
        same->found_by = from->resolved->found_by;
      }
    }
    // It is named for the first symbol that stops the loading, or for the newest version.
    const bool is_newer = issue == LinkIssue::MissingVersion &&
                          number_in_version(symbol) > number_in_version(same->symbol);
    if (same->symbol_count++ > 0 && !is_newer && (lazy || !same->is_lazy)) return;
    same->symbol = demangled(std::string(symbol));
    same->is_lazy = lazy;
    same->wants_new_abi = uses_new_abi(symbol);
    same->is_torchs = is_torch_symbol(symbol);
  }

  SymbolScope* scope_;
  const Process* process_;
  const LoadedLibrary* file_;
  const SymbolTable* table_;
  const DynamicLinker* linker_;
  std::vector<size_t> nearest_first_;  // the file and all that it leads to
  const LoadedLibrary* last_provider_ = nullptr;
  uint64_t abi_searches_ = 0;
  std::vector<LinkProblem> problems_;
};

SymbolScope::SymbolScope(const Process& process, std::vector<size_t> reached,
                         SymbolLeniency leniency)
    : process_(&process),
      leniency_(std::move(leniency)),
      members_(std::move(reached)),
      is_member_(process.loaded().size()) {
  for (const size_t index : members_) is_member_[index] = 1;
  for (const size_t index : process.global()) {
    if (std::exchange(is_member_[index], 1) == 0) members_.push_back(index);
  }
  for (const size_t index : members_) {
    const LoadedLibrary& member = process.loaded()[index];
    has_torch_ = has_torch_ || member.resolved->is_torchs;
    if (!member.has_notable_link) continue;
    for (const Link& link : process.links_of(member)) {
      if (link.is_loaded() || link.need->by_name) continue;
      if (link.name().is_base && !link.issue) {
        lacks_base_ = true;
        continue;
      }
      (link.name().comes_with_driver ? has_driver_ : has_gaps_) = true;
      lacks_torch_ = lacks_torch_ || link.name().is_torchs;
    }
  }
}

bool SymbolScope::holds(const Library& library) const {
  const uint32_t index = process_->index_of(library);
  return index != kNotLoaded && is_member_[index] != 0;
}

bool SymbolScope::is_bound_as_before(const LoadedLibrary& file) const {
  const Binding& binding = file.library->binding;
  const auto library_of = [&](const Link& link) { return library_at(*process_, link); };
  return binding.linker == &process_->linker_of(*file.library) &&
         std::ranges::equal(process_->links_of(file), binding.linked, {}, library_of) &&
         std::ranges::all_of(binding.providers, [&](const Library* each) { return holds(*each); });
}

bool SymbolScope::is_provided(std::string_view symbol) const {
  // No other missing library would have torch's.
  if (has_torch_ && !lacks_torch_ && is_torch_symbol(symbol)) return false;
  return has_gaps_ || (lacks_base_ && may_be_base_symbol(symbol)) ||
         (has_driver_ && is_driver_symbol(symbol)) ||
         (leniency_.has_python && (symbol.starts_with("Py") || symbol.starts_with("_Py")));
}

bool SymbolScope::is_defined_by_others(const SymbolTable::Key& key) {
  if (!others_) others_ = leniency_.others ? leniency_.others() : std::vector<Library*>();
  // A second copy of a library in scope does not count: the loader takes only the first.
  const auto is_second_copy = [&](const Library& other) {
    return std::ranges::any_of(members_, [&](size_t index) {
      const LoadedLibrary& member = process_->loaded()[index];
      return base_name(member.resolved->path) == base_name(other.path) ||
             (member.rivals.own_copy != nullptr && *member.rivals.own_copy == other.path);
    });
  };
  return std::ranges::any_of(*others_, [&](Library* other) {
    return other->symbol_table().is_known && other->symbol_table().defines(key) &&
           !is_second_copy(*other);
  });
}

std::vector<LinkProblem> SymbolScope::check(const LoadedLibrary& file) {
  const SymbolTable& table = file.library->symbol_table();
  if (table.uses.empty() && table.needed_versions.empty()) return {};
  if (!is_bound_as_before(file)) return FileCheck(*this, file).check_all();
  const std::vector<const SymbolUse*>& unbound = file.library->binding.unbound;
  if (unbound.empty()) return {};
  return FileCheck(*this, file).check_again(unbound);
}

}  // namespace willrun
