#include "python/static/bindings.h"

#include <array>
#include <map>

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "app/operators.h"
#include "base/error.h"
#include "python/static/runner.h"
#include "python/texts.h"
#include "runtime/threads.h"

namespace willrun::python {
namespace {

/// The type's own slot, as nanobind's dispatch would be a tenth of a small model's call.
PyObject* call_runner(PyObject* self, PyObject* positional, PyObject* keywords) {
  try {
    if (!nb::inst_ready(self)) throw Error("this runner was never initialised");
    return nb::inst_ptr<Runner>(self)->call(self, positional, keywords).release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

// A model that holds its own runner is a cycle.
int traverse_runner(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  if (!nb::inst_ready(self)) return 0;
  return nb::inst_ptr<Runner>(self)->visit([&](PyObject* each) { return visit(each, arg); });
}

int clear_runner(PyObject* self) {
  if (nb::inst_ready(self)) nb::inst_ptr<Runner>(self)->forget_plans();
  return 0;
}

OperatorReport operators_of(const nb::bytes& yaml, const nb::bytes& folder) {
  return list_operators({.yaml = text_of(yaml), .generate_into = text_of(folder)});
}

std::map<std::string, std::string> out_variants(const nb::bytes& yaml) {
  std::map<std::string, std::string> variants;
  for (const OperatorVerdict& each : operators_of(yaml, nb::bytes("")).operators) {
    if (!each.refusal && !each.is_view) variants.emplace(each.functional, each.name);
  }
  return variants;
}

void bind_programs(nb::module_& module) {
  using runtime::PlanOptions;
  nb::class_<PlanOptions>(module, "PlanOptions")
      .def(
          "__init__",
          [](PlanOptions* self, const std::optional<std::string>& widest, int64_t threads,
             nb::object takes_large) {
            auto ask = [takes_large = std::move(takes_large),
                        known = std::map<runtime::Family, bool>()](runtime::Family family) mutable {
              if (!known.contains(family))
                known.emplace(family, nb::cast<bool>(takes_large(runtime::name_of(family))));
              return known[family];
            };
            new (self) PlanOptions{widest ? &runtime::choose_kernel_table(*widest) : nullptr,
                                   threads, std::move(ask)};
          },
          nb::arg("widest").none(), nb::arg("threads"), nb::arg("takes_large"));
  nb::class_<Program>(module, "Program")
      .def("__init__",
           [](Program* self, nb::handle trace, const PlanOptions& options) {
             runtime::Graph graph = read_graph(trace);
             auto bound = std::make_shared<BoundTrace>(trace, graph);
             new (self) Program(std::move(bound), std::move(graph), options);
           })
      .def("ways", &Program::ways);
  nb::class_<GenericProgram>(module, "GenericProgram").def(nb::init<nb::handle, PlanOptions>());
}

void bind_runner(nb::module_& module) {
  static const std::array<PyType_Slot, 4> slots = {
      {{Py_tp_call, reinterpret_cast<void*>(call_runner)},
       {Py_tp_traverse, reinterpret_cast<void*>(traverse_runner)},
       {Py_tp_clear, reinterpret_cast<void*>(clear_runner)},
       {0, nullptr}}};
  nb::class_<Runner>(module, "Runner", nb::type_slots(slots.data()))
      .def(nb::init<>())
      .def("_prepare",
           [](nb::pointer_and_handle<Runner> self, const nb::tuple& positional,
              const nb::dict& keywords) { self.p->prepare(self.h, positional, keywords); })
      .def("_expect_training", &Runner::expect_training)
      .def("_counts", &Runner::counts)
      .def("_plan_count", &Runner::plan_count);
}

}  // namespace

void bind_static_runtime(nb::module_& module) {
  bind_runner(module);
  nb::class_<Ref>(module, "Ref").def(nb::init<size_t>()).def_ro("value", &Ref::value);
  nb::class_<NumberRef>(module, "NumberRef").def(nb::init<size_t>());
  nb::class_<Guard>(module, "Guard")
      .def(nb::init<>())
      .def("add", &Guard::add, nb::arg("holder"), nb::arg("names").none())
      .def("add_fields", &Guard::add_fields)
      .def("add_test", &Guard::add_test)
      .def("test_inputs", &Guard::test_inputs)
      .def("keep", &Guard::keep)
      .def("is_unchanged", &Guard::is_unchanged)
      .def("restore", &Guard::restore);
  bind_programs(module);
  module.def("use_torch", TorchApi::load);
  module.def("dtype_code", [](nb::handle tensor) -> std::optional<int64_t> {
    Layout layout;
    if (!TorchApi::get().read(tensor, layout)) return std::nullopt;
    return layout.dtype;
  });
  module.def("instruction_sets", [] {
    std::vector<std::string> names;
    for (const runtime::KernelTable* table : runtime::usable_kernel_tables())
      names.emplace_back(table->name);
    return names;
  });
  module.def("has_threads", runtime::has_threads);
  module.def("out_variants", out_variants);
  module.def("write_wrappers",
             [](const nb::bytes& yaml, const nb::bytes& folder) { operators_of(yaml, folder); });
}

}  // namespace willrun::python
