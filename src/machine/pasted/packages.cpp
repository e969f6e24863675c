#include <map>

#include "base/collections.h"
#include "base/text.h"
#include "base/version.h"
#include "machine/pasted/fields.h"
#include "machine/pasted/text.h"
#include "model/environment.h"
#include "model/pep440.h"

namespace willrun::pasted {
namespace {

bool is_package_version(std::string_view word) {
  constexpr size_t kLongest = 80;
  return word.size() <= kLongest && matches_pattern(word, "#*.#*") &&
         PackageVersion::parse(word).has_value();
}

bool is_package_name(std::string_view word) {
  constexpr size_t kLongest = 80;
  return !word.empty() && word.size() <= kLongest && is_letter(word.front()) &&
         std::ranges::all_of(word, [](char c) {
           return is_letter(c) || is_digit(c) || c == '-' || c == '_' || c == '.';
         });
}

/// Whether it is the same version with more of its parts, as "2.1.0+cu121" is for "2.1".
bool is_fuller(std::string_view version, std::string_view other) {
  return consume_prefix(version, other) && (version.starts_with('+') || version.starts_with('.'));
}

class PackageReader {
 public:
  PackageList read(std::string_view text) && {
    using R = PackageReader;
    constexpr auto kRules = std::to_array<Rule<R>>({
        {"pytorch version:", &R::torch},
        {"pytorch version (gpu?):", &R::torch},
        {"pytorch version (accelerator?):", &R::torch},
        {"torch version:", &R::torch},
        {"pytorch:", &R::torch},
        {"cuda used to build pytorch:", &R::torch_cuda},
        {"rocm used to build pytorch:", &R::torch_hip},
        {"xpu used to build pytorch:"},
        {"pytorch install supports cuda capabilities", &R::torch_targets},
        {"[pip3]", &R::listed},
        {"[pip]", &R::listed},
        {"[conda]", &R::listed},
        {"successfully installed", &R::installed},
    });
    apply_rules(text, kRules, *this);
    for_each_row(text, [&](std::string_view row) { take_row(row); });
    // A list of the whole environment says more than the log of one install.
    for (const auto& [name, version] : installed_) add(name, version, "");
    // It comes from the torch that was imported, and has the label that pip leaves out.
    if (!imported_torch_.empty()) {
      ListedPackage& torch = list_.packages[std::string(kTorchPackage)];
      if (!is_fuller(torch.version, imported_torch_) &&
          Version::leading(torch.version) != Version::leading(imported_torch_))
        torch = {};
      if (!is_fuller(torch.version, imported_torch_)) torch.version = imported_torch_;
    }
    return std::move(list_);
  }

 private:
  void torch(const Field& field) {
    const std::string_view version = first_word(field.value);
    if (!is_package_version(version)) return;
    if (imported_torch_.empty() || is_fuller(version, imported_torch_)) imported_torch_ = version;
    is_in_later_report_ = version != imported_torch_ && !is_fuller(imported_torch_, version);
  }

  void torch_cuda(const Field& field) {
    const std::string_view word = first_word(field.value);
    if (list_.torch_cuda.empty() && !is_in_later_report_ &&
        (word == "None" || Version::parse(word)))
      list_.torch_cuda = word;
  }

  void torch_hip(const Field& field) {
    const auto version = Version::leading(field.value);
    if (list_.torch_hip.empty() && !is_in_later_report_ && version)
      list_.torch_hip = version->text();
  }

  /// The list counts only with its full stop, since the line may have been cut or wrapped.
  void torch_targets(const Field& field) {
    const std::string_view list = field.after.substr(0, field.after.find('.'));
    if (!list_.torch_targets.empty() || list.size() == field.after.size()) return;
    std::vector<std::string> targets;
    for (const std::string_view word : split(list, " \n")) {
      if (!matches_pattern(word, "sm_##*") && !matches_pattern(word, "compute_##*")) return;
      targets.emplace_back(word);
    }
    // PTX for an old GPU, as in "compute_37", lacks the kernels that need a later one.
    const std::string* newest = nullptr;
    for (const std::string& target : targets) {
      if (!target.starts_with("sm_")) continue;
      list_.torch_targets.push_back(target);
      newest = &target;
    }
    if (newest == nullptr) return;
    const std::string ptx = "compute_" + newest->substr(newest->find('_') + 1);
    if (contains(targets, ptx)) list_.torch_targets.push_back(ptx);
  }

  void listed(const Field& field) {
    // A build of another torch must not be mixed with the first one's companions.
    if (is_in_later_report_) return;
    if (mentions(first_word(field.value), "==")) {
      take_row(first_word(field.value));
    } else {
      take_row(field.value);
    }
  }

  /// pip's "name-1.0 other-2.0". A later install replaces an earlier one.
  void installed(const Field& field) {
    for (const std::string_view word : split(field.after, " \n")) {
      const size_t dash = word.rfind('-');
      if (dash == std::string_view::npos) return;
      const std::string_view name = word.substr(0, dash);
      const std::string_view version = word.substr(dash + 1);
      if (!is_package_name(name) || !is_package_version(version)) return;
      installed_[std::string(name)] = version;
    }
  }

  /// "name==1.0", "name 1.0", "name: 1.0", conda's "name 1.0 build channel", or "name @ URL".
  void take_row(std::string_view row) {
    // Of a Markdown table, or of what uv has installed.
    if (consume_prefix(row, "|") || consume_prefix(row, "+ ")) row = trim(row);
    const size_t end = std::min(row.find_first_of(" =:|"), row.size());
    const std::string_view name = row.substr(0, end);
    std::string_view rest = row.substr(end);
    if (!is_package_name(name)) return;
    if (consume_prefix(rest, " @ ")) {
      const std::string file = percent_decoded(base_name(first_word(rest)));
      const auto parts = split(file, "-");
      if (parts.size() > 2 && mentions(file, ".whl")) add(name, parts[1], "");
      return;
    }
    const size_t start = rest.find_first_not_of(" =:|");
    if (start == std::string_view::npos || !is_digit(rest[start])) return;
    const auto words = split(rest.substr(start), " =|");
    // pip adds a wheel's build number, or the folder of an editable install.
    const bool is_pips =
        words.size() == 1 ||
        (words.size() == 2 && (parse_number(words[1]).has_value() || mentions(words[1], "/") ||
                               mentions(words[1], "\\")));
    if (is_pips || words[1] == "pypi_0") {
      add(name, words[0], "");
    } else if (words.size() <= 3 && matches_pattern(words[1], "*_*") && is_package_name(words[1])) {
      add(name, words[0], words[1]);
    }
  }

  void add(std::string_view name, std::string_view version, std::string_view conda_build) {
    constexpr size_t kMostPackages = 10'000;
    std::string key = join(lower_words(name), "-");
    if (key == "pytorch") key = kTorchPackage;
    const bool has_room = list_.packages.size() < kMostPackages || key == kTorchPackage;
    if (!has_room || !is_package_version(version)) return;
    ListedPackage& package = list_.packages[key];
    // collect_env lists a package once for pip and once for conda.
    const bool is_same = Version::leading(package.version) == Version::leading(version);
    if (package.version.empty() || (is_same && is_fuller(version, package.version)))
      package.version = version;
    if (package.conda_build.empty() && (is_same || package.version == version))
      package.conda_build = conda_build;
  }

  PackageList list_;
  std::map<std::string, std::string> installed_;
  std::string imported_torch_;
  bool is_in_later_report_ = false;
};

}  // namespace

PackageList read_packages(std::string_view text) { return PackageReader().read(text); }

}  // namespace willrun::pasted
