#include "host/posix/spawn.h"

#include <spawn.h>
#include <unistd.h>

#include "base/text.h"
#include "host/files.h"

namespace willrun::host {

int spawn_helper(pid_t& child, const std::string& program, std::vector<std::string> words,
                 const Variables& variables, const StandardStreams& streams) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (size_t i = 0; i < streams.size(); ++i) {
    if (streams[i] >= 0)
      posix_spawn_file_actions_adddup2(&actions, streams[i], static_cast<int>(i));
  }
  // A host's sockets and locks must not be held by a child that a wedged driver keeps alive.
  // One action that closes them all would need glibc 2.34.
  for (const std::string& name : names_in("/proc/self/fd")) {
    if (const auto descriptor = static_cast<int>(parse_number(name).value_or(0));
        descriptor > STDERR_FILENO)
      posix_spawn_file_actions_addclose(&actions, descriptor);
  }
  // Never fork, as glibc before 2.24 would: the caller may have started CUDA itself.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_USEVFORK);
  const int error =
      posix_spawn(&child, program.c_str(), &actions, &attributes,
                  ArgumentArray(std::move(words)).pointers(), ArgumentArray(variables).pointers());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

}  // namespace willrun::host
