#include "python/static/guard.h"

#include <algorithm>

namespace willrun::python {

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
  } else {
    throw nb::type_error("only a dict, a list or a cell can be guarded");
  }
  holders_.push_back(std::move(added));
  stamps_.push_back(stamp);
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
