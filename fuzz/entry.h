#pragma once

#include <cstddef>
#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming): libFuzzer calls them by these names
/// The first argument is --TARGET, which libFuzzer passes over.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments);
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);
// NOLINTEND(readability-identifier-naming)
