#include "entry.h"

#include <cstdio>
#include <cstdlib>

#include "base/error.h"
#include "base/text.h"
#include "targets.h"

namespace {

willrun::fuzz::Target& chosen() {
  static willrun::fuzz::Target target = nullptr;
  return target;
}

}  // namespace

int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  std::string_view name = *count > 1 ? (*arguments)[1] : "";
  if (willrun::consume_prefix(name, "--")) chosen() = willrun::fuzz::find_target(name);
  if (chosen() != nullptr) return 0;
  static_cast<void>(std::fputs("usage: fuzzer --TARGET FILE...\n", stderr));
  std::exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    chosen()({reinterpret_cast<const char*>(data), size});
  } catch (const willrun::Error&) {
    return 0;
  }
  return 0;
}
