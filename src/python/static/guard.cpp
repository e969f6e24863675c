#include "python/static/guard.h"

#include <algorithm>
#include <string_view>

#include "base/error.h"
#include "base/format.h"

namespace willrun::python {
namespace {

PyTypeObject* built_in_type(const char* name) {
  return reinterpret_cast<PyTypeObject*>(nb::module_::import_("types").attr(name).ptr());
}

/// The stable ABI hides the fields of objects. Calling a built-in attribute's getter directly is
/// the quickest way that it leaves, since it needs no lookup.
getter getter_of(PyTypeObject* type, std::string_view name) {
  const auto* each = static_cast<const PyGetSetDef*>(PyType_GetSlot(type, Py_tp_getset));
  while (each != nullptr && each->name != nullptr && each->name != name) ++each;
  if (each == nullptr || each->name == nullptr || each->closure != nullptr)
    throw Error(formatted("this Python has no getter for {}, as the static runtime needs", name));
  return each->get;
}

PyObject* class_of(PyObject* object, void* /*closure*/) {
  return nb::borrow(Py_TYPE(object)).release().ptr();
}

/// Null where there is none, as in an empty cell.
nb::object read(getter get, nb::handle object) {
  nb::object value = nb::steal(get(object.ptr(), nullptr));
  if (!value.is_valid()) PyErr_Clear();
  return value;
}

/// Where the attribute is stored, if the ABI shows that. Reading it there saves a twentieth of the
/// smallest models' time.
PyObject* const* place_of(PyObject* object, std::string_view name) {
  if (name == "__class__") return reinterpret_cast<PyObject* const*>(&object->ob_type);
#ifndef Py_LIMITED_API
  if (name == "__dict__") return _PyObject_GetDictPtr(object);
  if (name == "__bases__") return &reinterpret_cast<PyTypeObject*>(object)->tp_bases;
  if (name == "cell_contents") return &reinterpret_cast<PyCellObject*>(object)->ob_ref;
  const auto* function = reinterpret_cast<PyFunctionObject*>(object);
  if (name == "__code__") return &function->func_code;
  if (name == "__defaults__") return &function->func_defaults;
  if (name == "__kwdefaults__") return &function->func_kwdefaults;
#endif
  return nullptr;
}

bool has_attributes(PyObject* object) {
  PyObject* const* place = place_of(object, "__dict__");
  const nb::object attributes =
      place != nullptr ? nb::borrow(*place) : read(PyObject_GenericGetDict, object);
  return attributes.is_valid() && PyDict_Size(attributes.ptr()) > 0;
}

}  // namespace

Guard::Field::Field(nb::handle object, const char* attribute, getter its_getter)
    : place(place_of(object.ptr(), attribute)),
      get(its_getter),
      then(read(get, object)),
      owner(nb::borrow(object)),
      name(attribute) {}

bool Guard::Field::is_unchanged() const {
  return place != nullptr ? *place == then.ptr() : read(get, owner).is(then);
}

void Guard::add(nb::handle holder, nb::handle names) {
  PyObject* pointer = holder.ptr();
  Holder added{nb::borrow(holder), names.is_none()};
  Stamp stamp;
  if (PyList_Check(pointer)) {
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
  } else if (Py_IS_TYPE(pointer, built_in_type("CellType")) != 0) {
    fields_.emplace_back(holder, "cell_contents", getter_of(Py_TYPE(pointer), "cell_contents"));
    return;
  } else if (!PySet_Check(pointer) || PySet_Size(pointer) != 0) {
    throw nb::type_error("only a dict, a list, a cell or an empty set can be guarded");
  }
  holders_.push_back(std::move(added));
  stamps_.push_back(stamp);
}

void Guard::add_fields(nb::handle object) {
  const auto add_field = [&](getter get, const char* name) {
    if (Field field(object, name, get); field.then.is_valid() && !field.then.is_none())
      fields_.push_back(std::move(field));
  };
  if (PyTypeObject* type = Py_TYPE(object.ptr()); type == built_in_type("FunctionType")) {
    for (const char* name : {"__code__", "__defaults__", "__kwdefaults__"})
      add_field(getter_of(type, name), name);
  } else if (object.is_type()) {
    add_field(getter_of(&PyType_Type, "__bases__"), "__bases__");
  } else {
    add_field(class_of, "__class__");
    add_field(PyObject_GenericGetDict, "__dict__");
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
  const auto is_same = [](PyObject* now, const nb::object& then) { return now == then.ptr(); };
  if (PyList_Check(pointer)) {
    Py_ssize_t i = 0;
    return Py_SIZE(pointer) == std::ssize(values) &&
           std::ranges::all_of(values, [&](const nb::object& then) {
             return is_same(PyList_GetItem(pointer, i++), then);
           });
  }
  if (!PyDict_Check(pointer)) return PySet_Size(pointer) == 0;
  if (is_whole && PyDict_Size(pointer) != std::ssize(keys)) return false;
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
  if (!std::ranges::all_of(fields_, [](const Field& each) { return each.is_unchanged(); }))
    return false;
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
    if (!field.is_unchanged() &&
        PyObject_GenericSetAttr(field.owner.ptr(), nb::str(field.name).ptr(), field.then.ptr()) !=
            0)
      throw nb::python_error();
  }
  for (const Holder& holder : holders_) {
    if (holder.is_unchanged()) continue;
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
    if (const int status = field.then.is_valid() ? visitor(field.then.ptr()) : 0) return status;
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
