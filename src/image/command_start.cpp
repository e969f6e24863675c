// Follows a command as execve(2) would, through #! lines and the few wrappers that only pass a
// command on. Where `entry_point` guesses widely at what may run, this stops at the first doubt,
// since what it finds makes an image fail.

#include "image/command_start.h"

#include <algorithm>
#include <array>

#include "base/collections.h"
#include "base/paths.h"
#include "base/text.h"
#include "formats/object/elf.h"
#include "image/sif_scripts.h"

namespace willrun {
namespace {

using Words = std::vector<std::string>;
using FaultKind = CommandFault::Kind;

bool is_shell(std::string_view path) {
  return contains(std::array{"sh", "bash", "dash", "ash"}, base_name(path));
}

bool has_entry(const FileTree& files, const std::string& path) {
  return contains(files.names_in(parent_path(path)), base_name(path));
}

/// As NVIDIA's entry point does.
bool passes_command_on(std::string_view script) {
  const auto has = [&](std::string_view text) { return script.find(text) != std::string::npos; };
  return has("exec \"$@\"") &&
         std::ranges::none_of(std::array{"PATH=", "activate", "conda", "cd ", "set --", "shift"},
                              has);
}

class CommandStarter {
 public:
  explicit CommandStarter(const Target& image) : image_(&image), files_(image.files.get()) {}

  StartedCommand run(Words words) && {
    constexpr int kMostSteps = 8;
    for (int step = 0; step < kMostSteps && !words.empty(); ++step) words = start(words);
    return std::move(started_);
  }

 private:
  Words refuse(FaultKind kind, std::string file, std::string other = {}) {
    started_.fault = {kind, std::move(file), std::move(other), started_.is_sure};
    return {};
  }

  [[nodiscard]] std::string on_path(std::string_view name) const {
    return program_on_path(name, value_in(image_->variables, "PATH"), *image_);
  }

  /// Returns the command that this one starts in its turn, if that is known.
  Words start(const Words& words) {
    const std::string& name = words.front();
    const std::string beside = join_path(image_->folder, name);
    const std::string path = contains(name, '/') ? beside : on_path(name);
    if (name.empty()) return {};
    if (path.empty())
      return refuse(FaultKind::NotOnPath, name,
                    files_->is_program(beside) ? beside : on_path(name + "3"));
    if (!files_->exists(path)) {
      return has_entry(*files_, path)
                 ? refuse(FaultKind::DanglingLink, path, files_->real_path(path))
                 : refuse(FaultKind::Absent, path);
    }
    if (!files_->is_program(path)) return refuse(FaultKind::NotExecutable, path);
    const std::string front =
        files_->read_front(path, path.ends_with(".sh") ? 64U << 10U : 4096).value_or("");
    if (front.starts_with("#!")) return start_script(path, front, words);
    return front.starts_with(kElfMagic) ? start_binary(path, words) : Words();
  }

  Words start_script(const std::string& path, const std::string& text, const Words& words) {
    const std::string line = text.substr(2, text.find('\n') - 2);
    if (line.ends_with('\r')) return refuse(FaultKind::CarriageReturn, path);
    const auto named = split(line, " \t");
    if (named.empty()) return {};
    const bool is_by_env =
        base_name(named[0]) == "env" && named.size() == 2 && files_->exists(std::string(named[0]));
    const std::string name(named[is_by_env ? 1 : 0]);
    const std::string interpreter = is_by_env && !contains(name, '/') ? on_path(name) : name;
    if (interpreter.empty() || !files_->exists(interpreter))
      return refuse(FaultKind::LostInterpreter, path, name);
    if (!is_shell(interpreter) || !passes_command_on(text)) return {};
    started_.is_sure = false;
    return {words.begin() + 1, words.end()};
  }

  Words start_binary(const std::string& path, const Words& words) {
    std::string loader;
    try {
      loader = read_elf_layout(*files_->open(path)).interpreter;
    } catch (const Error&) {
      return {};  // whoever judges it says what is wrong with it
    }
    if (!loader.empty() && !files_->exists(loader))
      return refuse(FaultKind::LostLoader, path, loader);
    const std::string_view name = base_name(path);
    const std::string first = words.size() > 1 ? words[1] : "";
    if (is_shell(path))
      return first == "-c" && words.size() > 2 ? simple_command(words[2]) : Words();
    if (name.starts_with("tini") || name == "dumb-init")
      return first == "--" ? Words(words.begin() + 2, words.end()) : Words();
    started_.program = path;
    started_.runs_python_file =
        name.starts_with("python") && std::ranges::any_of(words, [](const std::string& word) {
          return word.ends_with(".py") || word == "-m";
        });
    return {};
  }

  /// What `sh -c` starts, where that is one program.
  [[nodiscard]] Words simple_command(const std::string& text) const {
    constexpr std::array kBuiltIn = {".",      ":",     "[",      "cd",     "command", "echo",
                                     "eval",   "exit",  "export", "printf", "read",    "set",
                                     "source", "test",  "time",   "trap",   "true",    "type",
                                     "ulimit", "umask", "wait"};
    if (text.find_first_of(";&|<>(){}`$*~#!\n") != std::string::npos ||
        image_->variables.contains("BASH_ENV"))
      return {};
    Words words = ShellScope({}).words(text);
    if (!words.empty() && words.front() == "exec") words.erase(words.begin());
    if (words.empty() || contains(words.front(), '=') || words.front().starts_with('-') ||
        contains(kBuiltIn, words.front()))
      return {};
    return words;
  }

  const Target* image_;
  const FileTree* files_;
  StartedCommand started_;
};

}  // namespace

StartedCommand start_command(std::vector<std::string> command, const Target& image) {
  return CommandStarter(image).run(std::move(command));
}

std::optional<CommandFault> fault_of_environment(const PythonInstall& install,
                                                 const Target& image) {
  const FileTree& files = *image.files;
  // An image without a shell may lend the packages to another Python.
  const bool is_lent =
      value_in(image.variables, "PYTHONPATH").find(install.prefix) != std::string::npos;
  if (!install.is_virtual() || is_lent) return std::nullopt;
  const std::string path = join_path(install.prefix, "bin/python");
  const std::string real = files.real_path(path);
  if (install.interpreter.empty() && has_entry(files, path))
    return CommandFault{FaultKind::DanglingLink, path, real};
  std::string_view name = base_name(real);
  const auto version =
      consume_prefix(name, "python") && contains(name, '.') ? Version::leading(name) : std::nullopt;
  if (version && install.version && version != install.version)
    return CommandFault{FaultKind::OtherPython, path, real};
  return std::nullopt;
}

std::string program_on_path(std::string_view name, const std::string& folders,
                            const Target& image) {
  for (const std::string_view folder : split(folders, ":")) {
    std::string path = join_path(join_path(image.folder, folder), name);
    if (image.files->is_program(path)) return path;
  }
  return {};
}

}  // namespace willrun
