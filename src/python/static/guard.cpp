#include "python/static/guard.h"

#include <algorithm>

namespace willrun::python {
namespace {

/// Unlike reading `__dict__`, this makes none.
bool has_attributes(PyObject* object) {
  PyObject* const* attributes = _PyObject_GetDictPtr(object);
  return attributes != nullptr && *attributes != nullptr && PyDict_GET_SIZE(*attributes) > 0;
}

}  // namespace

void Guard::add(nb::handle holder, nb::handle names) {
  PyObject* pointer = holder.ptr();
  Holder added{nb::borrow(holder), names.is_none()};
  Stamp stamp;
  if (PyCell_Check(pointer)) {
    added.values.push_back(nb::borrow(PyCell_GET(pointer)));
  } else if (PyList_Check(pointer)) {
    for (const nb::handle item : nb::borrow<nb::list>(holder))
      added.values.push_back(nb::borrow(item));
  } else if (PyDict_Check(pointer)) {
    if (added.is_whole) {
      for (const auto [key, value] : nb::borrow<nb::dict>(holder))
        added.keys.push_back(nb::borrow(key));
    } else {
      for (const nb::handle name : names) added.keys.push_back(nb::borrow(name));
    }
    for (const nb::object& key : added.keys)
      added.values.push_back(nb::borrow(PyDict_GetItem(pointer, key.ptr())));
#if PY_VERSION_HEX < 0x030C0000
    stamp.now = &reinterpret_cast<PyDictObject*>(pointer)->ma_version_tag;
    stamp.then = *stamp.now;
#endif
  } else if (!PySet_Check(pointer) || PySet_GET_SIZE(pointer) != 0) {
    throw nb::type_error("only a dict, a list, a cell or an empty set can be guarded");
  }
  holders_.push_back(std::move(added));
  stamps_.push_back(stamp);
}

void Guard::add_fields(nb::handle object) {
  PyObject* pointer = object.ptr();
  const auto add_field = [&](PyObject* const* field, const char* name) {
    if (field != nullptr) fields_.push_back({field, nb::borrow(*field), nb::borrow(object), name});
  };
  if (PyFunction_Check(pointer)) {
    const auto* function = reinterpret_cast<PyFunctionObject*>(pointer);
    add_field(&function->func_code, "__code__");
    if (function->func_defaults != nullptr) add_field(&function->func_defaults, "__defaults__");
    if (function->func_kwdefaults != nullptr)
      add_field(&function->func_kwdefaults, "__kwdefaults__");
  } else if (PyType_Check(pointer)) {
    add_field(&reinterpret_cast<PyTypeObject*>(pointer)->tp_bases, "__bases__");
  } else {
    add_field(reinterpret_cast<PyObject* const*>(&pointer->ob_type), "__class__");
    PyObject* const* attributes = _PyObject_GetDictPtr(pointer);
    if (attributes != nullptr && *attributes != nullptr) add_field(attributes, "__dict__");
  }
}

void Guard::test_inputs(nb::object test, bool is_always_asked) {
  input_test_ = std::move(test);
  always_tests_inputs_ = is_always_asked;
}

bool Guard::accepts(std::span<PyObject* const> inputs) const {
  if (!input_test_.is_valid()) return true;
  if (!always_tests_inputs_ && std::ranges::none_of(inputs, has_attributes)) return true;
  nb::list list;
  for (PyObject* each : inputs) list.append(nb::handle(each));
  return input_test_(list).ptr() == Py_True;
}

bool Guard::Holder::is_unchanged() const {
  PyObject* pointer = object.ptr();
  if (PyCell_Check(pointer)) return PyCell_GET(pointer) == values.front().ptr();
  const auto is_same = [](PyObject* now, const nb::object& then) { return now == then.ptr(); };
  if (PyList_Check(pointer)) {
    PyObject** items = PySequence_Fast_ITEMS(pointer);
    return std::equal(items, items + PyList_GET_SIZE(pointer), values.begin(), values.end(),
                      is_same);
  }
  if (!PyDict_Check(pointer)) return PySet_GET_SIZE(pointer) == 0;
  if (is_whole && PyDict_GET_SIZE(pointer) != std::ssize(keys)) return false;
  Py_ssize_t position = 0;
  for (size_t i = 0; i < keys.size(); ++i) {
    PyObject* key = keys[i].ptr();
    PyObject* value = nullptr;
    if (is_whole) {
      PyDict_Next(pointer, &position, &key, &value);
    } else {
      value = PyDict_GetItem(pointer, key);
    }
    if (!is_same(key, keys[i]) || !is_same(value, values[i])) return false;
  }
  return true;
}

bool Guard::is_unchanged() {
  for (const Field& field : fields_) {
    if (*field.now != field.then.ptr()) return false;
  }
  for (size_t i = 0; i < stamps_.size(); ++i) {
    Stamp& stamp = stamps_[i];
    if (stamp.now != nullptr && *stamp.now == stamp.then) continue;
    if (!holders_[i].is_unchanged()) return false;
    if (stamp.now != nullptr) stamp.then = *stamp.now;
  }
  return std::ranges::all_of(tests_,
                             [](const nb::object& test) { return test().ptr() == Py_True; });
}

void Guard::restore() const {
  for (const Field& field : fields_) {
    if (*field.now != field.then.ptr() &&
        PyObject_GenericSetAttr(field.owner.ptr(), nb::str(field.name).ptr(), field.then.ptr()) !=
            0)
      throw nb::python_error();
  }
  for (const Holder& holder : holders_) {
    if (holder.is_unchanged()) continue;
    if (PyCell_Check(holder.object.ptr())) {
      PyCell_Set(holder.object.ptr(), holder.values.front().ptr());
      continue;
    }
    if (holder.is_whole) holder.object.attr("clear")();
    for (size_t i = 0; i < holder.values.size(); ++i) {
      if (PyList_Check(holder.object.ptr())) {
        holder.object.attr("append")(holder.values[i]);
      } else if (holder.values[i].is_valid()) {
        holder.object[holder.keys[i]] = holder.values[i];
      } else {
        holder.object.attr("pop")(holder.keys[i], nb::none());
      }
    }
  }
}

int Guard::visit(const std::function<int(PyObject*)>& visitor) const {
  if (const int status = input_test_.is_valid() ? visitor(input_test_.ptr()) : 0) return status;
  for (const Field& field : fields_) {
    if (const int status = visitor(field.owner.ptr())) return status;
    if (const int status = visitor(field.then.ptr())) return status;
  }
  for (const auto* objects : {&tests_, &kept_}) {
    for (const nb::object& each : *objects) {
      if (const int status = visitor(each.ptr())) return status;
    }
  }
  for (const Holder& holder : holders_) {
    if (const int status = visitor(holder.object.ptr())) return status;
    for (const nb::object& value : holder.values) {
      if (const int status = value.is_valid() ? visitor(value.ptr()) : 0) return status;
    }
  }
  return 0;
}

}  // namespace willrun::python
