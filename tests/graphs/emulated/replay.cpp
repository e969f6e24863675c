// Plans and runs graphs for test_emulated.py, which cannot load code for another CPU.
//
// The two share the file that the argument names. For each graph on stdin, this prints where its
// buffers lie in that file, and then a line for each step. It waits for a word from the test after
// the first line, and after each step that PyTorch must do.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <filesystem>
#include <iostream>
#include <stdexcept>

#include "runtime/plan.h"
#include "runtime/threads.h"

namespace willrun::runtime {
namespace {

template <typename Item>
Item read() {
  Item item{};
  if (!(std::cin >> item)) throw std::runtime_error("the input ends too soon");
  return item;
}

template <typename Reader>
auto read_list(Reader reader) {
  std::vector<decltype(reader())> list(read<size_t>());
  for (auto& item : list) item = reader();
  return list;
}

Tensor read_tensor() { return {read<size_t>()}; }

Argument read_argument() {
  const auto kind = read<std::string>();
  if (kind == "none") return {};
  if (kind == "int") return read<int64_t>();
  if (kind == "float") return std::bit_cast<double>(read<int64_t>());
  if (kind == "str") return read<std::string>();
  if (kind == "dims") return read_list(read<int64_t>);
  if (kind == "tensor") return read_tensor();
  if (kind == "tensors") return read_list(read_tensor);
  return Unreadable{};
}

Graph read_graph() {
  const auto indices = [] { return read_list(read<size_t>); };
  const auto dims = [] { return read_list(read<int64_t>); };
  const auto buffer = [] {
    return Buffer{static_cast<Origin>(read<int>()), read<std::string>(), read<int64_t>(),
                  read<size_t>(), read<bool>()};
  };
  const auto value = [&] { return Value{read<size_t>(), read<int64_t>(), dims(), dims()}; };
  const auto node = [&] {
    return Node{read<std::string>(), read_list(read_argument),
                indices(),           indices(),
                indices(),           read<bool>(),
                read<bool>()};
  };
  return {read_list(buffer), read_list(value), read_list(node), indices()};
}

/// Each block that it gives is full of NaNs, and ends at a page that faults when it is touched.
class Memory {
 public:
  explicit Memory(const char* path) : size_(std::filesystem::file_size(path)) {
    void* mapped = mmap(nullptr, size_, PROT_NONE, MAP_SHARED, open(path, O_RDWR), 0);
    if (mapped == MAP_FAILED) throw std::runtime_error("the file cannot be mapped");
    start_ = static_cast<std::byte*>(mapped);
  }

  std::byte* take(int64_t bytes) {
    const auto pages = static_cast<size_t>(round_up(bytes + 1, getpagesize()));
    std::byte* first = start_ + used_;
    used_ += pages + static_cast<size_t>(getpagesize());
    if (used_ > size_ || mprotect(first, pages, PROT_READ | PROT_WRITE) != 0)
      throw std::runtime_error("the file is too small");
    return std::fill_n(first, pages, std::byte{0xFF}) - bytes;
  }

  void clear() {
    mprotect(start_, used_, PROT_NONE);
    used_ = 0;
  }

  [[nodiscard]] ptrdiff_t offset_of(const std::byte* block) const { return block - start_; }

 private:
  size_t size_;
  size_t used_ = 0;
  std::byte* start_ = nullptr;
};

void wait_for_the_test() {
  std::cout << '\n';
  read<std::string>();
}

void launch(const Plan& plan, const Step& step, const Kernel& kernel,
            const std::vector<std::byte*>& bases, Memory& memory) {
  std::vector<std::byte*> operands;
  for (const auto* values : {&step.writes, &step.reads}) {
    for (const size_t id : *values) {
      const Value& value = plan.graph.values[id];
      operands.push_back(bases[value.buffer] +
                         (value.offset * plan.graph.buffer_of(id).element_bytes));
    }
  }
  std::byte* scratch = memory.take(scratch_for(kernel) * step.threads * int64_t{sizeof(float)});
  const KernelArgs args{operands.data(), reinterpret_cast<float*>(scratch)};
  if (step.threads > 1) {
    run_on_threads(*plan.kernels, kernel, args, step.threads);
  } else if (!plan.kernels->run(kernel, args)) {
    throw std::runtime_error("an index is out of range");
  }
  if (const auto* gemm = std::get_if<Gemm>(&kernel))
    std::cout << "strategy " << static_cast<int>(gemm->strategy) << '\n';
  for (const size_t node : step.nodes) std::cout << "kernel " << node << '\n';
}

void replay(const Plan& plan, Memory& memory) {
  memory.clear();
  std::vector<std::byte*> bases;
  for (size_t buffer = 0; buffer < plan.graph.buffers.size(); ++buffer) {
    bases.push_back(memory.take(plan.graph.bytes(buffer)));
    std::cout << memory.offset_of(bases.back()) << ' ';
  }
  wait_for_the_test();
  for (const auto* steps : {&plan.prelude, &plan.steps}) {
    for (const Step& step : *steps) {
      if (step.kernel) {
        launch(plan, step, *step.kernel, bases, memory);
        continue;
      }
      std::cout << (steps == &plan.prelude ? "folded " : "call ") << step.nodes.front();
      wait_for_the_test();
    }
  }
  std::cout << "done\n";
}

}  // namespace
}  // namespace willrun::runtime

int main(int /*count*/, char** arguments) try {
  using namespace willrun::runtime;
  use_threads_of("libgomp.so.1");
  if (!has_threads()) throw std::runtime_error("OpenMP is not loaded");
  Memory memory(arguments[1]);
  for (std::string limit; std::cin >> limit;) {
    const PlanOptions options{&choose_kernel_table(limit), read<int64_t>(),
                              [](Family) { return true; }};
    replay(make_plan(read_graph(), options), memory);
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
