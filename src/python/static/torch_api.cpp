#include "python/static/torch_api.h"

#include <algorithm>

#include <dlfcn.h>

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
constexpr int64_t kFloat32 = 2 | (32 << 8) | (1 << 16);

struct DlExchange {
  uint32_t major;
  uint32_t minor;
  const DlExchange* older;
  void* allocate;
  void* export_owned;
  void* import_owned;
  int (*describe)(void* object, void* tensor);
};

/// A tensor's Python object begins with the C++ one, which is a single pointer.
void** cpp_tensor(nb::handle tensor) { return reinterpret_cast<void**>(tensor.ptr() + 1); }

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

  const nb::object sample = api.new_arena(1);
  if (reinterpret_cast<uintptr_t>(*cpp_tensor(sample)) ==
      nb::cast<uintptr_t>(hooks.attr("address_of")(sample)))
    api.find_getters(nb::bytes(hooks.attr("LIBRARY")).c_str());
}

void TorchApi::find_getters(const char* library) {
  void* handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  const auto find = [&]<typename Function>(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(dlsym(handle, name));
    return function != nullptr;
  };
  Getters found;
  int32_t (*float32_code)() = nullptr;
  if (handle != nullptr && find(found.data, "aoti_torch_get_data_ptr") &&
      find(found.dtype, "aoti_torch_get_dtype") && find(found.rank, "aoti_torch_get_dim") &&
      find(found.sizes, "aoti_torch_get_sizes") && find(found.strides, "aoti_torch_get_strides") &&
      find(float32_code, "aoti_torch_dtype_float32")) {
    found.float32 = float32_code();
    getters_ = found;
  }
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

bool TorchApi::read_again(nb::handle tensor, const std::byte* known, Layout& layout) const {
  if (!getters_ || known == nullptr || !is_tensor(tensor)) return read(tensor, layout);
  void* handle = static_cast<void*>(cpp_tensor(tensor));
  int32_t dtype = 0;
  int64_t rank = 0;
  int64_t* sizes = nullptr;
  int64_t* strides = nullptr;
  if (getters_->dtype(handle, &dtype) != 0 || dtype != getters_->float32 ||
      getters_->data(handle, &layout.data) != 0 || layout.data != known ||
      getters_->rank(handle, &rank) != 0 || getters_->sizes(handle, &sizes) != 0 ||
      getters_->strides(handle, &strides) != 0)
    return read(tensor, layout);
  const auto count = static_cast<size_t>(rank);
  layout = {layout.data, kFloat32, {sizes, count}, {strides, count}};
  return true;
}

nb::object call(nb::handle function, std::span<PyObject* const> arguments, nb::handle keywords) {
  const size_t named = keywords ? static_cast<size_t>(Py_SIZE(keywords.ptr())) : 0;
  PyObject* result = PyObject_Vectorcall(function.ptr(), arguments.data(), arguments.size() - named,
                                         keywords.ptr());
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

}  // namespace willrun::python
