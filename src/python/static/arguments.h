#pragma once

#include <bitset>

#include "python/static/torch_api.h"

namespace willrun::python {

/// How an argument that is not a tensor is compared. hooks.kind_of gives these numbers.
enum class Kind : uint8_t { Unsupported, Identity, Text, Container };

/// One call's arguments, flattened. It borrows them, and is reused so that it allocates nothing.
struct Arguments {
  /// Equal for calls that one plan can serve. It begins with the structure, and ends with the
  /// numbers that a generic graph takes: each tensor's sizes and strides, and then the integers.
  std::vector<int64_t> key;
  std::vector<int64_t> integers;
  std::vector<PyObject*> tensors;  // each once
  std::vector<std::byte*> data;
  std::vector<PyObject*> containers;  // the mutable ones, each once
  std::vector<PyObject*> identities;  // the key holds their addresses, so a plan must keep them
  PyObject* unsupported = nullptr;    // the argument, if any, that no plan can take

  void read(nb::handle positional, nb::handle keywords);
  [[nodiscard]] std::span<const int64_t> structure() const {
    return std::span(key).first(key.size() - sizes_.size() - integers.size());
  }
  [[nodiscard]] std::span<const int64_t> numbers() const {
    return std::span(key).last(sizes_.size() + integers.size());
  }

 private:
  void add(nb::handle object, int depth);
  void add_tensor(nb::handle tensor);
  void add_container(nb::handle container, int depth);
  void add_entries(nb::handle dict, int depth);
  void add_text(nb::handle text);
  void add_identity(nb::handle object);
  /// If the object was seen earlier in this call, adds its position to the key.
  bool is_repeated(const std::vector<PyObject*>& earlier, nb::handle object);

  std::vector<int64_t> sizes_;
  std::bitset<4096> seen_;  // a Bloom filter of the addresses, which spares most searches
};

nb::list as_list(const std::vector<PyObject*>& objects);

}  // namespace willrun::python
