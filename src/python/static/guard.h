#pragma once

#include <functional>
#include <span>
#include <vector>

#include <nanobind/nanobind.h>

namespace willrun::python {

namespace nb = nanobind;

/// Does the job of Dynamo's guards. It remembers which objects a model's dicts, lists and cells
/// hold, to tell quickly whether any was replaced.
class Guard {
 public:
  /// With `names`, only those entries of a dict.
  void add(nb::handle holder, nb::handle names);
  /// What an object holds outside any dict: its class and its `__dict__` itself, a function's code
  /// and defaults, or a class's bases.
  void add_fields(nb::handle object);
  /// Guards any other state, through a function that says whether it is unchanged.
  void add_test(nb::object test) { tests_.push_back(std::move(test)); }
  /// `test` is given a call's tensors. Unless `is_always_asked`, those without attributes pass.
  void test_inputs(nb::object test, bool is_always_asked);
  /// Only keeps it alive.
  void keep(nb::object object) { kept_.push_back(std::move(object)); }
  bool is_unchanged();
  /// If not, the plan is still right for other calls.
  [[nodiscard]] bool accepts(std::span<PyObject* const> inputs) const;
  /// Puts the remembered objects back.
  void restore() const;
  /// For the garbage collector.
  int visit(const std::function<int(PyObject*)>& visitor) const;

 private:
  struct Holder {
    nb::object object;
    bool is_whole = true;
    std::vector<nb::object> keys;
    std::vector<nb::object> values;  // null for one that is absent

    [[nodiscard]] bool is_unchanged() const;
  };
  /// Up to Python 3.11, each change to a dict raises its version tag.
  struct Stamp {
    const uint64_t* now = nullptr;
    uint64_t then = 0;
  };
  struct Field {
    Field(nb::handle object, const char* attribute, getter its_getter);

    PyObject* const* place;  // null where only `get` can read it
    getter get;
    nb::object then;
    nb::object owner;
    const char* name;

    [[nodiscard]] bool is_unchanged() const;
  };

  std::vector<Field> fields_;
  std::vector<Holder> holders_;
  std::vector<Stamp> stamps_;
  std::vector<nb::object> tests_;
  std::vector<nb::object> kept_;
  nb::object input_test_;
  bool always_tests_inputs_ = false;
};

}  // namespace willrun::python
