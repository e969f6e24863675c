#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "base/version.h"
#include "machine/pasted/fields.h"
#include "machine/pasted/text.h"

namespace willrun::pasted {
namespace {

class HostReader {
 public:
  explicit HostReader(host::Record& host) : host_(&host) {}

  void read(std::string_view text) {
    using R = HostReader;
    constexpr auto kRules = std::to_array<Rule<R>>({
        {"os:", &R::system},
        {"operating system:", &R::system},
        {"distribution:", &R::system},
        {"os\n", &R::form_answer},
        {"operating system\n", &R::form_answer},
        {"operating systems\n", &R::form_answer},
        {"platform:", &R::platform},
        {"libc version:", &R::libc},
        {"python version:", &R::python},
        {"python:", &R::python},
        {"architecture:", &R::architecture},
        {"flags:", &R::flags},
        {"apple m#", &R::apple_chip},
        {"rock module", &R::linux_sign},
        {"gnu/linux", &R::linux_sign},
        {"lib\\site-packages\\", &R::windows_sign},
        {"gcc version:"},
        {"is cuda available:"},
    });
    apply_rules(text, kRules, *this);
    set_once(*host_, "os", hinted_os_);
  }

 private:
  void note_architecture(std::string_view text) {
    for (const std::string_view name : {"x86_64", "aarch64", "ppc64le"}) {
      if (mentions(text, name)) set_once(*host_, "cpu", name);
    }
    if (mentions(text, "arm64")) set_once(*host_, "cpu", "aarch64");
    if (mentions(text, "amd64")) set_once(*host_, "cpu", "x86_64");
  }

  /// Returns whether `text`, in lower case, names the system that the report is of.
  bool note_system(std::string_view text) {
    constexpr std::array kLinuxes = {"linux", "ubuntu", "debian", "centos", "fedora",  "rhel",
                                     "nixos", "pop",    "wsl",    "wsl2",   "opensuse"};
    const std::vector<std::string> words = lower_words(text);
    std::string_view os;
    if (contains(words, "windows") || contains(words, "win32") || contains(words, "nt"))
      os = "windows";
    if (contains(words, "macos") || contains(words, "darwin")) os = "macos";
    if (std::ranges::any_of(words, [&](const auto& word) { return contains(kLinuxes, word); }))
      os = "linux";
    set_once(*host_, "os", os);
    if (os.empty() || host_->text("os") != os) return false;
    if (mentions(text, "wsl")) set_once(*host_, "wsl", "yes");
    note_architecture(text);
    return true;
  }

  void system(const Field& field) {
    constexpr size_t kLongestName = 80;
    const std::string_view value = field.value.substr(0, kLongestName);
    if (note_system(lower(value)))
      set_once(*host_, "os_name", name_alone(value.substr(0, value.find_first_of("(,;|"))));
  }

  /// An issue's form puts each answer under a heading.
  void form_answer(const Field& field) {
    if (field.before.ends_with('#')) system(field);
  }

  /// "Linux-5.15.0-x86_64-with-glibc2.35", or JAX's "uname_result(system='Linux', ...)".
  void platform(const Field& field) {
    // An old Python gives the glibc that it was built for, which was no later than this.
    constexpr Version kLastOfBuilds{2, 17};
    std::string text = lower(first_word(field.value));
    if (field.value.starts_with("uname_result")) {
      text.clear();
      for (const std::string_view key : {"system='", "release='", "machine='"})
        text += lower(first_word(text_after(field.value, key))) + " ";
    }
    if (!note_system(text)) return;
    const auto glibc = Version::parse(text_after(text, "-with-glibc"));
    if (glibc && *glibc > kLastOfBuilds) set_once(*host_, "libc", "glibc " + glibc->text());
  }

  void libc(const Field& field) {
    const auto version = Version::parse(text_after(first_word(field.value), "glibc-"));
    if (version) set_once(*host_, "libc", "glibc " + version->text());
  }

  void python(const Field& field) {
    const auto version = Version::leading(field.value);
    if (!version || version->major != 3) return;
    set_once(
        *host_, "python",
        formatted("3.{}{}", version->minor, mentions(field.value, "free-threading") ? "t" : ""));
  }

  void architecture(const Field& field) {
    if (field.before.empty()) note_architecture(first_word(field.value));
  }

  /// A flag that is absent is taken to be lacked, so the list must be whole. lscpu always has
  /// another field after it, and the rest of a wrapped or shortened line has no colon.
  void flags(const Field& field) {
    const std::string_view next = text_after(field.after, "\n");
    const bool is_whole = trim(field.rest_of_line()) == field.value &&
                          mentions(next.substr(0, next.find('\n')), ":") &&
                          !mentions(field.value, "..");
    if (is_whole && (field.value.starts_with("fpu ") || field.value.starts_with("fp ")))
      set_once(*host_, "cpu_flags", field.value);
  }

  void apple_chip(const Field& field) {
    const std::string_view size = first_word(text_after(field.value, " "));
    const bool has_size = size == "Pro" || size == "Max" || size == "Ultra";
    set_once(*host_, "apple_chip",
             trim(formatted("M{} {}", field.value.substr(0, 1), has_size ? size : "")));
  }

  void linux_sign(const Field& /*field*/) {
    if (hinted_os_.empty()) hinted_os_ = "linux";
  }

  void windows_sign(const Field& /*field*/) {
    if (hinted_os_.empty()) hinted_os_ = "windows";
  }

  host::Record* host_;
  std::string_view hinted_os_;  // for where nothing names it
};

}  // namespace

void read_host(std::string_view text, host::Record& host) { HostReader(host).read(text); }

}  // namespace willrun::pasted
