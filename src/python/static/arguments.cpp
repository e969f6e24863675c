#include "python/static/arguments.h"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "base/collections.h"

namespace willrun::python {
namespace {

constexpr int kDeepest = 32;

int64_t address(nb::handle object) { return reinterpret_cast<intptr_t>(object.ptr()); }

Kind kind_of(nb::handle type) {
  static std::unordered_map<PyObject*, Kind> known;
  if (const auto found = known.find(type.ptr()); found != known.end()) return found->second;
  const auto kind = static_cast<Kind>(nb::cast<int>(TorchApi::get().kind_of(type)));
  known.emplace(type.inc_ref().ptr(), kind);  // kept alive, so that its address is never reused
  return kind;
}

/// DLPack does not show PyTorch's lazy conjugation and negation. Only complex numbers and their
/// parts, which are never next to each other, can have either.
bool may_be_lazy(const Layout& layout) {
  constexpr int64_t kFloat = 2;
  constexpr int64_t kComplex = 5;
  const int64_t kind = layout.dtype & 0xff;
  return kind == kComplex ||
         (kind == kFloat && std::ranges::find(layout.strides, 1) == layout.strides.end());
}

}  // namespace

void Arguments::read(nb::handle positional, nb::handle keywords) {
  key.clear();
  sizes_.clear();
  integers.clear();
  tensors.clear();
  data.clear();
  containers.clear();
  identities.clear();
  seen_.reset();
  unsupported = nullptr;
  for (const nb::object& setting : TorchApi::get().settings) {
    const nb::object value = call(setting, {});
    key.push_back(PyLong_CheckExact(value.ptr()) ? PyLong_AsLongLong(value.ptr()) : address(value));
  }
  add(positional, 0);
  if (keywords && PyDict_Size(keywords.ptr()) > 0) add_entries(keywords, 0);
  append(key, sizes_);
  append(key, integers);
}

void Arguments::add(nb::handle object, int depth) {
  PyObject* pointer = object.ptr();
  if (TorchApi::get().is_tensor(object)) {
    add_tensor(object);
    return;
  }
  key.push_back(address(object.type()));
  int overflow = 0;
  if (depth > kDeepest) {
    unsupported = pointer;
  } else if (PyTuple_CheckExact(pointer)) {
    key.push_back(Py_SIZE(pointer));
    for (const nb::handle item : nb::borrow<nb::tuple>(object)) add(item, depth + 1);
  } else if (object.is_none() || PyBool_Check(pointer)) {
    key.push_back(address(object));
  } else if (PyLong_CheckExact(pointer)) {
    integers.push_back(PyLong_AsLongLongAndOverflow(pointer, &overflow));
    if (overflow != 0) unsupported = pointer;
  } else if (PyFloat_CheckExact(pointer)) {
    key.push_back(std::bit_cast<int64_t>(PyFloat_AsDouble(pointer)));
  } else if (PyUnicode_CheckExact(pointer)) {
    add_text(object);
  } else {
    switch (kind_of(object.type())) {
      case Kind::Identity: add_identity(object); break;
      case Kind::Text: add_text(nb::repr(object)); break;
      case Kind::Container: add_container(object, depth); break;
      default: unsupported = pointer;
    }
  }
}

bool Arguments::is_repeated(const std::vector<PyObject*>& earlier, nb::handle object) {
  const size_t bit = static_cast<size_t>(address(object) >> 4) % seen_.size();
  const auto found = seen_[bit] ? std::ranges::find(earlier, object.ptr()) : earlier.end();
  seen_[bit] = true;
  if (found != earlier.end())
    key.push_back(earlier.begin() - found - 1);  // nothing else is negative
  return found != earlier.end();
}

void Arguments::add_tensor(nb::handle tensor) {
  if (is_repeated(tensors, tensor)) return;
  const TorchApi& torch = TorchApi::get();
  Layout layout;
  if (!torch.read(tensor, layout) ||
      (may_be_lazy(layout) && torch.is_lazy(tensor).ptr() == Py_True)) {
    unsupported = tensor.ptr();
    return;
  }
  tensors.push_back(tensor.ptr());
  data.push_back(layout.data);
  key.push_back(std::ssize(layout.sizes));  // too small to be taken for the address of a type
  key.push_back(layout.dtype);
  for (size_t i = 0; i < layout.sizes.size(); ++i) {
    sizes_.push_back(layout.sizes[i]);
    sizes_.push_back(layout.strides[i]);
  }
}

void Arguments::add_container(nb::handle container, int depth) {
  PyObject* pointer = container.ptr();
  if (!PyTuple_Check(pointer)) {
    if (is_repeated(containers, container)) return;
    containers.push_back(pointer);
  }
  if (PyTuple_Check(pointer) || PyList_Check(pointer)) {
    const auto item = PyTuple_Check(pointer) ? PyTuple_GetItem : PyList_GetItem;
    key.push_back(Py_SIZE(pointer));
    for (Py_ssize_t i = 0; i < Py_SIZE(pointer); ++i) add(item(pointer, i), depth + 1);
  } else if (PyDict_Check(pointer)) {
    add_entries(container, depth);
    // An ordered dict keeps its order apart from its entries.
    if (!PyDict_CheckExact(pointer)) add(nb::tuple(container), depth + 1);
  }
  if (PyList_CheckExact(pointer) || PyDict_CheckExact(pointer)) return;
  const nb::object attributes = nb::getattr(container, "__dict__", nb::none());
  if (PyDict_Check(attributes.ptr())) add_entries(attributes, depth);
}

void Arguments::add_entries(nb::handle dict, int depth) {
  key.push_back(PyDict_Size(dict.ptr()));
  for (const auto [name, value] : nb::borrow<nb::dict>(dict)) {
    add(name, depth + 1);
    add(value, depth + 1);
  }
}

void Arguments::add_text(nb::handle text) {
  const Py_ssize_t length = PyUnicode_GetLength(text.ptr());
  key.push_back(length);
  const size_t start = key.size();
  key.resize(start + 1 + (static_cast<size_t>(length) / 2));  // two characters to a number
  PyUnicode_AsUCS4(text.ptr(), reinterpret_cast<Py_UCS4*>(&key[start]), length, 0);
}

void Arguments::add_identity(nb::handle object) {
  key.push_back(address(object));
  identities.push_back(object.ptr());
}

nb::list as_list(const std::vector<PyObject*>& objects) {
  nb::list list;
  for (PyObject* object : objects) list.append(nb::handle(object));
  return list;
}

}  // namespace willrun::python
