// Lowers the operators that only copy elements, of any dtype.

#include "runtime/loop_nest.h"
#include "runtime/lowering/lowering.h"

namespace willrun::runtime {
namespace {

void copy(LoweringContext& context, size_t to, size_t from) {
  const Value target = context.value(to);
  const Buffer buffer = context.buffer(to);
  require(buffer.dtype == context.buffer(from).dtype && target != context.value(from));
  StridedCopy work{coalesced(broadcast_loops(target.sizes, {target, context.value(from)}))};
  int64_t run = 1;
  if (!work.nest.empty() && work.nest.back().strides[0] == 1 && work.nest.back().strides[1] == 1)
    run = take_innermost(work.nest).size;
  if (run < context.lanes() && run < target.count() && buffer.dtype == "float32") {
    context.assign(to, Function::Identity, {Term{from}});
    return;
  }
  require(target.count() / run <= 256 || run >= context.lanes());  // each run is a call of memcpy
  for (Axis& axis : work.nest) {
    for (int64_t& stride : axis.strides) stride *= buffer.element_bytes;
  }
  work.run_bytes = static_cast<size_t>(run * buffer.element_bytes);
  context.emit(std::move(work), to, {from}, target.count());
}

void concatenate(LoweringContext& context, bool is_stack) {
  const Value whole = context.value(context.result());
  const size_t axis = LoweringContext::axis(context.get<int64_t>(1), whole.rank());
  int64_t offset = whole.offset;
  for (const auto [from] : context.get<std::vector<Tensor>>(0)) {
    const Value piece = context.value(from);
    if (piece.count() == 0) continue;
    Value part{whole.buffer, offset, piece.sizes, whole.strides};
    if (is_stack) part.strides.erase(part.strides.begin() + static_cast<ptrdiff_t>(axis));
    offset += whole.strides[axis] * (is_stack ? 1 : piece.sizes[axis]);
    copy(context, context.add_value(std::move(part)), from);
  }
}

void gather(LoweringContext& context) {
  Value row = context.value(context.tensor(0));
  const Value indices = context.value(context.tensor(2));
  require(LoweringContext::axis(context.get<int64_t>(1), row.rank()) == 0);
  const int64_t bytes = context.buffer(context.result()).element_bytes;
  Gather work{.count = indices.count(),
              .index_stride = indices.rank() == 0 ? 1 : indices.strides[0],
              .has_long_indices = context.buffer(context.tensor(2)).dtype == "int64",
              .table_rows = row.sizes[0],
              .table_pitch = row.strides[0] * bytes};
  row.sizes[0] = 1;
  require(row.is_contiguous() && context.value(context.result()).is_contiguous());
  work.row_bytes = static_cast<size_t>(row.count() * bytes);
  context.emit(work, context.result(), {context.tensor(0), context.tensor(2)},
               row.count() * work.count);
}

}  // namespace

void lower_copies(LoweringContext& context) {
  const std::string_view name = context.name();
  if (name == "cat" || name == "stack") {
    concatenate(context, name == "stack");
  } else if (name == "index_select") {
    gather(context);
  } else if (name == "clone" || name == "_to_copy" || name == "copy") {
    const size_t from = context.tensor(name == "copy" ? 1 : 0);
    if (context.buffer(from).dtype == context.buffer(context.result()).dtype)
      copy(context, context.result(), from);
  } else {
    return;
  }
  context.require_faster(Family::Serial, context.value(context.result()).count());
}

}  // namespace willrun::runtime
