#include "python/static/torch_api.h"

#include <algorithm>

#include "base/error.h"
#include "runtime/threads.h"

namespace willrun::python {
namespace {

// The parts that we use of DLPack 1's C interface. Debian's header is older than it.

struct DlTensor {
  std::byte* data;
  int32_t device_type;
  int32_t device_id;
  int32_t rank;
  uint32_t dtype;  // its kind, bits and lanes
  const int64_t* sizes;
  const int64_t* strides;
  uint64_t byte_offset;
};
constexpr int32_t kCpu = 1;

struct DlExchange {
  uint32_t major;
  uint32_t minor;
  const DlExchange* older;
  void* allocate;
  void* export_owned;
  void* import_owned;
  int (*describe)(void* object, void* tensor);
};

/// Never destroyed, as that would come after the interpreter's end.
TorchApi& instance() {
  static auto* api = new TorchApi;
  return *api;
}

}  // namespace

void TorchApi::load(nb::handle hooks) {
  TorchApi& api = instance();
  for (const auto& [field, name] : {std::pair(&api.tensor_type, "Tensor"),
                                    {&api.parameter_type, "Parameter"},
                                    {&api.float32, "float32"},
                                    {&api.empty, "empty"},
                                    {&api.alias, "alias"},
                                    {&api.view, "view"},
                                    {&api.new_arena, "new_arena"},
                                    {&api.in_arena, "in_arena"},
                                    {&api.pin, "pin"},
                                    {&api.is_lazy, "is_lazy"},
                                    {&api.is_grad_enabled, "is_grad_enabled"},
                                    {&api.set_grad_enabled, "set_grad_enabled"},
                                    {&api.kind_of, "kind_of"}})
    *field = hooks.attr(name);
  runtime::use_threads_of(nb::bytes(hooks.attr("LIBRARY")).c_str());
  api.settings.clear();
  for (const nb::handle setting : hooks.attr("SETTINGS"))
    api.settings.push_back(nb::borrow(setting));

  const nb::object capsule = api.tensor_type.attr("__dlpack_c_exchange_api__");
  const auto* exchange =
      static_cast<const DlExchange*>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  if (exchange == nullptr) throw nb::python_error();
  while (exchange != nullptr && exchange->major != 1) exchange = exchange->older;
  if (exchange == nullptr || exchange->describe == nullptr)
    throw Error("this PyTorch does not describe tensors by DLPack 1, as the static runtime needs");
  api.describe_ = exchange->describe;
}

const TorchApi& TorchApi::get() { return instance(); }

bool TorchApi::read(nb::handle tensor, Layout& layout) const {
  DlTensor found{};
  if (describe_ == nullptr || !is_tensor(tensor)) return false;
  if (describe_(tensor.ptr(), &found) != 0) {
    PyErr_Clear();
    return false;
  }
  const auto rank = static_cast<size_t>(found.rank);
  layout = {
      found.data + found.byte_offset, found.dtype, {found.sizes, rank}, {found.strides, rank}};
  // A tensor whose storage was freed keeps its shape.
  if (found.data == nullptr && std::ranges::find(layout.sizes, 0) == layout.sizes.end())
    return false;
  return found.device_type == kCpu;
}

nb::object call(nb::handle function, std::span<PyObject* const> arguments, nb::handle keywords) {
  const size_t named = keywords ? static_cast<size_t>(PyTuple_GET_SIZE(keywords.ptr())) : 0;
  PyObject* result = PyObject_Vectorcall(function.ptr(), arguments.data(), arguments.size() - named,
                                         keywords.ptr());
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

}  // namespace willrun::python
