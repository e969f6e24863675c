// Operators that only move elements, of any dtype.

#include "runtime/lowering/site.h"
#include "runtime/nest.h"

namespace willrun::runtime {
namespace {

void copy(Site& site, size_t to, size_t from) {
  const Value target = site.value(to);
  const Buffer buffer = site.buffer(to);
  require(buffer.dtype == site.buffer(from).dtype && target != site.value(from));
  Copy work{simplified(broadcast_nest(target.sizes, {target, site.value(from)}))};
  int64_t run = 1;
  if (!work.nest.empty() && work.nest.back().strides[0] == 1 && work.nest.back().strides[1] == 1)
    run = take_innermost(work.nest).size;
  if (run < site.lanes() && run < target.count() && buffer.dtype == "float32") {
    site.assign(to, Function::Same, {Term{from}});
    return;
  }
  require(target.count() / run <= 256 || run >= site.lanes());  // each run is a call of memcpy
  for (Axis& axis : work.nest) {
    for (int64_t& stride : axis.strides) stride *= buffer.element_bytes;
  }
  work.run_bytes = static_cast<size_t>(run * buffer.element_bytes);
  site.emit(std::move(work), to, {from}, target.count());
}

void join(Site& site, bool is_stack) {
  const Value whole = site.value(site.result());
  const size_t axis = Site::axis(site.get<int64_t>(1), whole.rank());
  int64_t offset = whole.offset;
  for (const auto [from] : site.get<std::vector<Tensor>>(0)) {
    const Value piece = site.value(from);
    if (piece.count() == 0) continue;
    Value part{whole.buffer, offset, piece.sizes, whole.strides};
    if (is_stack) part.strides.erase(part.strides.begin() + static_cast<ptrdiff_t>(axis));
    offset += whole.strides[axis] * (is_stack ? 1 : piece.sizes[axis]);
    copy(site, site.add_value(std::move(part)), from);
  }
}

void gather(Site& site) {
  Value row = site.value(site.tensor(0));
  const Value indices = site.value(site.tensor(2));
  require(Site::axis(site.get<int64_t>(1), row.rank()) == 0);
  const int64_t bytes = site.buffer(site.result()).element_bytes;
  Gather work{.count = indices.count(),
              .index_stride = indices.rank() == 0 ? 1 : indices.strides[0],
              .has_long_indices = site.buffer(site.tensor(2)).dtype == "int64",
              .table_rows = row.sizes[0],
              .table_pitch = row.strides[0] * bytes};
  row.sizes[0] = 1;
  require(row.is_contiguous() && site.value(site.result()).is_contiguous());
  work.row_bytes = static_cast<size_t>(row.count() * bytes);
  site.emit(work, site.result(), {site.tensor(0), site.tensor(2)}, row.count() * work.count);
}

}  // namespace

void lower_moves(Site& site) {
  const std::string_view name = site.name();
  if (name == "cat" || name == "stack") {
    join(site, name == "stack");
  } else if (name == "index_select") {
    gather(site);
  } else if (name == "clone" || name == "_to_copy" || name == "copy") {
    const size_t from = site.tensor(name == "copy" ? 1 : 0);
    if (site.buffer(from).dtype == site.buffer(site.result()).dtype)
      copy(site, site.result(), from);
  } else {
    return;
  }
  site.require_faster(Family::Elements, site.value(site.result()).count());
}

}  // namespace willrun::runtime
