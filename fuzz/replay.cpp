#include <cstdio>
#include <exception>

#include "entry.h"
#include "host/files.h"

/// Names each file before it runs, so that the last name is the one at fault.
int main(int count, char** arguments) try {
  constexpr size_t kLargestInput = 1U << 20U;
  LLVMFuzzerInitialize(&count, &arguments);
  for (int i = 2; i < count; ++i) {
    static_cast<void>(std::fprintf(stderr, "%s\n", arguments[i]));
    const std::string input = willrun::host::read_file(arguments[i], kLargestInput);
    LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(input.data()), input.size());
  }
  return 0;
} catch (const std::exception& fault) {
  static_cast<void>(std::fprintf(stderr, "%s\n", fault.what()));
  return 1;
}
