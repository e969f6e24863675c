// Our kernels borrow PyTorch's OpenMP threads, since a pool of our own would fight them for the
// cores while they spin. GOMP_parallel is what GCC makes of `#pragma omp parallel`, and LLVM's and
// Intel's runtimes have it too. Each calling thread has its own team, so calls may be concurrent.

#include "runtime/threads.h"

#include <atomic>

#include <dlfcn.h>
#include <pthread.h>

namespace willrun::runtime {
namespace {

using Parallel = void (*)(void (*)(void*), void*, unsigned threads, unsigned flags);

std::atomic<Parallel>& parallel() {
  static std::atomic<Parallel> function = nullptr;
  return function;
}

struct Team {
  const KernelTable* table;
  const Kernel* kernel;
  KernelArgs args;
  int64_t scratch;
  std::atomic<int64_t> members = 0;
};

void join_team(void* given) {
  Team& team = *static_cast<Team*>(given);
  KernelArgs args = team.args;
  args.scratch += team.members++ * team.scratch;
  team.table->run(*team.kernel, args);
}

}  // namespace

void use_threads_of(const char* library) {
  void* handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  // A child has none of its parent's threads, and GNU OpenMP would wait for them for ever.
  if (handle == nullptr || pthread_atfork(nullptr, nullptr, [] { parallel() = nullptr; }) != 0)
    return;
  parallel() = reinterpret_cast<Parallel>(dlsym(handle, "GOMP_parallel"));
}

bool has_threads() { return parallel() != nullptr; }

void run_on_threads(const KernelTable& table, const Kernel& kernel, KernelArgs args,
                    int64_t threads) {
  const Parallel start = parallel();
  if (start == nullptr) {
    table.run(kernel, args);
    return;
  }
  alignas(64) int64_t claimed = 0;
  args.claimed = &claimed;
  Team team{&table, &kernel, args, scratch_for(kernel)};
  start(join_team, &team, static_cast<unsigned>(threads), 0);
}

}  // namespace willrun::runtime
