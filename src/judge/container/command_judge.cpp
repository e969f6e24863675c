#include "judge/container/command_judge.h"

#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"

namespace willrun {
namespace {

struct Diagnosis {
  std::string message;
  Fix fix;
};

Fix run_in_dockerfile(std::string text, std::vector<std::string> words) {
  return {.text = std::move(text),
          .actions = {RunProgram{std::move(words)}},
          .is_for_dockerfile = true};
}

Diagnosis unseen_packages(const CommandFault& fault, const ContainerImage& image) {
  std::string message = formatted("the command starts {}, which does not see the packages in {}",
                                  fault.file, fault.other);
  const bool is_site = fault.other.ends_with("-packages");
  const std::string name = is_site ? "PYTHONPATH" : "PATH";
  const PrependToVariable addition{name, is_site ? fault.other : join_path(fault.other, "bin"),
                                   value_in(image.variables, name).empty()};
  return {std::move(message),
          {.text = is_site ? "Install them with that Python, as the user that the image runs as, "
                             "or add their folder"
                           : "Start that environment's own Python",
           .actions = {addition},
           .is_for_dockerfile = true}};
}

Diagnosis diagnose(const CommandFault& fault, const ContainerImage& image) {
  const auto& [kind, file, other, is_sure] = fault;
  const Fix same_python = {
      "Use the same base image as the stage that made the environment, or copy its Python too"};
  switch (kind) {
    case CommandFault::Kind::NotOnPath:
      return {formatted("the command starts {}, which is not on the image's PATH", file),
              {other.empty() ? "Install it, or give its whole path in the command"
                             : formatted("Start {} instead", other)}};
    case CommandFault::Kind::Absent:
      return {formatted("the command starts {}, which is not in the image", file),
              {file == "/bin/sh"
                   ? "Write the command as a JSON list, which needs no shell"
                   : "Copy it into the image, unless it is mounted when the container starts"}};
    case CommandFault::Kind::DanglingLink:
      return {formatted("{} is a link to {}, which is not in the image", file, other),
              base_name(file).starts_with("python") ? same_python
                                                    : Fix{"Copy that file into the image too"}};
    case CommandFault::Kind::NotExecutable:
      return {formatted("the command starts {}, which has no permission to be run", file),
              run_in_dockerfile("Give it that permission", {"chmod", "+x", file})};
    case CommandFault::Kind::CarriageReturn:
      return {formatted("{} has Windows line endings, so its #! line names no interpreter", file),
              run_in_dockerfile("Save it with Unix line endings, or convert it",
                                {"sed", "-i", "s/\\r$//", file})};
    case CommandFault::Kind::LostInterpreter:
      return {formatted("{} is a script for {}, which is not in the image", file, other),
              {base_name(other).starts_with("python") && other.starts_with('/')
                   ? "Keep the environment at the path where it was made, with its Python"
                   : "Install that interpreter"}};
    case CommandFault::Kind::LostLoader:
      return {formatted("{} is built for {}, and the image lacks its loader {}", file,
                        base_name(other).starts_with("ld-musl") ? "musl" : "glibc", other),
              {"Use a base image with that C library"}};
    case CommandFault::Kind::OtherPython:
      return {
          formatted("{} leads to {}, and its environment was made for another version of Python",
                    file, other),
          same_python};
    case CommandFault::Kind::UnseenPackages: break;
  }
  return unseen_packages(fault, image);
}

}  // namespace

Finding judge_command_fault(const CommandFault& fault, const ContainerImage& image) {
  auto [message, fix] = diagnose(fault, image);
  const bool may_be_mounted = fault.kind == CommandFault::Kind::Absent && fault.file != "/bin/sh";
  return make_finding(
             Code::CommandFails, fault.is_sure && !may_be_mounted ? Effect::Fails : Effect::Unknown,
             is_absolute_path(fault.file) ? fault.file : "", std::move(message), {std::move(fix)})
      .about(fault.other);
}

}  // namespace willrun
