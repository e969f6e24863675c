// A command is rarely the program itself. It is `tini -- start.sh`, `sh -c "cd /app && ./server"`
// or `conda run -n ml python serve.py`. Only the variables are followed as a shell would. Every
// word of the command, and of the shell scripts that it names, is looked up as a program; the
// caller keeps those that use a GPU.

#include "image/entry_point.h"

#include <array>
#include <set>
#include <utility>

#include "base/collections.h"
#include "base/paths.h"
#include "base/text.h"
#include "catalog/gpu_files.h"
#include "formats/object/elf.h"
#include "image/command_start.h"
#include "image/sif_scripts.h"

namespace willrun {
namespace {

class CommandFollower {
 public:
  explicit CommandFollower(const Target& image)
      : image_(&image), files_(image.files.get()), folder_(image.folder), scope_(image.variables) {}

  EntryPoints run(const std::vector<std::string>& command) && {
    pending_ = {join(command, " ")};
    // A path may hold a space.
    for (size_t i = 0; i < command.size(); ++i) {
      if (i > 0 && matches_pattern(command[i - 1], "-*c")) take_variables(command[i]);
      take_word(command[i], "");
    }
    for (size_t next = 0; next < std::min(pending_.size(), kMostScripts); ++next)
      take_text(std::string(pending_[next]));
    // The name of a program then leads into that environment, and not along the image's PATH.
    if (!activated_.empty() || !found_.conda_names.empty()) found_.pythons = std::move(activated_);
    return std::move(found_);
  }

 private:
  static constexpr size_t kMostScripts = 16;

  void take_variables(const std::string& script) try {
    scope_.run(script);
  } catch (const LimitError&) {
    return;  // its words are still followed
  }

  void take_text(const std::string& text) {
    for (const std::string_view line : split(text, "\r\n")) {
      if (trim(line).starts_with('#')) continue;
      std::string_view before;
      for (const std::string_view word : split(line, " \t;&|()<>=\"'`")) {
        if (word == "LD_LIBRARY_PATH" || word == "ldconfig" || word.ends_with("setvars.sh"))
          found_.may_change_library_path = true;
        if (before == "conda" || before == "mamba" || before == "micromamba") has_conda_ = true;
        take_word(expanded(word), std::exchange(before, word));
      }
    }
  }

  /// Only a variable at its start, as in $APP_HOME/run.
  [[nodiscard]] std::string expanded(std::string_view word) const {
    if (!consume_prefix(word, "$")) return std::string(word);
    const size_t end = std::min(word.find('/'), word.size());
    const auto names = split(word.substr(0, end), "{}");
    const std::string value = names.empty() ? "" : scope_.value(std::string(names.front()));
    return value.empty() ? value : value + std::string(word.substr(end));
  }

  void take_word(const std::string& word, std::string_view before) {
    if (word.empty() || word.starts_with('-')) return;
    const std::string path = join_path(folder_, word);
    const bool is_environment =
        files_->exists(path + "/conda-meta") || files_->exists(path + "/pyvenv.cfg");
    if (before == "cd" && files_->is_folder(path)) {
      folder_ = files_->real_path(path);
    } else if (path.ends_with("/bin/activate") &&
               files_->exists(parent_path(parent_path(path)) + "/pyvenv.cfg")) {
      add_unique(activated_, parent_path(parent_path(path)));
    } else if (is_environment && contains(std::array{"activate", "-p", "--prefix"}, before)) {
      add_unique(activated_, path);
    } else if ((has_conda_ && (before == "-n" || before == "--name")) || before == "activate" ||
               before.ends_with("/bin/activate")) {
      if (word.find('/') == std::string::npos) add_unique(found_.conda_names, word);
    } else if (word.find('/') != std::string::npos || word.ends_with(".sh")) {
      take_file(files_->exists(path) ? path : on_path(word));
    } else {
      take_file(on_path(word));
    }
  }

  [[nodiscard]] std::string on_path(std::string_view name) const {
    return program_on_path(name, scope_.value("PATH"), *image_);
  }

  void take_file(const std::string& path) {
    // As much as is kept of a script of either kind.
    const size_t front_size = path.ends_with(".sh") ? 64U << 10U : 4096;
    if (path.empty() || !seen_.insert(path).second) return;
    if (matches_pattern(base_name(path), "python*") && files_->is_program(path))
      add_unique(found_.pythons, path);
    const std::string front = files_->read_front(path, front_size).value_or("");
    if (front.starts_with(kElfMagic)) {
      if (!is_named_as_library(path) && !base_name(path).starts_with("python"))
        add_unique(found_.programs, files_->real_path(path));
    } else if (front.starts_with("#!") || path.ends_with(".sh")) {
      const std::string first_line = front.substr(0, front.find('\n'));
      const bool is_for_shell =
          !front.starts_with("#!") || matches_pattern(first_line + " ", "*sh *");
      if (is_for_shell) take_variables(front);
      pending_.push_back(is_for_shell ? front : first_line.substr(2));
    }
  }

  const Target* image_;
  const FileTree* files_;
  std::string folder_;
  ShellScope scope_;
  std::vector<std::string> pending_;  // the texts of commands and scripts
  std::set<std::string> seen_;
  std::vector<std::string> activated_;
  bool has_conda_ = false;
  EntryPoints found_;
};

}  // namespace

EntryPoints follow_command(const std::vector<std::string>& command, const Target& image) {
  return CommandFollower(image).run(command);
}

}  // namespace willrun
