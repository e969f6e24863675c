#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <nanobind/nanobind.h>

namespace willrun::python {

namespace nb = nanobind;

/// A tensor's memory and shape. It is valid until the tensor changes.
struct Layout {
  std::byte* data = nullptr;
  int64_t dtype = 0;
  std::span<const int64_t> sizes;
  std::span<const int64_t> strides;
};

/// All that the runtime takes from PyTorch, which is neither linked nor included. The fields are
/// those of willrun.torch._static.hooks.
struct TorchApi {
  nb::object tensor_type;
  nb::object parameter_type;
  nb::object float32;
  nb::object empty;
  nb::object alias;
  nb::object view;
  nb::object new_arena;
  nb::object in_arena;
  nb::object pin;
  nb::object is_lazy;
  nb::object is_grad_enabled;
  nb::object set_grad_enabled;
  nb::object kind_of;
  std::vector<nb::object> settings;

  static void load(nb::handle hooks);
  static const TorchApi& get();

  [[nodiscard]] bool is_tensor(nb::handle object) const {
    const nb::handle type = object.type();
    return type.is(tensor_type) || type.is(parameter_type);
  }
  /// False for anything but a dense tensor in the CPU's memory.
  bool read(nb::handle tensor, Layout& layout) const;
  /// The same, and three times as quick for a float32 tensor whose data is still at `known`.
  bool read_again(nb::handle tensor, const std::byte* known, Layout& layout) const;

 private:
  /// From PyTorch's stable C interface. Each takes the address of a C++ tensor, and gives 0.
  struct Getters {
    int32_t (*data)(void*, std::byte**) = nullptr;
    int32_t (*dtype)(void*, int32_t*) = nullptr;
    int32_t (*rank)(void*, int64_t*) = nullptr;
    int32_t (*sizes)(void*, int64_t**) = nullptr;
    int32_t (*strides)(void*, int64_t**) = nullptr;
    int32_t float32 = 0;
  };

  void find_getters(const char* library);

  int (*describe_)(void*, void*) = nullptr;
  std::optional<Getters> getters_;
};

/// Calls with the least overhead that Python allows.
nb::object call(nb::handle function, std::span<PyObject* const> arguments,
                nb::handle keywords = {});

}  // namespace willrun::python
